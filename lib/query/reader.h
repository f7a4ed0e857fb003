/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A place in an instance's events, a direction and a view. One thread uses it at a time. */
#pragma once

#include "query/view.h"

struct reader;

enum reader_mode {
	READ_HISTORY,  /* what is held now, oldest first */
	READ_BACKWARD, /* the same, newest first */
	READ_FOLLOW,   /* that and what is to come; on a saved source, READ_HISTORY */
	READ_RAW,      /* as READ_FOLLOW, from where the last such reader stopped */
};

/* @view may be NULL. */
int reader_open(struct instance *instance, struct view *view, enum reader_mode mode,
		struct reader **ret, struct error *error);
void reader_close(struct reader *reader);

/* For a reader whose items' tokens will be given out, before it is read. */
int reader_prepare_tokens(struct reader *reader, struct error *error);

struct instance *reader_instance(const struct reader *reader);
/* Its CPUs, clock and sub-buffer layout, as of open. */
const struct stream_set *reader_streams(const struct reader *reader);

/* What a captured reader's events are printed with. */
struct symtab *reader_symtab(const struct reader *reader);

/* Whether its content was fixed at open. Otherwise it follows a live ring. */
bool reader_is_captured(const struct reader *reader);

/*
 * Replaces @batch with the next items, of about @size bytes of records. Returns 1, or 0 at the end,
 * or -EAGAIN if the next is yet to be written. So that no call takes long, a batch may be empty.
 */
int reader_next(struct reader *reader, size_t size, struct batch *batch);

/* The same after an error, which leaves in @batch what the reader has passed: it adds to that. */
int reader_retry(struct reader *reader, size_t size, struct batch *batch);

/*
 * After -EAGAIN: calls @wake once, from another thread, when it is worth trying again. @wake must
 * be brief and must not call the reader. It is not called after reader_close() returns.
 */
void reader_wait(struct reader *reader, void (*wake)(void *context), void *context);

/* @wake is not called after this returns. */
void reader_stop_waiting(struct reader *reader);

/* Notes that the user of a READ_RAW reader has been given everything up to @position. */
void reader_served_raw(struct reader *reader, struct position position);

/*
 * A reader of what captured, forward @parent has yet to give of its stream number @index. It shares
 * the parent's streams: the two count as one for threading, and the parent is closed last.
 */
int reader_split(struct reader *parent, size_t index, struct reader **ret);

/* A captured reader can go back to a bookmark, which is plain bytes. */
size_t reader_bookmark_size(const struct reader *reader);
void reader_save(const struct reader *reader, void *bookmark);
void reader_restore(struct reader *reader, const void *bookmark);
