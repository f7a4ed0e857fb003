// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/status.h"

#include <inttypes.h>

#include "base/escape.h"

/* The kernel never says how many samples its throttling has cost, so that has no lost_ line. */
static void print_losses(const struct loss_totals *losses, struct buf *out)
{
	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		if (cause != LOSS_THROTTLED)
			buf_printf(out, "lost_%s: %" PRIu64 "\n", loss_cause_name(cause),
				   losses->lost[cause]);
	buf_printf(out, "throttled: %" PRIu64 "\n", losses->throttled);
}

int status_print(struct instance *instance, const struct cpu_set *cpus,
		 const atomic_bool *is_cancelled, struct buf *out, struct error *error)
{
	struct instance_status status = { .is_cancelled = is_cancelled };
	int err = instance->source->ops->status(instance, cpus, &status, error);
	char time[TIME_TEXT_SIZE];

	if (!err) {
		if (*instance->name) {
			size_t start = out->len;

			buf_printf(out, "instance: %s", instance->name);
			escape_controls(out, start);
			buf_add_char(out, '\n');
		}
		buf_printf(out, "access: %s\nclock: %s\ntracing_on: %d\nenabled_events: %zu\n",
			   status.access, status.clock.name, status.is_tracing,
			   status.enabled_events);
		print_losses(&status.losses, out);
		buf_printf(out, "uncounted_gaps: %" PRIu64 "\ncomplete_since: %s\n",
			   status.losses.uncounted,
			   trace_clock_print(status.clock, status.losses.latest, time));
		buf_add(out, status.details.data, status.details.len);
		out->failed |= status.details.failed;
	}
	buf_deinit(&status.details);
	return err;
}
