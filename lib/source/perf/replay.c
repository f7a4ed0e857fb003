// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/replay.h"

#include "base/file.h"
#include "decode/helpers/blk.h"
#include "decode/sample.h"
#include "source/perf/stacks.h"

#define USUAL_KERNEL_STACK_ID 4
#define USUAL_USER_STACK_ID (BLK_OLD_ID - 1)

/* Past these, a sample does without its deferred chain, and a counter's last value is forgotten. */
#define MAX_WAITING_SIZE (64 * MIB)
#define MAX_READINGS (1U << 20)

struct lane_cursor {
	uint32_t lane;
	size_t next_chunk;
	struct buf samples;
	size_t at;
};

/* The last value of a counter that samples read. If it is inherited, each task has its own. */
struct reading {
	struct hash_link link;
	struct reading_key {
		uint64_t id;
		int64_t pid;
	} key;
	uint64_t value;
};

/* The samples of a task in the kernel, whose user chain is recorded as it leaves. */
struct waiting_task {
	struct hash_link link;
	int32_t pid;
	uint64_t cookie;
	struct buf samples; /* as they were sorted */
};

struct replay {
	struct perf_contents *contents;
	const struct replay_types *types;
	struct instance *instance;
	struct abi abi;
	int fd;

	struct program_files *files;
	struct perf_stacks stacks;
	ARRAY(struct lane_cursor) cursors; /* of the CPUs */
	struct hash_map readings;
	struct hash_map waiting;
	size_t waiting_size;

	struct sorter sorter;
	struct buf event;
	uint8_t body[UINT16_MAX];
};

/* The types. */

/* Takes the first free id from *@id on, in steps of @step. */
static int find_id(struct catalog *catalog, uint16_t *id, int step, struct error *error)
{
	while (*id && catalog_find(catalog, *id, UINT32_MAX))
		*id += step;
	return *id ? 0 : fail(error, -E2BIG, "it has over 65535 types of event");
}

static int add_stack_types(struct catalog *catalog, const char *system, struct stack_ids *ids,
			   int step, struct error *error)
{
	int err = find_id(catalog, &ids->kernel, step, error);

	err = err ?: kernel_stack_add_type(catalog, system, ids->kernel, error);
	err = err ?: find_id(catalog, &ids->user, step, error);
	if (err)
		return err;
	if (ids->is_plain)
		return plain_user_stack_add_type(catalog, ids->user, error);
	return user_stack_add_type(catalog, system, ids->user, error);
}

int perf_replay_add_types(struct perf_contents *contents, struct catalog *catalog,
			  struct replay_types *ret, struct error *error)
{
	struct perf_events *events = &contents->events;
	uint16_t id = UINT16_MAX;
	bool has_samples = false;
	int err = 0;

	ret->of_tracepoints = (struct stack_ids){ USUAL_KERNEL_STACK_ID, USUAL_USER_STACK_ID,
						  !contents->has_user_maps };
	if (events->has_call_chains)
		err = add_stack_types(catalog, "ftrace", &ret->of_tracepoints, 1, error);
	for (size_t i = 0; i < events->count && !err; i++) {
		char name[PERF_NAME_SIZE];

		if (!events->items[i].has_samples)
			continue;
		has_samples = true;
		perf_names_get(&contents->names, events, i, name);
		err = find_id(catalog, &id, -1, error) ?: sample_add_type(catalog, name, id, error);
		events->items[i].sample_id = id;
	}
	if (err || !has_samples)
		return err;
	ret->of_counters = (struct stack_ids){ id, id, false };
	return add_stack_types(catalog, PART_STACK_SYSTEM, &ret->of_counters, -1, error);
}

/* Samples. */

/* Makes room for a record of at most @size bytes in the event, after its size. */
static uint8_t *begin_record(struct replay *replay, size_t size)
{
	char *room = buf_reserve(&replay->event, sizeof(uint32_t) + ROUND_UP(size, 4));

	return room ? (uint8_t *)room + sizeof(uint32_t) : NULL;
}

static void end_record(struct replay *replay, uint32_t size)
{
	struct buf *event = &replay->event;
	uint32_t padded = ROUND_UP(size, 4);

	memcpy(event->data + event->len, &padded, sizeof(padded));
	event->len += sizeof(padded) + size;
	buf_fill(event, 0, padded - size);
}

/* Adds @record, with the stacks that were last found. */
static int add_event(struct replay *replay, uint32_t cpu, const struct sorted_sample *sample,
		     struct bytes record, struct stack_ids ids)
{
	__auto_type write_user = ids.is_plain ? plain_user_stack_write : user_stack_write;
	const struct perf_stacks *stacks = &replay->stacks;
	uint8_t *to;

	buf_clear(&replay->event);
	if ((to = begin_record(replay, record.len))) {
		memcpy(to, record.data, record.len);
		end_record(replay, record.len);
	}
	if (stacks->kernel.count && (to = begin_record(replay, STACK_RECORD_MAX_SIZE)))
		end_record(replay,
			   kernel_stack_write(replay->abi, ids.kernel, record.data,
					      stacks->kernel.addresses, stacks->kernel.count, to));
	if (stacks->user.depth && (to = begin_record(replay, STACK_RECORD_MAX_SIZE)))
		end_record(replay, write_user(replay->abi, ids.user, record.data, sample->tgid,
					      &stacks->user, to));
	if (replay->event.failed)
		return -ENOMEM;
	return sorter_add(&replay->sorter, cpu,
			  &(struct sorted_sample){ sample->time, sample->pid, sample->tgid,
						   .kind = SORTED_STACKED },
			  (struct bytes){ 0 },
			  (struct bytes){ (uint8_t *)replay->event.data, replay->event.len });
}

static int add_sample(struct replay *replay, const struct sorted_sample *sorted,
		      const struct perf_sample *sample, const struct perf_event *event,
		      uint64_t period)
{
	int32_t pid = perf_switches_kernel_pid(&replay->contents->switches, sorted->pid);
	uint8_t record[SAMPLE_RECORD_SIZE];

	sample_write(replay->abi, event->sample_id, pid < 0 ? sorted->pid : pid,
		     perf_sample_ip(sample, replay->abi), period, record);
	return add_event(replay, sample->origin.cpu, sorted,
			 (struct bytes){ record, sizeof(record) }, replay->types->of_counters);
}

/* Replaces @counter's value with how far it has come since it was last read. */
static int take_reading(struct replay *replay, const struct perf_origin *origin,
			struct perf_counter *counter)
{
	struct reading_key key = { counter->id, origin->event->is_inherited ? origin->pid : 0 };
	struct reading *reading = hash_map_find(&replay->readings, &key, sizeof(key));
	uint64_t value = counter->value;

	if (reading) {
		/* A value that falls is of another task with the same pid. */
		counter->value -= reading->value <= value ? reading->value : 0;
		reading->value = value;
		return 0;
	}
	if (hash_map_count(&replay->readings) == MAX_READINGS) {
		reading = hash_map_oldest(&replay->readings);
		hash_map_remove(&replay->readings, &reading->link);
		free(reading);
	}
	reading = malloc(sizeof(*reading));
	if (!reading)
		return -ENOMEM;
	*reading = (struct reading){ .key = key, .value = value };
	if (!hash_map_add(&replay->readings, &reading->link, &reading->key, sizeof(key)))
		return 0;
	free(reading);
	return -ENOMEM;
}

/* As in perf, a sample that reads its group stands for one of each counter that has moved. */
static int add_counters(struct replay *replay, const struct sorted_sample *sorted,
			const struct perf_sample *sample)
{
	struct perf_events *events = &replay->contents->events;
	struct perf_counter counter;
	size_t index = 0;
	int err = 0;

	for (; !err && perf_sample_counter(sample, replay->abi, index, &counter); index++) {
		const struct perf_event *event = perf_events_counted(events, counter.id);

		if (!event || !event->has_samples)
			continue;
		err = take_reading(replay, &sample->origin, &counter);
		if (!err && counter.value)
			err = add_sample(replay, sorted, sample, event, counter.value);
	}
	if (index || perf_sample_has_record(sample))
		return err;
	return add_sample(replay, sorted, sample, sample->origin.event,
			  perf_sample_period(sample, replay->abi));
}

static struct bytes unpack(const struct sorted_sample *sorted, struct perf_event_header *header)
{
	struct bytes content = sorted_content(sorted);

	memcpy(header, content.data, sizeof(*header));
	return (struct bytes){ content.data + sizeof(*header), header->size - sizeof(*header) };
}

/* False if the file has changed since it was sorted. */
static bool read_sample(struct replay *replay, const struct sorted_sample *sorted,
			struct perf_event_header *header, struct perf_sample *ret)
{
	struct bytes body = unpack(sorted, header);
	uint64_t offset;

	if (sorted->kind == SORTED_PLACE) {
		memcpy(&offset, body.data, sizeof(offset));
		if (file_read_at(replay->fd, replay->body, body.len, offset) != (ssize_t)body.len)
			return false;
		body.data = replay->body;
	}
	if (!perf_parse_sample(&replay->contents->events, replay->abi, body, ret))
		return false;
	if (perf_sample_has_record(ret) ? ret->raw.len < RECORD_HEADER_SIZE ||
						  ret->raw.len > replay->contents->largest_record :
					  !ret->origin.event->has_samples)
		return false;
	return ret->origin.cpu < MAX_CPUS && replay->contents->sorter.cpus[ret->origin.cpu] &&
	       ret->origin.pid == sorted->pid;
}

static int add_damage(struct replay *replay, uint32_t cpu, uint64_t time)
{
	struct gap gap = { 1, .cause = LOSS_DAMAGED };
	int err = sorter_add_gap(&replay->sorter, cpu, time, GAP_FOR_SAMPLES, gap);

	if (err || !replay->contents->events.has_switch_records)
		return err;
	return sorter_add_gap(&replay->sorter, cpu, time, GAP_FOR_SWITCHES, gap);
}

static int wait_for_chain(struct replay *replay, const struct sorted_sample *sorted);

/* NOLINTNEXTLINE(misc-no-recursion): one that has its @late_chain waits for nothing */
static int take_sample(struct replay *replay, uint32_t cpu, const struct sorted_sample *sorted,
		       const struct bytes *late_chain)
{
	struct perf_event_header header;
	struct perf_sample sample;
	int err = 0;

	if (!read_sample(replay, sorted, &header, &sample) ||
	    !perf_stacks_find(&replay->stacks, &sample, header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
			      late_chain))
		return add_damage(replay, cpu, sorted->time);
	if (replay->stacks.cookie && !late_chain && replay->waiting_size < MAX_WAITING_SIZE)
		return wait_for_chain(replay, sorted);
	if (perf_sample_has_record(&sample))
		err = add_event(replay, sample.origin.cpu, sorted, sample.raw,
				replay->types->of_tracepoints);
	return err ?: add_counters(replay, sorted, &sample);
}

/* Deferred chains. */

static void destroy_waiting(void *item)
{
	struct waiting_task *task = item;

	buf_deinit(&task->samples);
	free(task);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int end_wait(struct replay *replay, struct waiting_task *task, struct bytes chain)
{
	int err = 0;

	for_each_sorted(sorted, &task->samples)
		err = err ?: take_sample(replay, 0, sorted, &chain);
	replay->waiting_size -= task->samples.len;
	hash_map_remove(&replay->waiting, &task->link);
	destroy_waiting(task);
	return err;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int wait_for_chain(struct replay *replay, const struct sorted_sample *sorted)
{
	uint64_t cookie = replay->stacks.cookie;
	int32_t pid = sorted->pid;
	struct waiting_task *task = hash_map_find(&replay->waiting, &pid, sizeof(pid));

	if (task && task->cookie != cookie) {
		int err = end_wait(replay, take_ptr(task), (struct bytes){ 0 });

		if (err)
			return err;
	}
	if (!task) {
		task = calloc(1, sizeof(*task));
		if (!task)
			return -ENOMEM;
		task->pid = pid;
		task->cookie = cookie;
		if (hash_map_add(&replay->waiting, &task->link, &task->pid, sizeof(pid))) {
			free(task);
			return -ENOMEM;
		}
	}
	buf_add(&task->samples, sorted, sorted_size(sorted));
	replay->waiting_size += sorted_size(sorted);
	return task->samples.failed ? -ENOMEM : 0;
}

/* The record has a cookie, a count, and that many addresses. */
static int take_late_chain(struct replay *replay, int32_t pid, struct bytes body)
{
	struct waiting_task *task = hash_map_find(&replay->waiting, &pid, sizeof(pid));
	const size_t word = sizeof(uint64_t);
	uint64_t count;

	if (!task || body.len < 2 * word || load_u64(replay->abi, body.data) != task->cookie)
		return 0;
	count = MIN(load_u64(replay->abi, body.data + word), body.len / word - 2);
	return end_wait(replay, task, (struct bytes){ body.data + 2 * word, count * word });
}

/* Side-band records. */

static int take_map(struct replay *replay, struct side_band_map *map, uint64_t time)
{
	const struct perf_contents *contents = replay->contents;
	struct perf_program *program = perf_programs_find(&contents->programs, map->file.path);
	struct mapped_file *file = &map->file;
	struct object *object;

	if (program && program->symbols.count && !contents->has_copies)
		return address_spaces_map(replay->stacks.spaces, file->pid, file->start, file->end,
					  perf_program_offset(program, map),
					  perf_program_object(program, replay->instance->objects));
	if (!map->is_code)
		return 0;
	if (program && !file->build_id.len)
		file->build_id = (struct bytes){ program->build_id, program->build_id_size };
	file->mapped_at = contents->written_at;
	if (contents->has_wall_offset && time)
		file->mapped_at = time + contents->wall_offset;
	object = program_files_find(replay->files, file);
	return address_spaces_map(replay->stacks.spaces, file->pid, file->start, file->end,
				  is_anonymous_memory(file->path) ? file->start : map->offset,
				  object);
}

static int take_side_band(struct replay *replay, const struct sorted_sample *sorted)
{
	struct perf_event_header header;
	struct bytes body = unpack(sorted, &header);
	struct side_band_map map;

	if (header.type == PERF_DEFERRED_RECORD)
		return take_late_chain(replay, sorted->pid, body);
	if (side_band_parse_map(replay->abi, header, body, &map))
		return take_map(replay, &map, sorted->time);
	return side_band_tell_spaces(replay->stacks.spaces, replay->abi, header, body);
}

/* The merge. */

/* *@ret is the lane's next, or NULL at its end. It lasts until the cursor has moved past it. */
static int peek(const struct sorter *sorter, struct lane_cursor *cursor,
		const struct sorted_sample **ret)
{
	const struct sorted_cpu *lane = sorter->cpus[cursor->lane];
	int err = 0;

	if (cursor->at == cursor->samples.len) {
		cursor->at = cursor->samples.len = 0;
		if (lane && cursor->next_chunk < lane->chunks.count)
			err = sorter_read(sorter, &lane->chunks.items[cursor->next_chunk++],
					  &cursor->samples);
	}
	*ret = cursor->samples.len ? (const void *)(cursor->samples.data + cursor->at) : NULL;
	return err;
}

/* Takes all that each CPU has up to @last. *@earliest becomes the least time of what is left. */
static int take_samples(struct replay *replay, uint64_t last, uint64_t *earliest)
{
	*earliest = UINT64_MAX;
	array_for_each(cursor, &replay->cursors) {
		const struct sorted_sample *sorted;
		int err;

		while (!(err = peek(&replay->contents->sorter, cursor, &sorted)) && sorted &&
		       sorted->time <= last) {
			cursor->at += sorted_size(sorted);
			if (sorted->kind == SORTED_RECORD || sorted->kind == SORTED_PLACE)
				err = take_sample(replay, cursor->lane, sorted, NULL);
			else
				err = sorter_add(&replay->sorter, cursor->lane, sorted,
						 (struct bytes){ 0 }, sorted_content(sorted));
			if (err)
				break;
		}
		if (err)
			return err;
		if (sorted)
			*earliest = MIN(*earliest, sorted->time);
	}
	return 0;
}

/* Samples need be in order only among the side-band records, and not among themselves. */
static int merge(struct replay *replay)
{
	struct lane_cursor side_band = { .lane = SIDE_BAND_LANE };
	const struct sorted_sample *record;
	uint64_t earliest = 0;
	int err;

	while (!(err = peek(&replay->contents->sorter, &side_band, &record)) && record) {
		side_band.at += sorted_size(record);
		if (earliest < record->time)
			err = take_samples(replay, record->time - 1, &earliest);
		if (err || (err = take_side_band(replay, record)))
			break;
	}
	buf_deinit(&side_band.samples);
	err = err ?: take_samples(replay, UINT64_MAX, &earliest);
	hash_map_for_each(struct waiting_task, task, &replay->waiting)
		err = err ?: end_wait(replay, task, (struct bytes){ 0 });
	return err ?: sorter_finish(&replay->sorter);
}

static int prepare(struct replay *replay)
{
	const struct perf_contents *contents = replay->contents;
	struct source *source = replay->instance->source;
	struct perf_stacks *stacks = &replay->stacks;

	replay->abi = stacks->abi = source->abi;
	/* If perf was killed before it named the machine, that is likely to be this one. */
	stacks->machine = *contents->machine ? machine_named(contents->machine) : HOST_MACHINE;
	stacks->trusts_chains = contents->programs.is_of_simpleperf;
	stacks->spaces = address_spaces_create();
	stacks->unwinder = stacks->spaces ? unwinder_create(stacks->spaces) : NULL;
	replay->files =
		program_files_create(replay->instance->objects, &source->file_search, source->log);
	replay->sorter.file.fd = file_create_temporary();
	if (!stacks->unwinder || !replay->files)
		return -ENOMEM;
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (contents->sorter.cpus[cpu] &&
		    !array_add(&replay->cursors, (struct lane_cursor){ .lane = cpu }))
			return -ENOMEM;
	return MIN(replay->sorter.file.fd, 0);
}

static void destroy(struct replay *replay)
{
	array_for_each(cursor, &replay->cursors)
		buf_deinit(&cursor->samples);
	array_deinit(&replay->cursors);
	hash_map_clear(&replay->readings, free);
	hash_map_clear(&replay->waiting, destroy_waiting);
	unwinder_destroy(replay->stacks.unwinder);
	address_spaces_destroy(replay->stacks.spaces);
	program_files_destroy(replay->files);
	sorter_deinit(&replay->sorter);
	close_guarded(&replay->sorter.file.fd);
	buf_deinit(&replay->event);
	free(replay);
}

int perf_replay(struct perf_contents *contents, int fd, const struct replay_types *types,
		struct instance *instance, struct error *error)
{
	struct replay *replay = calloc(1, sizeof(*replay));
	int err;

	if (!replay)
		return fail_no_memory(error);
	replay->contents = contents;
	replay->types = types;
	replay->instance = instance;
	replay->fd = fd;
	err = prepare(replay) ?: merge(replay);
	if (!err) {
		SWAP(contents->sorter, replay->sorter);
		contents->needs_replay = false;
	}
	destroy(replay);
	return err ? fail_errno(error, err, "cannot keep the samples' stacks in %s",
				file_temporary_directory()) :
		     0;
}
