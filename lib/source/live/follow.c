// SPDX-License-Identifier: LGPL-2.1-or-later
/* Endless streams: a reader takes blocks from the log, and drains the ring when it runs out. */
#include "source/live/internal.h"

/* How many drains in a tick may find only a trickle: more, and tracing ourselves would spin. */
#define TRICKLES_PER_TICK 3

struct followed_stream {
	struct cpu_stream stream;
	struct cpu_buffer *cpu;
	struct follower follower;
};

static struct followed_stream *followed_of(struct cpu_stream *stream)
{
	return container_of(stream, struct followed_stream, stream);
}

static bool should_rest(struct cpu_buffer *cpu)
{
	uint64_t now = monotonic_now();

	if (now - cpu->trickle_since > TICK) {
		cpu->trickle_since = now;
		cpu->trickle_count = 0;
	}
	/* A merge must be able to ask after this CPU for each block of another's backlog. */
	return cpu->trickle_count >= TRICKLES_PER_TICK && cpu->instance->backlog_at < cpu->empty_at;
}

static int drain_for(struct followed_stream *followed, uint64_t *number, struct block **ret)
{
	struct cpu_buffer *cpu = followed->cpu;
	struct drained drained;
	int err;

	guard(&cpu->lock);
	if (!log_has_more(&cpu->log, &followed->follower) && !should_rest(cpu)) {
		err = cpu_drain(cpu, followed->follower.consumer, &drained);
		if (err)
			return err;
		cpu->trickle_count += drained.size && drained.has_caught_up;
		cpu->backlog_read_at = drained.has_caught_up ? 0 : monotonic_now();
	}
	followed->stream.empty_at = cpu->empty_at;
	return log_take(&cpu->log, &followed->follower, number, ret);
}

static int followed_get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	struct followed_stream *followed = followed_of(stream);
	int err = log_take(&followed->cpu->log, &followed->follower, number, ret);

	return err == -EAGAIN ? drain_for(followed, number, ret) : err;
}

static uint64_t followed_find(struct cpu_stream *stream, struct position position)
{
	struct followed_stream *followed = followed_of(stream);

	return log_find(&followed->cpu->log, &followed->follower, position);
}

static void followed_destroy(struct cpu_stream *stream)
{
	struct followed_stream *followed = followed_of(stream);
	struct cpu_buffer *cpu = followed->cpu;

	log_unfollow(&cpu->log, &followed->follower);
	pump_remove(&live_of(cpu->instance)->pump, cpu);
	free(followed);
}

static struct live_subscription *live_subscription_of(struct subscription *subscription)
{
	return container_of(subscription, struct live_subscription, base);
}

static struct followed_stream *stream_at(const struct live_subscription *subscription, size_t index)
{
	return index < subscription->streams.len / sizeof(struct followed_stream *) ?
		       ((struct followed_stream **)(void *)subscription->streams.data)[index] :
		       NULL;
}

bool subscription_has_more(const struct live_subscription *subscription)
{
	const struct followed_stream *followed;

	for (size_t i = 0; (followed = stream_at(subscription, i)); i++)
		if (log_has_more(&followed->cpu->log, &followed->follower))
			return true;
	return false;
}

static void subscription_wait(struct subscription *base, bool is_impatient,
			      void (*wake)(void *context), void *context)
{
	struct live_subscription *subscription = live_subscription_of(base);

	pump_wait(&live_of(subscription->instance)->pump, subscription, is_impatient, wake,
		  context);
}

static void subscription_cancel(struct subscription *base)
{
	struct live_subscription *subscription = live_subscription_of(base);

	pump_cancel(&live_of(subscription->instance)->pump, subscription);
}

static struct position subscription_now(struct subscription *base)
{
	const struct followed_stream *first = stream_at(live_subscription_of(base), 0);
	struct cpu_buffer *cpu = first ? first->cpu : NULL;

	if (!cpu)
		return POSITION_LAST;
	guard(&cpu->lock);
	/* A change of clock must be noticed before the new one is read as the old. */
	cpu_observe(cpu, NULL);
	/* All of the previous boot is past, whatever this one's clock says. */
	return (struct position){ .clock_epoch = cpu->origin.clock_epoch,
				  .time = is_of_last_boot(cpu->instance, cpu->origin.clock_epoch) ?
						  UINT64_MAX :
						  cpu->ledger.seen.now };
}

static void subscription_destroy(struct subscription *base)
{
	struct live_subscription *subscription = live_subscription_of(base);

	buf_deinit(&subscription->streams);
	free(subscription);
}

static int follow_cpu(struct live_subscription *subscription, struct cpu_buffer *cpu,
		      struct stream_set *set, struct error *error)
{
	static const struct cpu_stream_ops ops = { followed_get, followed_find, followed_destroy };
	struct followed_stream *followed = calloc(1, sizeof(*followed));
	int err;

	if (!followed || !buf_reserve(&subscription->streams, sizeof(struct followed_stream *)))
		err = fail_no_memory(error);
	else
		err = pump_add(&live_of(cpu->instance)->pump, cpu, &set->layout, error);
	if (err) {
		free(followed);
		return err;
	}
	followed->stream =
		(struct cpu_stream){ .ops = &ops, .cpu = cpu->number, .end = STREAM_ENDLESS };
	followed->cpu = cpu;
	followed->follower.consumer = &subscription->consumer;
	log_follow(&cpu->log, &followed->follower, &followed->stream);
	buf_add(&subscription->streams, &followed, sizeof(struct followed_stream *));
	return stream_set_add(set, &followed->stream, error);
}

int live_follow(struct live_instance *instance, const struct stream_request *request,
		struct stream_set *ret, struct error *error)
{
	static const struct subscription_ops ops = { subscription_wait, subscription_cancel,
						     subscription_now, subscription_destroy };
	struct live_subscription *subscription = calloc(1, sizeof(*subscription));
	int err = 0;

	if (!subscription)
		return fail_no_memory(error);
	subscription->base.ops = &ops;
	subscription->instance = instance;
	ret->subscription = &subscription->base;
	for (size_t i = 0; i < instance->cpu_count && !err; i++)
		if (cpu_set_has(&request->cpus, instance->cpus[i].number))
			err = follow_cpu(subscription, &instance->cpus[i], ret, error);
	return err;
}
