// SPDX-License-Identifier: LGPL-2.1-or-later
/* A JIT's perf map gives the same names, however its reads divide it. */
#include "program/perf_map.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map whole = { 0 }, pieces = { 0 };
	size_t piece = size % 13 + 1;

	require(!perf_map_feed(&whole, (const char *)data, size));
	for (size_t at = 0; at < size; at += piece)
		require(!perf_map_feed(&pieces, (const char *)data + at, MIN(piece, size - at)));
	for (uint64_t address = 1; address; address <<= 1) {
		const char *a = perf_map_find(&whole, address),
			   *b = perf_map_find(&pieces, address);

		require(a ? b && *a && !strchr(a, '\n') && !strcmp(a, b) : !b);
	}
	perf_map_deinit(&whole);
	perf_map_deinit(&pieces);
	return 0;
}
