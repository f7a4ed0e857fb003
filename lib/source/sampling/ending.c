// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether the sampled tasks have gone. */
#include <poll.h>

#include "source/sampling/internal.h"

/* A counter hangs up once its task has lost it, and so has every task that inherited it. */
bool sampler_has_no_task(struct sampler *sampler)
{
	guard(&sampler->lock);
	array_for_each(lane, &side_band_of(sampler)->lanes) {
		array_for_each(writer, &lane->ring.writers) {
			struct pollfd counter = { .fd = writer->fd };

			if (poll(&counter, 1, 0) <= 0 || !(counter.revents & POLLHUP))
				return false;
		}
	}
	return true;
}

bool sampler_is_kept_from(pid_t pid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true };
	auto_close int fd = perf_event_open(&attr, pid, -1);

	return fd == -EACCES;
}
