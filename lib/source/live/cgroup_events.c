// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/cgroup_events.h"

#include <linux/sched.h>

#include "source/sampling/sampler.h"

/* This holds about 4,000 events. */
#define RING_SIZE (512 * KIB)
#define LEAST_RING_SIZE (64 * KIB)
#define MAX_TOTAL_SIZE (32 * MIB)
#define MAX_SAMPLE_SIZE (5 * KIB)

/* The events have no more of a path than this. */
#define CUT_PATH_LEN 1023

/* In a sample's body, the raw record follows the words of RING_SAMPLE_TYPE and its own size. */
#define RAW_SIZE_OFFSET (4 * sizeof(uint64_t))
#define RAW_OFFSET (RAW_SIZE_OFFSET + sizeof(uint32_t))

static const struct layout {
	const char *system, *name;
	/* Its fields. */
	const char *pid, *hierarchy, *id, *path;
} layouts[CGROUP_EVENT_COUNT] = {
	[CGROUP_BIRTH] = { "task", "task_newtask", .pid = "pid" },
	[CGROUP_EXEC] = { "sched", "sched_process_exec", .pid = "old_pid" },
	[CGROUP_EXIT] = { "sched", "sched_process_exit", .pid = "pid" },
	[CGROUP_MOVE] = { "cgroup", "cgroup_attach_task", "pid", "dst_root", "dst_id", "dst_path" },
	[CGROUP_MKDIR] = { "cgroup", "cgroup_mkdir", NULL, "root", "id", "path" },
	[CGROUP_RMDIR] = { "cgroup", "cgroup_rmdir", NULL, "root", "id", NULL },
};

/* Opening. */

static int add_writer(struct perf_ring *ring, const struct event_type *type)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = type->id,
					.sample_period = 1,
					.sample_type = RING_SAMPLE_TYPE | PERF_SAMPLE_RAW |
						       PERF_SAMPLE_CGROUP,
					.sample_id_all = true,
					.use_clockid = true,
					.clockid = CLOCK_MONOTONIC };
	int fd = perf_event_open(&attr, -1, (int)ring->cpu);

	return fd < 0 ? fd : perf_ring_add_writer(ring, fd);
}

static int open_rings(struct cgroup_events *events)
{
	size_t size = RING_SIZE;

	while (size > LEAST_RING_SIZE && size * cpu_set_count(&events->cpus) > MAX_TOTAL_SIZE)
		size /= 2;
	for_each_cpu(cpu, &events->cpus) {
		int err;

		if (!array_add(&events->rings, (struct perf_ring){ -1, .cpu = cpu }))
			return -ENOMEM;
		err = perf_ring_open(array_last(&events->rings), size, CLOCK_MONOTONIC);
		for (size_t i = 0; !err && i < CGROUP_EVENT_COUNT; i++)
			err = add_writer(array_last(&events->rings), events->types[i]);
		if (err)
			return err;
	}
	return 0;
}

int cgroup_events_open(struct cgroup_events *events, struct source *source, struct error *error)
{
	int err;

	for (size_t i = 0; i < CGROUP_EVENT_COUNT; i++) {
		err = source->ops->load_type(source, layouts[i].system, layouts[i].name,
					     &events->types[i]);
		if (err)
			return fail_errno(error, err == -ENOENT ? -EINVAL : err,
					  "cannot follow tasks among cgroups without the event %s",
					  layouts[i].name);
	}
	events->has_other_ids = hierarchy_lacks_perf_controller();
	events->whole_until = UINT64_MAX;
	events->scratch = malloc(PERF_RECORD_MAX_SIZE);
	err = events->scratch ? read_cpus("online", &events->cpus) : -ENOMEM;
	if (!err)
		err = open_rings(events);
	if (err == -EACCES || err == -EPERM)
		return fail(
			error, err,
			"following tasks among cgroups takes perf_event_open() of the whole machine, which is refused: run as root, or with CAP_PERFMON");
	return err ? fail_errno(error, err, "cannot open the perf events that follow cgroups") : 0;
}

void cgroup_events_close(struct cgroup_events *events)
{
	array_for_each(ring, &events->rings)
		perf_ring_close(ring);
	array_deinit(&events->rings);
	cgroup_events_drop(events, events->queue.count);
	array_deinit(&events->queue);
	free(take_ptr(events->scratch));
}

bool cgroup_events_are_outdated(const struct cgroup_events *events)
{
	struct cpu_set online;

	return !read_cpus("online", &online) && memcmp(&online, &events->cpus, sizeof(online)) != 0;
}

/* Reading. */

/* 0 if there is no such field. */
static uint64_t read_number(const struct record *record, const char *name)
{
	const struct field *field = name ? event_type_field(record->type, name) : NULL;
	uint64_t number;

	return field && record_integer(record, field, &number) ? number : 0;
}

/* Returns false if out of memory. */
static bool read_path(const struct record *record, const char *name, char **ret)
{
	const struct field *field = name ? event_type_field(record->type, name) : NULL;
	struct bytes path;

	if (!field || !record_string(record, field, &path) || !path.len || path.len >= CUT_PATH_LEN)
		return true;
	return (*ret = strndup((const char *)path.data, path.len));
}

/* Older 32-bit kernels record only the low half of the flags. */
static void read_clone_flags(const struct record *record, struct cgroup_event *event)
{
	const struct field *field = event_type_field(record->type, "clone_flags");
	uint64_t flags = read_number(record, "clone_flags");

	event->is_thread = flags & CLONE_THREAD;
	event->may_be_born_elsewhere =
		flags & CLONE_INTO_CGROUP || !field || field->size < sizeof(flags);
}

static cgroup_id read_running_cgroup(struct cgroup_events *events, struct bytes body)
{
	uint64_t id;

	memcpy(&id, body.data + body.len - sizeof(id), sizeof(id));
	events->has_told_ids |= id != ROOT_CGROUP_ID;
	return events->has_told_ids && !events->has_other_ids ? id : 0;
}

/* Returns false if out of memory. */
static bool queue_sample(struct cgroup_events *events, const struct perf_ring *ring,
			 struct ring_record sample)
{
	struct bytes body = perf_ring_body(ring, ring->tail, events->scratch);
	size_t kind = perf_ring_find_writer(ring, sample.id);
	struct cgroup_event event = { kind, sample.time, sample.pid, .running_tgid = sample.tgid };
	struct record record;

	if (kind >= CGROUP_EVENT_COUNT || body.len < RAW_OFFSET + sizeof(uint64_t))
		return true;
	record = (struct record){ events->types[kind], body.data + RAW_OFFSET,
				  body.len - RAW_OFFSET - sizeof(uint64_t) };
	/* Only the v2 hierarchy has the number 0. */
	if (read_number(&record, layouts[kind].hierarchy))
		return true;
	event.running_cgroup = read_running_cgroup(events, body);
	event.pid = (int32_t)read_number(&record, layouts[kind].pid);
	event.cgroup = read_number(&record, layouts[kind].id);
	if (kind == CGROUP_BIRTH)
		read_clone_flags(&record, &event);
	if (!array_reserve(&events->queue, 1) ||
	    !read_path(&record, layouts[kind].path, &event.path))
		return false;
	array_put(&events->queue, event);
	return true;
}

static void read_ring(struct cgroup_events *events, struct perf_ring *ring)
{
	uint64_t last_time = 0;

	for (perf_ring_look(ring); ring->tail < ring->head;) {
		struct ring_record record = perf_ring_peek(ring, ring->tail);

		if (record.header.type == PERF_RECORD_SAMPLE && !queue_sample(events, ring, record))
			events->whole_until = MIN(events->whole_until, record.time - 1);
		last_time = record.time;
		ring->tail += record.header.size;
	}
	if (last_time && perf_ring_release(ring, MAX_SAMPLE_SIZE))
		events->whole_until = MIN(events->whole_until, last_time);
}

/* Within one tick of a coarse clock, a cgroup is made before it is used, and a task born first. */
static int compare_events(const void *left, const void *right)
{
	const struct cgroup_event *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	if ((a->kind == CGROUP_MKDIR) != (b->kind == CGROUP_MKDIR))
		return a->kind == CGROUP_MKDIR ? -1 : 1;
	return (int)a->kind - (int)b->kind;
}

size_t cgroup_events_read(struct cgroup_events *events, uint64_t time)
{
	size_t count = 0;

	array_for_each(ring, &events->rings)
		read_ring(events, ring);
	if (events->queue.count)
		qsort(events->queue.items, events->queue.count, sizeof(*events->queue.items),
		      compare_events);
	time = MIN(time, events->whole_until);
	while (count < events->queue.count && events->queue.items[count].time <= time)
		count++;
	return count;
}

void cgroup_events_drop(struct cgroup_events *events, size_t count)
{
	struct cgroup_event *queue = events->queue.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free(queue[i].path);
	events->queue.count -= count;
	memmove(queue, queue + count, events->queue.count * sizeof(*queue));
}
