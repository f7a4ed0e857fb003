// SPDX-License-Identifier: LGPL-2.1-or-later
/* How many traces may be started, and how much memory their rings may have. */
#include <inttypes.h>

#include "control/internal.h"

/* All rings together may have this share of the machine's memory. */
#define MEMORY_SHARE 4

/* Unless buffer= says otherwise. */
#define USUAL_RING_SIZE (8 * MIB)
#define USUAL_TOTAL_SIZE (128 * MIB)
#define LEAST_RING_SIZE (256 * KIB)

static uint64_t ring_memory_max(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MEMORY_SHARE;
}

uint64_t limits_usual_ring_size(void)
{
	uint64_t total = MIN(USUAL_TOTAL_SIZE, ring_memory_max() / MAX_STARTED_TRACES);

	return MAX(MIN(USUAL_RING_SIZE, total / count_cpus() / LEAST_RING_SIZE * LEAST_RING_SIZE),
		   LEAST_RING_SIZE);
}

int limits_check_memory(struct control *control, uint64_t ring_size, uint64_t in_use,
			struct error *error)
{
	uint64_t limit = ring_memory_max();
	struct start *start;

	TAILQ_FOREACH(start, &control->starts, link)
		in_use += start_is_in_use(start) ? start->ring_bytes : 0;
	if (ring_size <= (limit - MIN(limit, in_use)) / count_cpus())
		return 0;
	return fail(error, -ENOMEM,
		    "rings of %" PRIu64 " KiB for %" PRIu64
		    " CPUs would take all traces past %" PRIu64
		    " MiB, a quarter of the memory: give a smaller buffer=, or close a trace",
		    ring_size / KIB, count_cpus(), limit / MIB);
}

int limits_check_count(struct control *control, struct error *error)
{
	struct start *start;
	size_t count = 0;

	TAILQ_FOREACH(start, &control->starts, link)
		count += start_is_in_use(start);
	if (count < MAX_STARTED_TRACES)
		return 0;
	return fail(error, -EBUSY, "%d traces have been started already: close one",
		    MAX_STARTED_TRACES);
}
