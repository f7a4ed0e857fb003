// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/whole_stacks.h"

#include "block/rewrite.h"
#include "source/perf/format.h"
#include "source/sampling/samples.h"

/* Python's imports need this much, and each sample takes it all however shallow the stack. */
#define STACK_COPY_SIZE (16 * KIB)

/* A sample is far larger than its event, but is drained as it comes. */
#define PERF_RING_PER_RING 4
#define USUAL_PERF_RING_SIZE (16 * MIB)
#define MEMORY_SHARE 32 /* for the rings of all CPUs */

#define KERNEL_USER_FRAMES 8

/* A kprobe writes its event first. Its sample is waited for until the event is this old. */
#define SAMPLE_PATIENCE (100 * MSEC)
#define SAMPLE_POLL_MICROSECONDS 100

struct whole_stacks {
	struct instance *instance;
	const struct event_type *type;
	struct program_files *files;
	struct sampler_thread *thread;

	pthread_mutex_t lock;
	struct sampler *sampler; /* or NULL; if there is one, its lock guards @hits too */
	struct hits *hits;
	uint32_t clock_epoch;
	bool shares_clock; /* with the ring; otherwise the sampler's is CLOCK_MONOTONIC */
	struct new_records records;
	struct user_stack scratch;
};

/* Tracepoints can be hit in an NMI, so perf refuses boot and tai. global is clamped across CPUs. */
bool whole_stacks_have_clock(const char *name)
{
	return !strcmp(name, "mono") || !strcmp(name, "mono_raw") || !strcmp(name, "perf");
}

struct whole_stacks *whole_stacks_create(struct instance *instance, const struct event_type *type,
					 struct sampler_thread *thread)
{
	struct whole_stacks *stacks = calloc(1, sizeof(*stacks));
	struct source *source = instance->source;

	if (!stacks)
		return NULL;
	stacks->instance = instance;
	stacks->type = type;
	stacks->files = program_files_create(instance->objects, &source->file_search, source->log);
	stacks->thread = thread;
	pthread_mutex_init(&stacks->lock, NULL);
	stacks->hits = hits_create(type->abi, type->id);
	if (stacks->files && stacks->hits)
		return stacks;
	whole_stacks_destroy(stacks);
	return NULL;
}

void whole_stacks_destroy(struct whole_stacks *stacks)
{
	if (!stacks)
		return;
	whole_stacks_stop(stacks);
	hits_destroy(stacks->hits);
	program_files_destroy(stacks->files);
	array_deinit(&stacks->records.list);
	buf_deinit(&stacks->records.bytes);
	free(stacks);
}

/* The sampler. */

static void stop(struct whole_stacks *stacks)
{
	if (!stacks->sampler)
		return;
	sampler_thread_remove(stacks->thread, stacks->sampler);
	hits_pause(stacks->hits, sampler_hold(stacks->sampler));
	sampler_let_go(stacks->sampler);
	sampler_destroy(take_ptr(stacks->sampler));
}

void whole_stacks_stop(struct whole_stacks *stacks)
{
	guard(&stacks->lock);
	stop(stacks);
}

static size_t choose_ring_size(const struct whole_stacks *stacks,
			       const struct whole_stacks_request *request)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t limit = memory / MEMORY_SHARE / MAX(cpu_set_count(&stacks->instance->cpus), 1);

	return MIN(MAX(request->ring_size * PERF_RING_PER_RING, USUAL_PERF_RING_SIZE), limit);
}

static int create_sampler(struct whole_stacks *stacks, const struct whole_stacks_request *request,
			  struct trace_clock clock, struct error *error)
{
	struct channel channel = {
		.counters = request->counters,
		.counter_count = stacks->shares_clock ? request->counter_count : 0,
		.cpus = request->cpus,
		.stacks = STACK_USER,
		.copy_size = STACK_COPY_SIZE,
		.ring_size = choose_ring_size(stacks, request),
		.consumer = hits_consumer(stacks->hits),
	};
	struct sampler_request wanted = {
		.channels = &channel,
		.channel_count = 1,
		.tasks = request->tasks,
		.clockid = stacks->shares_clock ? perf_clockid_of(clock) : CLOCK_MONOTONIC,
		.files = stacks->files,
		.proc_reader = request->proc_reader,
		.log = stacks->instance->source->log,
		.birth_type = samples_birth_type(stacks->instance->source),
	};

	return sampler_create(&wanted, &stacks->sampler, error);
}

int whole_stacks_start(struct whole_stacks *stacks, const struct whole_stacks_request *request,
		       struct trace_clock clock, uint32_t clock_epoch, struct error *error)
{
	int err;

	guard(&stacks->lock);
	if (clock_epoch != stacks->clock_epoch)
		hits_clear(stacks->hits);
	stacks->clock_epoch = clock_epoch;
	stacks->shares_clock = whole_stacks_have_clock(clock.name);
	hits_pause(stacks->hits, 0);
	err = create_sampler(stacks, request, clock, error);
	if (err)
		return err;
	hits_expect(stacks->hits, request->events, stacks->shares_clock ? request->event_count : 0);
	hits_resume(stacks->hits, sampler_hold(stacks->sampler));
	sampler_let_go(stacks->sampler);
	err = sampler_thread_add(stacks->thread, stacks->sampler);
	if (!err)
		return 0;
	stop(stacks);
	return fail_errno(error, err, "cannot watch the rings of samples");
}

/* Blocks. */

struct filling {
	struct whole_stacks *stacks;
	const struct block *block;
	struct stack_cursor *cursor;
	struct sampler *sampler; /* it is held; NULL if there is none for this block's clock */
	bool has_lost;
};

/* It may be too early, and is 0 if unknown. */
static uint64_t monotonic_time_of(const struct filling *filling, uint64_t time)
{
	int64_t moved = (int64_t)(time + filling->cursor->monotonic_offset);

	return filling->block->origin.clock.in_nanoseconds ? MAX(moved, 0) : 0;
}

/* The time of the CPU's next entry that is not from an interrupt of @stack, or UINT64_MAX. */
static uint64_t find_end_of_hit(const struct block *block, const struct block_entry *stack)
{
	struct record record = block_record(block, stack);
	unsigned int context = record_context(&record);

	for (const struct block_entry *next = stack + 1; next < block->entries + block->entry_count;
	     next++) {
		if (next->size < RECORD_HEADER_SIZE)
			continue;
		record = block_record(block, next);
		if (record_context(&record) <= context)
			return next->time;
	}
	return UINT64_MAX;
}

static bool may_be_under_way(const struct filling *filling, const struct hit_event *event)
{
	return filling->sampler && event->over_by == UINT64_MAX &&
	       monotonic_now() < monotonic_time_of(filling, event->time) + SAMPLE_PATIENCE;
}

static bool find_sampled(struct filling *filling, const struct hit_event *event, struct bytes *ret)
{
	enum hit_result result;

	if (filling->block->origin.clock_epoch != filling->stacks->clock_epoch)
		return false;
	while ((result = hits_take(filling->stacks->hits, event, ret)) == HIT_NOT_YET &&
	       may_be_under_way(filling, event)) {
		sampler_let_go(filling->sampler);
		usleep(SAMPLE_POLL_MICROSECONDS);
		sampler_hold(filling->sampler);
	}
	filling->has_lost |= result == HIT_LOST;
	return result == HIT_FOUND;
}

/* What a record of the kernel's has. */
struct short_stack {
	struct task task;
	uint64_t time;
	uint64_t addresses[KERNEL_USER_FRAMES];
	size_t count;
};

static struct short_stack read_short_stack(const struct block *block,
					   const struct block_entry *entry)
{
	struct record record = block_record(block, entry);
	const struct field *field = event_type_field(record.type, "tgid");
	struct short_stack stack = { block->tasks[entry->task], .time = entry->time };
	struct bytes frames = stack_addresses(&record);
	size_t size = block->abi.long_size;
	uint64_t tgid = 0;

	if (field)
		record_integer(&record, field, &tgid);
	stack.task.tgid = (int32_t)tgid;
	stack.count = MIN(frames.len / size, KERNEL_USER_FRAMES);
	for (size_t i = 0; i < stack.count; i++)
		stack.addresses[i] = load_uint(block->abi, frames.data + i * size, size);
	return stack;
}

/* Where the code is unknown, nothing shows which addresses are right, so all are kept unnamed. */
static const struct user_stack *truncate_stack(struct filling *filling,
					       const struct short_stack *from)
{
	struct whole_stacks *stacks = filling->stacks;
	struct user_stack *stack = &stacks->scratch;
	uint64_t time = stacks->shares_clock ? from->time : monotonic_time_of(filling, from->time);

	stack->mapping_count = 0;
	if (from->count && filling->sampler)
		sampler_unwind_past(filling->sampler, &from->task, time, from->addresses,
				    from->count, stack);
	if (!stack->mapping_count) {
		stack->depth = from->count;
		memcpy(stack->addresses, from->addresses, sizeof(from->addresses));
	}
	stack->is_truncated = from->count;
	return stack;
}

/* Writes the record that replaces the kernel's at @entry, and returns its size. */
static uint32_t write_stack(struct filling *filling, const struct block_entry *entry,
			    struct stack_owner owner, uint8_t *out)
{
	const struct block *block = filling->block;
	const uint8_t *header = block->data + entry->offset;
	struct short_stack stack = read_short_stack(block, entry);
	struct hit_event event = { owner.time, block->origin.cpu,  owner.pid,
				   owner.type, stack.addresses[0], find_end_of_hit(block, entry) };
	uint16_t id = filling->stacks->type->id;
	struct bytes whole;

	if (!stack.count || owner.pid != stack.task.pid || owner.time > entry->time ||
	    !find_sampled(filling, &event, &whole))
		return user_stack_write(block->abi, id, header, stack.task.tgid,
					truncate_stack(filling, &stack), out);
	memcpy(out, whole.data, whole.len);
	memcpy(out, header, RECORD_HEADER_SIZE);
	store_u16(block->abi, out, id);
	return whole.len;
}

static bool replace(struct filling *filling, const struct block_entry *entry,
		    struct stack_owner owner)
{
	struct new_records *records = &filling->stacks->records;
	struct new_record added = { .entry = entry - filling->block->entries };
	uint8_t *out;

	if (!block_has_room_for(filling->block, records->bytes.len + STACK_RECORD_MAX_SIZE))
		return true;
	out = (uint8_t *)buf_reserve(&records->bytes, STACK_RECORD_MAX_SIZE);
	if (!out)
		return false;
	added.size = write_stack(filling, entry, owner, out);
	records->bytes.len += added.size;
	return array_add(&records->list, added);
}

/* Returns false if out of memory. */
static bool make_records(struct filling *filling)
{
	const struct block *block = filling->block;
	struct stack_owner *owners = filling->cursor->owners;

	for (const struct block_entry *entry = block->entries;
	     entry < block->entries + block->entry_count; entry++) {
		struct stack_owner *owner;
		struct record record;

		if (entry_is_gap(entry))
			memset(owners, 0, CONTEXT_COUNT * sizeof(*owners));
		if (entry->size < RECORD_HEADER_SIZE)
			continue;
		record = block_record(block, entry);
		owner = &owners[record_context(&record)];
		if (!record.type || !record.type->stack) {
			*owner = (struct stack_owner){ entry->time, block->tasks[entry->task].pid,
						       load_u16(block->abi, record.data) };
		} else if (record.type->stack == STACK_USER) {
			if (!replace(filling, entry, *owner))
				return false;
			owner->type = 0;
		}
	}
	return true;
}

int whole_stacks_fill_in(struct whole_stacks *stacks, struct block **block,
			 const struct subbuf_layout *layout, struct stack_cursor *cursor)
{
	struct filling filling = { stacks, *block, .cursor = cursor };
	struct block *filled;
	bool is_made;

	guard(&stacks->lock);
	stacks->records.list.count = 0;
	buf_clear(&stacks->records.bytes);
	if (stacks->sampler && (*block)->origin.clock_epoch == stacks->clock_epoch) {
		filling.sampler = stacks->sampler;
		sampler_hold(filling.sampler);
	}
	if (cursor->consumed.clock_epoch == stacks->clock_epoch &&
	    (filling.sampler || !stacks->sampler))
		hits_pass(stacks->hits, (*block)->origin.cpu, cursor->consumed.time);
	is_made = make_records(&filling);
	if (filling.sampler)
		sampler_let_go(filling.sampler);
	if (filling.has_lost)
		error_log_add(
			stacks->instance->source->log,
			"some user stacks are [truncated], since their events came faster than they could be unwound: trace fewer events, or give a larger buffer=");
	if (is_made && !stacks->records.list.count)
		return 0;
	filled = is_made ? block_rewrite(*block, &stacks->records, layout) : NULL;
	if (!filled)
		return -ENOMEM;
	block_unref(*block);
	*block = filled;
	return 0;
}
