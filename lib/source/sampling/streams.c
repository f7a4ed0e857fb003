// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/streams.h"

#include "block/builder.h"
#include "decode/sample.h"
#include "log/captured.h"

struct sampled_cpu {
	uint32_t number;
	struct log log;

	/* The rest are the consumer's. */
	uint64_t seq; /* the last that has been logged */
	uint64_t last_time;
	struct builder *builder;
	bool has_block;		/* the builder has begun one */
	uint64_t block_samples; /* how many that has, or tells of as lost */
	uint64_t owed;		/* samples that found no room in the log, and have no gap yet */
	uint64_t owed_at;
	/* The same for a loss of unknown size. Each has lost 0 if there is none. */
	struct gap block_uncounted, owed_uncounted;
};

struct sample_streams {
	struct sample_consumer consumer;
	struct source *source;
	struct task_store *tasks;
	struct sample_hooks hooks;
	struct sample_format format;
	_Atomic uint64_t empty_at;
	ARRAY(struct sampled_cpu) cpus; /* by rising number */
};

struct followed_samples {
	struct cpu_stream stream;
	struct sample_streams *streams;
	struct log *log;
	struct follower follower;
};

static int compare_cpus(const void *number, const void *cpu)
{
	return (int)(*(const uint32_t *)number - ((const struct sampled_cpu *)cpu)->number);
}

static struct sampled_cpu *find_cpu(struct sample_streams *streams, uint32_t number)
{
	return bsearch(&number, streams->cpus.items, streams->cpus.count,
		       sizeof(struct sampled_cpu), compare_cpus);
}

/* Writing. */

static struct block_origin origin_of(const struct sample_streams *streams,
				     const struct sampled_cpu *cpu)
{
	return (struct block_origin){ cpu->number, streams->format.clock_epoch,
				      streams->format.clock, STREAM_PERF };
}

static int append(struct sampled_cpu *cpu, struct block *block)
{
	uint64_t seq;
	int err;

	block->seen_at = monotonic_now();
	seq = block_last_position(block).seq;
	err = log_append(&cpu->log, block, NULL);
	if (!err)
		cpu->seq = seq;
	return err;
}

static void owe(struct sampled_cpu *cpu, uint64_t count)
{
	cpu->owed += count;
	cpu->owed_at = cpu->last_time;
}

static bool is_owing(const struct sampled_cpu *cpu)
{
	return cpu->owed || cpu->owed_uncounted.lost;
}

/* Logs the gaps that are owed, if any. Returns whether a block of @size may follow. */
static bool make_room(struct sample_streams *streams, struct sampled_cpu *cpu, size_t size)
{
	struct block_origin origin = origin_of(streams, cpu);
	struct timed_gap gaps[2];
	struct block *block;
	size_t count = 0;

	if (!log_has_room(&cpu->log, size))
		return false;
	if (!is_owing(cpu))
		return true;
	if (cpu->owed)
		gaps[count++] =
			(struct timed_gap){ { cpu->owed, .cause = LOSS_SAMPLES }, cpu->owed_at };
	if (cpu->owed_uncounted.lost)
		gaps[count++] = (struct timed_gap){ cpu->owed_uncounted, cpu->owed_at };
	block = block_of_gaps(&origin, cpu->seq, gaps, count);
	if (!block || append(cpu, block))
		return false;
	cpu->owed = cpu->owed_uncounted.lost = 0;
	return true;
}

static int log_block(struct sample_streams *streams, struct sampled_cpu *cpu)
{
	static const struct builder_hooks no_hooks;
	struct block *block;
	int err;

	if (!make_room(streams, cpu, builder_size(cpu->builder)))
		return -ENOSPC;
	err = builder_finish(cpu->builder, &no_hooks, NULL, &block);
	if (err || !block)
		return err;
	block->is_numbered = true;
	block->base_seq = cpu->seq;
	if (streams->hooks.see_block)
		err = streams->hooks.see_block(streams->hooks.context, &block);
	if (!err)
		return append(cpu, block);
	block_unref(block);
	return err;
}

/* Samples cannot wait in the kernel for a stalled reader, so those with no room are lost. */
static void end_block(struct sample_streams *streams, struct sampled_cpu *cpu)
{
	if (log_block(streams, cpu)) {
		owe(cpu, cpu->block_samples);
		if (cpu->block_uncounted.lost)
			cpu->owed_uncounted = cpu->block_uncounted;
	}
	cpu->has_block = false;
	cpu->block_samples = cpu->block_uncounted.lost = 0;
}

/* Prepares for an entry that stands for @count samples. NULL if it cannot be added. */
static struct sampled_cpu *begin_entry(struct sample_streams *streams, uint32_t number,
				       uint64_t time, uint64_t count)
{
	struct sampled_cpu *cpu = find_cpu(streams, number);
	struct block_origin origin;

	if (!cpu)
		return NULL;
	if (cpu->has_block && builder_size(cpu->builder) >= BLOCK_TARGET_SIZE)
		end_block(streams, cpu);
	cpu->last_time = MAX(cpu->last_time, time);
	cpu->builder = cpu->builder ?: builder_create(streams->source->catalog);
	if (!cpu->builder) {
		owe(cpu, count);
		return NULL;
	}
	origin = origin_of(streams, cpu);
	if (!cpu->has_block)
		builder_start(cpu->builder, &origin);
	cpu->has_block = true;
	cpu->block_samples += count;
	return cpu;
}

/* Each record is a slice, since a sample with its stacks may not fit in a sub-buffer. */
static void add_record(struct sampled_cpu *cpu, struct abi abi, const uint8_t *record,
		       uint32_t size)
{
	uint8_t bytes[RECORD_MAX_HEADER_SIZE + STACK_RECORD_MAX_SIZE];
	uint8_t *end = mempcpy(record_put_header(abi, bytes, 0, size), record, size);

	builder_add_slice(cpu->builder, (struct slice){ cpu->last_time, bytes, end - bytes });
}

static struct sample_streams *streams_of(struct sample_consumer *consumer)
{
	return container_of(consumer, struct sample_streams, consumer);
}

static void take(struct sample_consumer *consumer, const struct sample *sample)
{
	struct sample_streams *streams = streams_of(consumer);
	struct sampled_cpu *cpu = begin_entry(streams, sample->cpu, sample->time, 1);
	uint8_t event[SAMPLE_RECORD_SIZE], stack[STACK_RECORD_MAX_SIZE];
	const struct sample_format *format = &streams->format;
	struct abi abi = streams->source->abi;

	if (!cpu)
		return;
	/* A store that is not told of renames could give a nameless task an outdated name. */
	if (*sample->task.name || !(task_store_flags(streams->tasks) & STORE_HAS_RENAMES))
		builder_name_task(cpu->builder, &sample->task);
	sample_write(abi, format->sample_id, sample->task.pid, sample->ip, sample->period, event);
	add_record(cpu, abi, event, sizeof(event));
	if (sample->kernel_depth)
		add_record(cpu, abi, stack,
			   kernel_stack_write(abi, format->kernel_stack_id, event,
					      sample->kernel_stack, sample->kernel_depth, stack));
	if (sample->user_stack->depth)
		add_record(cpu, abi, stack,
			   user_stack_write(abi, format->user_stack_id, event, sample->task.tgid,
					    sample->user_stack, stack));
}

static void lose(struct sample_consumer *consumer, uint32_t number, struct gap gap, uint64_t time)
{
	struct sampled_cpu *cpu =
		begin_entry(streams_of(consumer), number, time, gap_seq_count(gap));

	if (!cpu)
		return;
	builder_add_gap(cpu->builder, gap, cpu->last_time);
	if (gap.lost == LOST_UNKNOWN)
		cpu->block_uncounted = gap;
}

static void flush(struct sample_consumer *consumer, uint64_t began_at)
{
	struct sample_streams *streams = streams_of(consumer);

	array_for_each(cpu, &streams->cpus)
		if (cpu->has_block)
			end_block(streams, cpu);
		else if (is_owing(cpu))
			make_room(streams, cpu, 0);
	streams->empty_at = began_at;
}

struct sample_streams *sample_streams_create(struct instance *instance, uint64_t run,
					     bool is_transient, const struct sample_hooks *hooks)
{
	auto_free struct sample_streams *streams = calloc(1, sizeof(*streams));

	if (!streams || !array_reserve(&streams->cpus, cpu_set_count(&instance->cpus) + 1))
		return NULL;
	streams->consumer = (struct sample_consumer){ take, lose, flush };
	streams->source = instance->source;
	streams->tasks = instance->tasks;
	streams->hooks = *hooks;
	for_each_cpu(number, &instance->cpus) {
		struct position base = { .stream_id = stream_id(number, STREAM_PERF),
					 .seq = seq_run_start(run) };
		struct log *log;

		array_put(&streams->cpus, (struct sampled_cpu){ number, .seq = base.seq });
		log = &array_last(&streams->cpus)->log;
		log_init(log, &instance->source->store);
		log_begin(log, base);
		log->is_transient = is_transient;
	}
	return take_ptr(streams);
}

void sample_streams_destroy(struct sample_streams *streams)
{
	if (!streams)
		return;
	array_for_each(cpu, &streams->cpus) {
		log_deinit(&cpu->log);
		builder_destroy(cpu->builder);
	}
	array_deinit(&streams->cpus);
	free(streams);
}

/* The ring is emptied when its clock changes, since times by two clocks do not compare. */
struct sample_consumer *sample_streams_consumer(struct sample_streams *streams,
						const struct sample_format *format)
{
	bool has_other_clock = format->clock_epoch != streams->format.clock_epoch;

	array_for_each(cpu, &streams->cpus) {
		if (!has_other_clock || !cpu->last_time)
			continue;
		log_hide(&cpu->log,
			 (struct position){ format->clock_epoch,
					    .stream_id = stream_id(cpu->number, STREAM_PERF),
					    .seq = cpu->seq });
		cpu->last_time = cpu->owed_at = 0;
	}
	streams->format = *format;
	return &streams->consumer;
}

void sample_streams_rest(struct sample_streams *streams)
{
	flush(&streams->consumer, monotonic_now());
}

/* Reading. */

static struct followed_samples *followed_of(struct cpu_stream *stream)
{
	return container_of(stream, struct followed_samples, stream);
}

static int followed_get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	struct followed_samples *followed = followed_of(stream);
	struct sample_streams *streams = followed->streams;
	int err = log_take(followed->log, &followed->follower, number, ret);

	if (err != -EAGAIN)
		return err;
	/* One drain serves every CPU, so of a reader's streams only the first to ask needs it. */
	if (stream->empty_at == streams->empty_at)
		streams->hooks.drain(streams->hooks.context);
	/* All that was drained by empty_at is in the log, so that is read first. */
	stream->empty_at = streams->empty_at;
	return log_take(followed->log, &followed->follower, number, ret);
}

static uint64_t followed_find(struct cpu_stream *stream, struct position position)
{
	return log_find(followed_of(stream)->log, &followed_of(stream)->follower, position);
}

static void followed_destroy(struct cpu_stream *stream)
{
	struct followed_samples *followed = followed_of(stream);

	log_unfollow(followed->log, &followed->follower);
	free(followed);
}

struct cpu_stream *sample_streams_follow(struct sample_streams *streams, uint32_t cpu,
					 struct consumer *consumer)
{
	static const struct cpu_stream_ops ops = { followed_get, followed_find, followed_destroy };
	struct followed_samples *followed = malloc(sizeof(*followed));

	if (!followed)
		return NULL;
	*followed = (struct followed_samples){ { &ops, cpu, STREAM_PERF, .end = STREAM_ENDLESS },
					       streams,
					       &find_cpu(streams, cpu)->log,
					       .follower.consumer = consumer };
	log_follow(followed->log, &followed->follower, &followed->stream);
	return &followed->stream;
}

bool sample_stream_has_more(struct cpu_stream *stream)
{
	return log_has_more(followed_of(stream)->log, &followed_of(stream)->follower);
}

void sample_stream_pin(struct cpu_stream *stream, uint64_t number)
{
	log_pin(followed_of(stream)->log, &followed_of(stream)->follower, number);
}

static int capture_log(struct log *log, struct follower *follower, uint64_t since,
		       struct captured_stream *captured, struct error *error)
{
	for (uint64_t end = follower->next + log_count_unread(log, follower);
	     follower->next < end;) {
		uint64_t number = follower->next;
		struct block *block;

		if (log_take(log, follower, &number, &block))
			return fail_no_memory(error);
		if (block_last_time(block) >= since) {
			int err = captured_stream_add(captured, block, error);

			if (err)
				return err;
			continue;
		}
		captured_stream_skip(captured, block);
		block_unref(block);
	}
	return 0;
}

int sample_streams_capture(struct sample_streams *streams, uint32_t cpu, uint64_t since,
			   struct stream_set *set, struct error *error)
{
	struct captured_stream *captured =
		captured_stream_create(&streams->source->store, stream_id(cpu, STREAM_PERF));
	struct cpu_stream *stream = captured_stream_base(captured);
	struct log *log = &find_cpu(streams, cpu)->log;
	struct follower follower = { .consumer = &(struct consumer){ 0 } };
	int err = stream_set_add(set, stream, error);

	if (err)
		return err;
	log_follow(log, &follower, stream);
	stream->first = 0;
	stream->cut_time = set->now;
	err = capture_log(log, &follower, since, captured, error);
	log_unfollow(log, &follower);
	return err;
}

void sample_streams_add_losses(struct sample_streams *streams, const struct cpu_set *cpus,
			       struct loss_totals *totals)
{
	array_for_each(cpu, &streams->cpus)
		if (cpu_set_has(cpus, cpu->number))
			log_add_losses(&cpu->log, totals);
}
