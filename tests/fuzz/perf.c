// SPDX-License-Identifier: LGPL-2.1-or-later
/* A perf.data file, opened and read through in several ways. */
#include "source/perf/perf.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = { "history.jsonl",
					     "last=3/backward",
					     "trace.dat",
					     "trace.perf",
					     "trace.pftrace",
					     "status",
					     "time=wall/last=1ms/history",
					     "by=tgid,stack/summary",
					     "stack=kernel,user/history",
					     "folded",
					     "span=state/stack=user/folded",
					     "span=runqueue/history",
					     "span=state/history" };
	auto_buf struct buf text = { 0 };
	struct source *source;

	if (perf_open(memory_file(data, size), "input", NULL, &source, NULL))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		read_tree_file(source, paths[i], &text);
	source_destroy(source);
	return 0;
}
