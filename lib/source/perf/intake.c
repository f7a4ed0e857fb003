// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/intake.h"

#include "base/parse.h"

#define LOST_TO_A_FILTER (1U << 15)	/* PERF_RECORD_MISC_LOST_SAMPLES_BPF */
#define SWITCH_WAS_PREEMPTED (1U << 14) /* PERF_RECORD_MISC_SWITCH_OUT_PREEMPT */
#define KERNEL_MAP "[kernel.kallsyms]"

/* One CPU, as one kind of reader sees it. */
struct intake_lane {
	bool has_samples;
	uint64_t first_time;
	uint64_t last_time;

	/* A gap takes the time of the sample after it, since perf's own may be a little later. */
	uint64_t waiting_lost;
	uint64_t damage_seen;
};

struct intake_cpu {
	struct intake_lane lanes[GAP_READER_COUNT];
	uint64_t told_lost;    /* by the ring, once it has room again */
	uint64_t counted_lost; /* by perf, as it ends */

	uint64_t backward_size;
};

struct intake {
	struct perf_contents *contents;
	uint64_t damage_count;
	uint16_t largest_backward;
	struct intake_cpu cpus[MAX_CPUS];
};

struct intake *intake_create(struct perf_contents *contents)
{
	struct intake *intake = calloc(1, sizeof(*intake));

	if (intake)
		intake->contents = contents;
	return intake;
}

void intake_destroy(struct intake *intake)
{
	free(intake);
}

/* Nothing says which CPU a damaged record was of, so it is a loss on every CPU. */
static int note_damage(struct intake *intake)
{
	intake->contents->damage =
		intake->contents->damage ?: "a record is not laid out as its event says";
	intake->damage_count++;
	return 0;
}

static int add_gap(struct intake *intake, uint32_t number, enum gap_reader reader, uint64_t time,
		   struct gap gap)
{
	if (reader == GAP_FOR_SAMPLES)
		cpu_set_add(&intake->contents->sampled_cpus, number);
	return sorter_add_gap(&intake->contents->sorter, number, time, reader, gap);
}

static int add_waiting_gaps(struct intake *intake, uint32_t number, enum gap_reader reader,
			    uint64_t time)
{
	struct intake_lane *lane = &intake->cpus[number].lanes[reader];
	int err = 0;

	if (lane->waiting_lost)
		err = add_gap(intake, number, reader, time,
			      (struct gap){ lane->waiting_lost, .cause = LOSS_DROPPED });
	if (!err && lane->damage_seen != intake->damage_count)
		err = add_gap(intake, number, reader, time,
			      (struct gap){ LOST_UNKNOWN, .cause = LOSS_DAMAGED });
	lane->waiting_lost = 0;
	lane->damage_seen = intake->damage_count;
	return err;
}

/* Comes before each record that @reader will see. */
static inline int advance(struct intake *intake, uint32_t number, enum gap_reader reader,
			  uint64_t time)
{
	struct intake_lane *lane = &intake->cpus[number].lanes[reader];

	lane->first_time = lane->has_samples ? MIN(lane->first_time, time) : time;
	lane->last_time = MAX(lane->last_time, time);
	lane->has_samples = true;
	if (likely(!lane->waiting_lost && lane->damage_seen == intake->damage_count))
		return 0;
	return add_waiting_gaps(intake, number, reader, time);
}

static uint64_t add_counts(uint64_t a, uint64_t b)
{
	return a + b < a ? LOST_UNKNOWN : a + b;
}

static void note_loss(struct intake_cpu *cpu, uint64_t lost)
{
	for (size_t i = 0; i < GAP_READER_COUNT; i++)
		cpu->lanes[i].waiting_lost = add_counts(cpu->lanes[i].waiting_lost, lost);
}

static int show_sample_to_spans(struct intake *intake, const struct perf_sample *sample)
{
	struct perf_contents *contents = intake->contents;
	int32_t kernel_pid = (int32_t)load_u32(contents->abi, sample->raw.data + USUAL_PID_OFFSET);
	const struct perf_origin *origin = &sample->origin;

	if (origin->pid > 0 && origin->pid != kernel_pid &&
	    perf_switches_note_alias(&contents->switches, origin->pid, kernel_pid))
		return -ENOMEM;
	return advance(intake, origin->cpu, GAP_FOR_SWITCHES, origin->time);
}

static int take_switch(struct intake *intake, const struct perf_origin *origin,
		       enum switch_record record)
{
	struct perf_contents *contents = intake->contents;
	/* As for a sample, where the file does not say. */
	uint32_t cpu = origin->cpu == PERF_NO_CPU ? 0 : origin->cpu;
	uint8_t bytes[SWITCH_RECORD_SIZE] = { record };
	int err;

	if (!contents->events.has_switch_records || !origin->time ||
	    !(origin->event->sample_type & PERF_SAMPLE_TID))
		return 0;
	if (cpu >= MAX_CPUS)
		return note_damage(intake);
	err = perf_switches_note_task(&contents->switches, origin->pid);
	if (!err)
		err = advance(intake, cpu, GAP_FOR_SWITCHES, origin->time);
	if (err)
		return err;
	return sorter_add(&contents->sorter, cpu,
			  &(struct sorted_sample){ origin->time, origin->pid, origin->tgid,
						   .record_size = sizeof(bytes) },
			  (struct bytes){ 0 }, (struct bytes){ bytes, sizeof(bytes) });
}

static enum switch_record switch_of(struct perf_event_header header)
{
	if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return SWITCH_IN;
	return header.misc & SWITCH_WAS_PREEMPTED ? SWITCH_OUT_PREEMPTED : SWITCH_OUT;
}

static void note_backward(struct intake *intake, const struct perf_origin *origin, uint16_t size)
{
	if (likely(!origin->event->is_backward) || !origin->time || origin->cpu >= MAX_CPUS)
		return;
	intake->cpus[origin->cpu].backward_size += size;
	intake->largest_backward = MAX(intake->largest_backward, size);
}

static int take_sample(struct intake *intake, struct perf_event_header header, struct bytes body)
{
	struct perf_contents *contents = intake->contents;
	const struct perf_origin *origin;
	struct perf_sample sample;
	uint32_t size;
	int err;

	if (!perf_parse_sample(&contents->events, contents->abi, body, &sample))
		return note_damage(intake);
	origin = &sample.origin;
	note_backward(intake, origin, header.size);
	if (!origin->event->is_tracepoint || !sample.raw.len) {
		contents->other_samples++;
		return 0;
	}
	if (origin->cpu >= MAX_CPUS || sample.raw.len < RECORD_HEADER_SIZE)
		return note_damage(intake);
	/* A period may count nanoseconds or bytes, so it does not say how many were skipped. */
	if (unlikely(origin->event->is_sampled))
		note_loss(&intake->cpus[origin->cpu], LOST_UNKNOWN);
	err = advance(intake, origin->cpu, GAP_FOR_SAMPLES, origin->time);
	if (!err && unlikely(contents->events.has_switch_records))
		err = show_sample_to_spans(intake, &sample);
	if (err)
		return err;
	size = ROUND_UP(sample.raw.len, 4);
	contents->largest_record = MAX(contents->largest_record, MAX(size, sample.frames.len));
	return sorter_add(&contents->sorter, origin->cpu,
			  &(struct sorted_sample){ origin->time, origin->pid, origin->tgid,
						   sample.frames.len / sizeof(uint64_t), size },
			  sample.frames, sample.raw);
}

/* A record that perf made up says CPU 0 or none, but its id is of one CPU. */
static struct intake_cpu *cpu_of_loss(struct intake *intake, const struct perf_origin *origin)
{
	const struct perf_id *id = perf_events_find_id(&intake->contents->events, origin->id);
	uint32_t number = id && id->cpu != PERF_NO_CPU ? id->cpu : origin->cpu;

	return &intake->cpus[number < MAX_CPUS ? number : 0];
}

/* The kernel's map is named after one of its symbols, and has that one's address for an offset. */
static void note_map(struct perf_contents *contents, struct bytes body, size_t name_at)
{
	struct kernel_anchor *anchor = &contents->anchor;
	const char *name, *symbol;

	if (body.len <= name_at)
		return;
	name = (const char *)body.data + name_at;
	symbol = memchr(name, '\0', body.len - name_at) ? skip_prefix(name, KERNEL_MAP) : NULL;
	if (!symbol || !*symbol || strlen(symbol) >= sizeof(anchor->symbol))
		return;
	memcpy(anchor->symbol, symbol, strlen(symbol) + 1);
	anchor->address = load_u64(contents->abi, body.data + 24);
}

/* Tasks. A record has the tgid before the pid. */

static int32_t pid_at(const struct perf_contents *contents, struct bytes body, size_t offset)
{
	return (int32_t)load_u32(contents->abi, body.data + offset);
}

static int add_pid_fact(const struct perf_contents *contents, uint64_t time, int32_t pid,
			enum task_attribute attribute, int32_t number)
{
	return task_store_add(contents->tasks,
			      &(struct task_fact){ FACT_SEEN, time, pid, .attribute = attribute,
						   .number = MAX(number, 0) });
}

static int take_comm(const struct perf_contents *contents, struct perf_event_header header,
		     struct bytes body, uint64_t time)
{
	int32_t pid = pid_at(contents, body, 4);
	struct bytes name = { body.data + 8, strnlen((const char *)body.data + 8, body.len - 8) };
	int err = task_store_add(contents->tasks,
				 &(struct task_fact){ FACT_CHANGED, time, pid,
						      .attribute = TASK_NAME, .text = name });

	if (err)
		return err;
	if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
		return task_store_add(contents->tasks, &(struct task_fact){ FACT_EXEC, time, pid,
									    .other_pid = pid });
	return add_pid_fact(contents, time, pid, TASK_TGID, pid_at(contents, body, 0));
}

static int take_fork(const struct perf_contents *contents, struct bytes body, uint64_t time)
{
	int32_t tgid = pid_at(contents, body, 0), pid = pid_at(contents, body, 8);
	struct task_fact birth = { FACT_BIRTH, time, pid, pid_at(contents, body, 12),
				   .flags = pid == tgid ? BIRTH_OF_PROCESS : BIRTH_OF_THREAD };
	int err = task_store_add(contents->tasks, &birth);

	if (err)
		return err;
	if (pid == tgid)
		return add_pid_fact(contents, time, pid, TASK_PPID, pid_at(contents, body, 4));
	return add_pid_fact(contents, time, pid, TASK_TGID, tgid);
}

static int take_exit(const struct perf_contents *contents, struct bytes body, uint64_t time)
{
	if (body.len < 16)
		return 0;
	return task_store_add(
		contents->tasks,
		&(struct task_fact){ FACT_EXIT, time, .pid = pid_at(contents, body, 8) });
}

/* The records of tasks share the samples' ring, so they are lost with them. */
static int add_task_gap(const struct perf_contents *contents, const struct intake_cpu *cpu,
			uint64_t time)
{
	uint64_t after = 0;

	for (size_t i = 0; i < GAP_READER_COUNT; i++)
		after = MAX(after, cpu->lanes[i].last_time);
	task_store_set_flags(contents->tasks, STORE_OUTLASTS_GAPS, 0);
	return task_store_add_gap(contents->tasks, after, time);
}

static int take_other(struct intake *intake, struct perf_event_header header, struct bytes body,
		      const struct perf_origin *origin)
{
	struct perf_contents *contents = intake->contents;
	struct abi abi = contents->abi;
	const uint8_t *at = body.data;
	struct intake_cpu *cpu;

	if (header.type == PERF_RECORD_COMM && body.len > 8)
		return take_comm(contents, header, body, origin->time);
	if (header.type == PERF_RECORD_FORK && body.len >= 24)
		return take_fork(contents, body, origin->time);
	if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
		contents->switches.is_cpu_wide |= header.type == PERF_RECORD_SWITCH_CPU_WIDE;
		return take_switch(intake, origin, switch_of(header));
	}
	if (header.type == PERF_RECORD_EXIT) {
		int err = take_exit(contents, body, origin->time);

		return err ?: take_switch(intake, origin, SWITCH_EXIT);
	}
	if (header.type == PERF_RECORD_LOST && body.len >= 16) {
		/* Our own exports have 0 for a count that is unknown. */
		uint64_t lost = load_u64(abi, at + 8) ?: LOST_UNKNOWN;

		cpu = cpu_of_loss(intake, origin);
		note_loss(cpu, lost);
		cpu->told_lost = add_counts(cpu->told_lost, lost);
		return add_task_gap(contents, cpu, origin->time);
	}
	if (header.type == PERF_RECORD_LOST_SAMPLES && body.len >= 8) {
		cpu = cpu_of_loss(intake, origin);
		if (origin->event->is_tracepoint && !(header.misc & LOST_TO_A_FILTER))
			cpu->counted_lost = add_counts(cpu->counted_lost, load_u64(abi, at));
	} else if (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) {
		note_map(contents, body, header.type == PERF_RECORD_MMAP ? 32 : 64);
	}
	return 0;
}

int intake_record(struct intake *intake, struct perf_event_header header, struct bytes body)
{
	struct perf_contents *contents = intake->contents;
	struct perf_origin origin;

	if (likely(header.type == PERF_RECORD_SAMPLE))
		return take_sample(intake, header, body);
	if (!perf_parse_origin(&contents->events, contents->abi, &body, &origin))
		return header.type == PERF_RECORD_LOST ? note_damage(intake) : 0;
	note_backward(intake, &origin, header.size);
	return take_other(intake, header, body, &origin);
}

/* No record says that a backward ring wrapped. If it did, it gave all but a record of its size. */
static bool has_wrapped(const struct intake *intake, const struct intake_cpu *cpu)
{
	uint64_t ring_size = PERF_MIN_RING_SIZE;

	while (ring_size < MAX(cpu->backward_size, intake->contents->least_ring_size))
		ring_size *= 2;
	return cpu->backward_size && cpu->backward_size + intake->largest_backward > ring_size;
}

static int finish_lanes(struct intake *intake, enum gap_reader reader)
{
	uint64_t end = 0;
	bool has_any = false;
	int err = 0;

	for (const struct intake_cpu *cpu = intake->cpus; cpu < intake->cpus + MAX_CPUS; cpu++) {
		end = MAX(end, cpu->lanes[reader].last_time);
		has_any |= cpu->lanes[reader].has_samples;
	}
	for (uint32_t number = 0; number < MAX_CPUS && !err; number++) {
		const struct intake_lane *lane = &intake->cpus[number].lanes[reader];

		if (lane->has_samples && reader == GAP_FOR_SAMPLES)
			cpu_set_add(&intake->contents->sampled_cpus, number);
		if (lane->has_samples && has_wrapped(intake, &intake->cpus[number]))
			err = add_gap(intake, number, reader, lane->first_time - !!lane->first_time,
				      (struct gap){ LOST_UNKNOWN, .cause = LOSS_OVERRUN });
		if (!err && (lane->has_samples || lane->waiting_lost || (!number && !has_any)))
			err = add_waiting_gaps(intake, number, reader,
					       lane->has_samples ? lane->last_time : end);
	}
	return err;
}

int intake_finish(struct intake *intake, bool is_cut_short)
{
	uint64_t untold = 0;
	int err;

	intake->damage_count += is_cut_short;
	for (const struct intake_cpu *cpu = intake->cpus; cpu < intake->cpus + MAX_CPUS; cpu++)
		untold += cpu->counted_lost - cpu->told_lost;
	for (struct intake_cpu *cpu = intake->cpus; cpu < intake->cpus + MAX_CPUS; cpu++) {
		/*
		 * A per-task ring belongs to no one CPU, so no CPU's loss may take the sum past the
		 * total.
		 */
		uint64_t lost = MIN(cpu->counted_lost - MIN(cpu->told_lost, cpu->counted_lost),
				    (uint64_t)MAX((int64_t)untold, 0));

		untold -= lost;
		if (!lost)
			continue;
		note_loss(cpu, lost);
		err = add_task_gap(intake->contents, cpu, 0);
		if (err)
			return err;
	}
	err = finish_lanes(intake, GAP_FOR_SAMPLES);
	if (err || !intake->contents->events.has_switch_records)
		return err;
	return finish_lanes(intake, GAP_FOR_SWITCHES);
}
