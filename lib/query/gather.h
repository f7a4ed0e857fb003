/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Follows a live ring to the end of a view's interval, and keeps the view's events in a spill.
 * That is for a file that needs them all at once, as an export does. If the spill fills up, each
 * CPU ends there with a gap. One thread uses it at a time.
 */
#pragma once

#include "query/reader.h"

struct gatherer;

/* @request is that of the file's own reader, with its sink's flags. */
int gatherer_create(struct reader_request request, struct gatherer **ret, struct error *error);
void gatherer_destroy(struct gatherer *gatherer);

/* Returns 1 after a short step, 0 at the end, or -EAGAIN. */
int gatherer_step(struct gatherer *gatherer, struct error *error);
struct waitable *gatherer_waitable(struct gatherer *gatherer);

/* At the end: has @request read what was gathered. It is to be opened before this is destroyed. */
void gatherer_hand_over(struct gatherer *gatherer, struct reader_request *request);
