/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Takes the tables of descriptors through a reader's events, and through those before its view. It
 * pairs the calls by itself, since the tables need those that make no span too. One thread uses it
 * at a time, and a failure is a negative errno.
 */
#pragma once

#include "stage/span/visibility.h"
#include "task/descriptors.h"

struct descriptor_feed;

/* @reader must outlive it. NULL if out of memory. */
struct descriptor_feed *descriptor_feed_create(const struct reader *reader);
/* Accepts NULL. */
void descriptor_feed_destroy(struct descriptor_feed *feed);

/* These go around each batch. A live source is then asked for what the batch's answers lacked. */
int descriptor_feed_begin_batch(struct descriptor_feed *feed);
void descriptor_feed_end_batch(struct descriptor_feed *feed);

/* Takes each item but for samples, once @visibility has reached it. */
int descriptor_feed_see(struct descriptor_feed *feed, const struct visibility *visibility,
			struct item item);

/* @time has come with no event. */
int descriptor_feed_reach(struct descriptor_feed *feed, const struct visibility *visibility,
			  uint64_t time);

/* As descriptors_print(). */
bool descriptor_feed_print(struct descriptor_feed *feed, const struct call *call, int which,
			   struct buf *out);

/* For an export: appends the listings from which the events of @reader's view alone give the same
 * names. */
int reader_list_descriptors(const struct reader *reader, struct fd_listings *out);
