/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A live block is stamped as it leaves its ring, but a rename that came first may still be in
 * another CPU's. By the cut, all CPUs are known up to that time, so the stamps are checked there.
 */
#pragma once

#include "query/cutter.h"

/* Replaces each block of @range that needs other stamps with a light copy, in @cutter too. */
int restamp_range(const struct stream_set *set, struct cutter *cutter, struct range *range);
