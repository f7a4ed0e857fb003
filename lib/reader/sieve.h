/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The clauses of a view that look at each event, worked out once for each type. Not thread-safe. */
#pragma once

#include "reader/view.h"

struct sieve;

/* Gives NULL if @view lets every event through. @view must outlive the sieve. */
int sieve_create(const struct view *view, struct error_log *log, struct sieve **ret);
void sieve_destroy(struct sieve *sieve);

/*
 * Takes the events that do not pass out of @batch, from item *@first on, and moves that past those
 * that it has judged: all, unless it fails. Gaps stay.
 */
int sieve_apply(struct sieve *sieve, struct batch *batch, size_t *first);
