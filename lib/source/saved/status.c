// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/status.h"

void loss_scan_init(struct loss_scan *scan)
{
	*scan = (struct loss_scan){ 0 };
	pthread_mutex_init(&scan->lock, NULL);
}

static int scan_next(struct loss_scan *scan, const struct saved_stream *stream, uint64_t first)
{
	int err = saved_stream_add_losses(stream, first + scan->chunk_count, &scan->totals);

	scan->chunk_count += !err;
	return err;
}

int loss_scan_add(struct loss_scan *scan, const struct saved_stream *stream, uint64_t first,
		  uint64_t count, struct instance_status *status)
{
	int err = lock_cancellable(&scan->lock, status->is_cancelled);

	if (err)
		return err;
	while (!err && scan->chunk_count < count)
		err = is_given_up(status->is_cancelled) ? -ECANCELED :
							  scan_next(scan, stream, first);
	loss_totals_merge(&status->losses, &scan->totals);
	pthread_mutex_unlock(&scan->lock);
	return err;
}

int saved_status(struct instance *instance, const struct cpu_set *cpus, struct instance_status *ret,
		 struct error *error)
{
	struct stream_request request = { .cpus = *cpus, .is_cancelled = ret->is_cancelled };
	struct stream_set set;
	int err = instance_open_streams(instance, &request, &set, error);

	if (err)
		return err;
	ret->access = "file";
	ret->clock = set.clock;
	for (size_t i = 0; i < set.count && !err; i++) {
		const struct saved_stream *stream =
			container_of(set.streams[i], struct saved_stream, base);

		ret->losses.latest = MAX(ret->losses.latest, stream->base.forgotten.last.time);
		err = stream->map->ops->add_losses(stream, ret);
	}
	stream_set_deinit(&set);
	return err ? fail_errno(error, err, "cannot read the trace") : 0;
}
