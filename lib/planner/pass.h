/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One pass over a trace that feeds several questions. The pass cuts each range once. Every question
 * has a reader of its own that gives that range, so its filter, stages and sink work as they do
 * alone. One thread uses a pass and those readers at a time.
 */
#pragma once

#include "planner/planner.h"

struct pass;

/*
 * @questions must cover the same stretch of time, and each must be able to take its events once and
 * in order. @base has the instance, and any flags, moment, progress and means of cancelling.
 */
int pass_open(const struct question *questions, size_t count, const struct reader_request *base,
	      struct pass **ret, struct error *error);
/* Comes after the questions' readers have been closed. Accepts NULL. */
void pass_close(struct pass *pass);

/* What to open the reader of one of its questions with, before the first range is cut. */
struct reader_request pass_request(const struct pass *pass, const struct question *question);

/*
 * Cuts the next range, and returns what reader_cut() does. Before the next call, each question's
 * reader must be read until it gives -EAGAIN or its end.
 */
int pass_advance(struct pass *pass);

/* For after -EAGAIN. */
struct waitable *pass_waitable(struct pass *pass);
