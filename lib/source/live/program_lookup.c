// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/program_lookup.h"

#include "base/parse.h"
#include "base/proc_reader.h"
#include "base/process.h"

/* Past these, a process keeps only its program's path. */
#define MAX_ASKED 65536
#define MAX_READINGS_SIZE (16 * MIB)

/* The fewer are read at once, the fewer exit meanwhile. */
#define PROCESSES_AT_ONCE 32

/* Counting from the state, which follows the name. */
#define STAT_STACK_FIELD 25

struct program_reading {
	int32_t pid;
	uint32_t clock_epoch;
	struct time_range when;
	struct buf cmdline;
	enum task_abi abi;
	bool was_asleep; /* afterwards, and so in no exec */
};

void program_lookup_init(struct program_lookup *lookup)
{
	pthread_mutex_init(&lookup->asked_lock, NULL);
	pthread_mutex_init(&lookup->lock, NULL);
}

static void drop_readings(struct program_lookup *lookup)
{
	array_for_each(reading, &lookup->readings)
		buf_deinit(&reading->cmdline);
	array_deinit(&lookup->readings);
	lookup->readings_size = 0;
}

void program_lookup_deinit(struct program_lookup *lookup)
{
	drop_readings(lookup);
	array_deinit(&lookup->asked);
}

void program_lookup_ask(struct program_lookup *lookup, int32_t tgid)
{
	struct pid_list *asked = &lookup->asked;

	guard(&lookup->asked_lock);
	if (tgid > 0 && asked->count < MAX_ASKED && (!asked->count || *array_last(asked) != tgid))
		(void)array_add(asked, tgid);
}

/* What the files say. */

/* A name may have any bytes in it, so the fields are counted from the last parenthesis. */
static const char *stat_field(const char *stat, int number)
{
	const char *at = strrchr(stat, ')');

	for (int field = 0; at && field <= number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : "";
}

/* Only a 32-bit program has its stack in the first 4 GiB. */
enum task_abi abi_from_stat(const char *stat)
{
	const char *at = stat_field(stat, STAT_STACK_FIELD);
	uint64_t stack;

	if (!parse_digits(&at, 10, &stack) || !stack)
		return 0;
	return stack >> 32 ? ABI_NATIVE : ABI_COMPAT;
}

/* A program that has rewritten its arguments pads them with NULs. */
static void join_arguments(struct buf *text)
{
	if (text->len >= PROC_MAX_CMDLINE_SIZE) {
		text->len = PROC_MAX_CMDLINE_SIZE;
		memset(text->data + text->len - strlen("..."), '.', strlen("..."));
	}
	while (text->len && !text->data[text->len - 1])
		text->len--;
	for (size_t i = 0; i < text->len; i++)
		if (!text->data[i])
			text->data[i] = ' ';
}

/* Reading. */

static void keep_reading(struct program_lookup *lookup, const struct instance *instance,
			 struct task_files *files, struct program_reading reading)
{
	const char *stat = files->texts[TASK_STAT].len ? files->texts[TASK_STAT].data : "";
	char state = *stat_field(stat, 0);

	reading.pid = files->pid;
	reading.was_asleep = state == 'S' || state == 'T';
	if (instance->scope->reads_abis && instance->source->abi.long_size == 8)
		reading.abi = abi_from_stat(stat);
	reading.cmdline = files->texts[TASK_CMDLINE_FILE];
	if (*stat && !reading.cmdline.failed && array_add(&lookup->readings, reading)) {
		join_arguments(&array_last(&lookup->readings)->cmdline);
		lookup->readings_size += sizeof(reading) + reading.cmdline.capacity;
	} else {
		buf_deinit(&reading.cmdline);
	}
	buf_deinit(&files->texts[TASK_STAT]);
}

static void read_some(struct program_lookup *lookup, struct instance *instance,
		      const struct program_clock *clock, struct task_files *files, size_t count)
{
	struct program_reading reading = { .clock_epoch = task_store_clock_epoch(instance->tasks) };

	reading.when.since = clock->now(clock->context);
	if (!reading.when.since)
		return;
	proc_reader_read(instance->scope->proc_reader, files, count);
	/* The kernel shows its clock in whole microseconds. */
	reading.when.until = clock->now(clock->context) + USEC;
	for (size_t i = 0; i < count; i++)
		keep_reading(lookup, instance, &files[i], reading);
}

/* On x86, the end of an exec has mostly shown the ABI already. */
static bool is_worth_reading(const struct instance *instance, int32_t pid)
{
	const struct pid_set *left_out = instance->scope->left_out;

	if ((left_out && pid_set_has(left_out, pid)) || !process_exists(pid))
		return false;
	return instance->scope->reads_cmdlines ||
	       task_store_number(instance->tasks, TASK_ABI, pid, AFTER_THE_TRACE, NULL) !=
		       ABI_NATIVE;
}

static void take_asked(struct program_lookup *lookup, struct pid_list *ret)
{
	guard(&lookup->asked_lock);
	SWAP(*ret, lookup->asked);
}

static void read_asked(struct program_lookup *lookup, struct instance *instance,
		       const struct program_clock *clock)
{
	unsigned int wanted = 1U << TASK_STAT;
	struct task_files files[PROCESSES_AT_ONCE];
	auto_array struct pid_list asked = { 0 };
	size_t count = 0;

	if (instance->scope->reads_cmdlines)
		wanted |= 1U << TASK_CMDLINE_FILE;
	take_asked(lookup, &asked);
	array_for_each(pid, &asked) {
		if (lookup->readings_size < MAX_READINGS_SIZE && is_worth_reading(instance, *pid))
			files[count++] = (struct task_files){ *pid, .wanted = wanted };
		if (count == PROCESSES_AT_ONCE || (count && pid == array_last(&asked))) {
			read_some(lookup, instance, clock, files, count);
			count = 0;
		}
	}
}

/* Judging. */

/*
 * An exec renames its task, then shows the new arguments, and only then has its own event. So after
 * a rename, a task that was not seen asleep may be showing those of an exec that is yet to come.
 */
static bool holds_good(struct task_store *store, const struct program_reading *reading)
{
	struct task_life life = task_store_life(store, reading->pid, reading->when.since, NULL);
	struct time_range quiet = reading->when;

	if (reading->clock_epoch != task_store_clock_epoch(store) || quiet.until <= quiet.since)
		return false;
	/* A trace of some tasks only has no event of the next one to get the pid. */
	if (life.free_since || (life.exited_at && life.exited_at < quiet.until))
		return false;
	if (!reading->was_asleep)
		quiet.since = MAX(life.last_exec_at, life.born_at) + 1;
	return task_store_is_quiet(store, reading->pid, quiet);
}

static int add_reading(struct task_store *store, const struct program_reading *reading)
{
	struct task_fact fact = { FACT_LOOKED_UP, reading->when.since, reading->pid,
				  .attribute = TASK_ABI, .number = reading->abi };
	int err = task_store_add(store, &fact);

	if (err)
		return err;
	fact.attribute = TASK_CMDLINE;
	fact.number = 0;
	fact.text = (struct bytes){ (const uint8_t *)reading->cmdline.data, reading->cmdline.len };
	return task_store_add(store, &fact);
}

int program_lookup_run(struct program_lookup *lookup, struct instance *instance,
		       const struct program_clock *clock)
{
	int err;

	if (!program_lookup_is_wanted(instance))
		return 0;
	guard(&lookup->lock);
	read_asked(lookup, instance, clock);
	if (!clock->drain_until || !lookup->readings.count)
		return 0;
	err = clock->drain_until(clock->context, array_last(&lookup->readings)->when.until);
	if (instance->scope->reads_others_cmdlines)
		task_store_set_flags(instance->tasks, STORE_HAS_UNFOLLOWED_CMDLINES, 0);
	array_for_each(reading, &lookup->readings)
		if (!err && holds_good(instance->tasks, reading))
			err = add_reading(instance->tasks, reading);
	drop_readings(lookup);
	return err;
}
