/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Answers several questions in one pass. Each has a document of its own, and the caller's thread
 * takes them all through a range before the next is cut, so no events pile up.
 */
#pragma once

#include "exec/document.h"
#include "planner/pass.h"

struct lockstep;

/* Takes the next part of the answer to question @index. */
typedef int answer_writer(void *context, size_t index, const struct buf *text, struct error *error);

/* Question N is answered by @sinks[N]. The rest is as for pass_open(). */
int lockstep_open(const struct question *questions, const struct sink *const *sinks, size_t count,
		  const struct reader_request *base, struct lockstep **ret, struct error *error);
/* Accepts NULL. */
void lockstep_close(struct lockstep *lockstep);

/*
 * Returns 1 after one range, -EAGAIN, or 0 once every answer has been written. A stream is written
 * as its events come, and a file that ends only at the end. After any other error, close it.
 */
int lockstep_step(struct lockstep *lockstep, struct worker *worker, answer_writer *write,
		  void *context, struct error *error);

/* For after -EAGAIN. */
struct waitable *lockstep_waitable(struct lockstep *lockstep);
