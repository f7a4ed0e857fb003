// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sim_world.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "failing_allocators.h"
#include "source/live/instance.h"
#include "source/live/live.h"
#include "support.h"

bool world_is_verbose;

static char top[PATH_MAX];
static int top_dir;
static struct error_log *errors;
static struct source *sources[2]; /* of a 32-bit kernel, and a 64-bit one */
static struct world *current;
static _Atomic uint64_t monotonic;
static _Thread_local int allocations_left = -1;

static bool should_fail(void)
{
	return allocations_left >= 0 && !allocations_left--;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __wrap_clock_gettime(clockid_t clock, struct timespec *ret);
int __wrap_clock_gettime(clockid_t clock, struct timespec *ret)
{
	uint64_t now = atomic_fetch_add(&monotonic, USEC);

	*ret = (struct timespec){ (time_t)(now / SEC), (long)(now % SEC) };
	return 0;
}

/* No format changes here, and reading them again at each open would take most of the time. */
void __wrap_formats_expire(struct formats *formats);
void __wrap_formats_expire(struct formats *formats)
{
}
/* NOLINTEND(bugprone-reserved-identifier) */

void world_say(const char *format, ...)
{
	va_list arguments;

	if (!world_is_verbose)
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
}

static void say_ring(const struct world *world, const struct sim_ring *sim, const char *who)
{
	world_say("%s: cpu%d has stored %u; entries %" PRIu64 ", read %" PRIu64 ", overrun %" PRIu64
		  ", dropped %" PRIu64,
		  who, sim != world->rings[0], sim->total_stored, sim->entries, sim->read,
		  sim->overrun, sim->dropped);
}

void world_wait(void)
{
	monotonic += TICK + USEC;
}

void world_fail_allocation(int count)
{
	allocations_left = count;
}

uint32_t world_random(struct world *world, uint32_t limit)
{
	return next_random(&world->random) % limit;
}

/* A stand-in for tracefs. */

static struct subbuf_layout layout_for(bool is_wide)
{
	uint8_t word = is_wide ? 8 : 4;

	return (struct subbuf_layout){ { HOST_BIG_ENDIAN, word }, SIM_SUBBUF_SIZE, word, 8 + word };
}

static void make_file(const char *directory, const char *name, const char *text)
{
	char path[PATH_MAX];
	auto_close int fd = -1;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdirat(top_dir, path, 0700);
	}
	fd = openat(top_dir, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	require(fd >= 0 && !file_write_fd(fd, text, strlen(text)));
}

static const char *instance_path(bool is_wide, const char *name)
{
	static char path[64];

	snprintf(path, sizeof(path), "%d%s%s", is_wide, *name ? "/instances/" : "", name);
	return path;
}

static void make_instance(bool is_wide, const char *name)
{
	struct subbuf_layout layout = layout_for(is_wide);
	const char *path = instance_path(is_wide, name);
	auto_buf struct buf header_page = { 0 };

	subbuf_layout_print(&layout, &header_page);
	make_file(path, "events/header_page", buf_string(&header_page));
	make_file(path, "trace_clock", name);
	make_file(path, *name ? "per_cpu/cpu0/stats" : "per_cpu/none", "");
	make_file(path, *name ? "per_cpu/cpu1/stats" : "events/ftrace/step/format",
		  "name: step\nID: 7\nformat:\n" COMMON_FIELDS "\nprint fmt: \"\"\n");
}

static struct ring *create_ring(uint32_t cpu)
{
	current->rings[cpu] =
		sim_ring_create(&current->kernel, current->subbuf_count, current->first_count);
	return &current->rings[cpu]->ring;
}

int worlds_set_up(void **state)
{
	snprintf(top, sizeof(top), "%s/tracefs-view-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(top) && (top_dir = open(top, O_PATH | O_CLOEXEC)) >= 0);
	require(errors = error_log_create());
	for (int is_wide = 0; is_wide < 2; is_wide++) {
		auto_free char *path = NULL;

		make_instance(is_wide, "");
		make_instance(is_wide, "local");
		make_instance(is_wide, "uptime");
		require(asprintf(&path, "%s/%d", top, is_wide) > 0);
		require(!live_open(path, &(struct live_options){ .create_ring = create_ring },
				   errors, &sources[is_wide], NULL));
	}
	return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
	return remove(path);
}

int worlds_tear_down(void **state)
{
	source_destroy(sources[0]);
	source_destroy(sources[1]);
	error_log_destroy(errors);
	close(top_dir);
	return nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int world_make_directory(void)
{
	auto_free char *path = NULL;

	require(asprintf(&path, "%s/XXXXXX", top) > 0 && mkdtemp(path));
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The neighbours. */

static void write_some(struct world *world, struct sim_ring *sim)
{
	uint32_t ring_full = world->subbuf_count * 14;
	uint32_t most[] = { 1, 4, 16, 48, ring_full, 3 * ring_full };

	for (uint32_t left = 1 + world_random(world, most[world_random(world, ARRAY_SIZE(most))]);
	     left--;) {
		if (world->kernel.is_coarse && !world_random(world, 60))
			world->kernel.now++;
		if (world->has_nested_drops && !world_random(world, 40))
			sim_drop(sim);
		sim_write(sim, world->has_mixed_sizes ? 4 * world_random(world, 8) : 0,
			  left || world_random(world, 4));
	}
	say_ring(world, sim, "writer");
}

/* We do not promise to see a peek, within a drain, by a consumer that has taken nothing. */
static void read_pipe(struct world *world, struct sim_ring *sim, uint32_t limit)
{
	const struct cpu_buffer *cpu =
		&live_instance_of(world->instance)->cpus[sim != world->rings[0]];

	sim_read_pipe(sim, world_random(world, limit) +
				   (world->is_interrupting && !cpu->ledger.has_rival));
}

static void consume_some(struct world *world, struct sim_ring *sim)
{
	for (uint32_t turns = 1 + world_random(world, 3); turns--;) {
		if (world->rival == RIVAL_PIPE)
			read_pipe(world, sim, 20);
		else if (world->rival == RIVAL_MAP)
			sim_get_reader(sim);
		else
			sim_read_raw(sim);
	}
	say_ring(world, sim, "rival");
}

/* The kernel records nothing until the clearing is nearly done. */
static void finish_clearing(struct world *world)
{
	for (int cpu = 0; cpu < SIM_CPUS; cpu++)
		world->rings[cpu]->clears += world->owes_notice;
	world->owes_notice = false;
}

/* Only what has been read shows one that is not notified, and only if nobody else reads. */
static void clear(struct world *world, struct sim_ring *sim)
{
	if (world->are_clears_silent && !sim->was_seen_read)
		return;
	world_say("clear");
	for (int cpu = 0; cpu < SIM_CPUS; cpu++)
		if (!world->are_clears_silent || world->rings[cpu] == sim)
			sim_reset(world->rings[cpu]);
	world->clear_count++;
	world->owes_notice = !world->are_clears_silent;
}

void world_act(struct world *world)
{
	struct sim_ring *sim = world->rings[!world_random(world, 4)];
	uint32_t choice = world_random(world, 16);

	finish_clearing(world);
	if (!choice && world->has_clears)
		clear(world, sim);
	else if (choice < 6 && world->rival && !world->rival_lurks)
		consume_some(world, sim);
	else
		write_some(world, sim);
}

/* What does the most harm in the middle of a drain, and would seldom come together by chance. */
static void ambush(struct world *world)
{
	struct sim_ring *sim = world->rings[0];
	bool clears = world->has_clears && world_random(world, 2);

	finish_clearing(world);
	if (clears)
		clear(world, sim);
	else if (world->rival == RIVAL_PIPE)
		read_pipe(world, sim, 4);
	else if (world->rival)
		consume_some(world, sim);
	finish_clearing(world);
	for (uint32_t left = clears ? 30 : 16 * world->subbuf_count; left--;)
		sim_write(sim, 0, true);
	say_ring(world, sim, "writer");
	if (clears && world->rival)
		consume_some(world, sim);
}

static void interrupt(struct sim_kernel *kernel, bool only_writer)
{
	struct world *world = container_of(kernel, struct world, kernel);
	/* That is when the mapping can mislead most, and when no sample can be taken. */
	bool is_delicate = kernel->has_just_swapped || kernel->is_between_vectors;

	if (!world->interruptions ||
	    world_random(world, is_delicate ? 4 : world->interruption_odds))
		return;
	world->interruptions--;
	world_say("meanwhile:");
	world->is_interrupting = true;
	if (only_writer) {
		finish_clearing(world);
		write_some(world, world->rings[0]);
	} else if (!world_random(world, is_delicate ? 2 : 4)) {
		ambush(world);
	} else {
		do
			world_act(world);
		while (world_random(world, 2));
	}
	world->is_interrupting = false;
}

void world_stir(struct world *world)
{
	world->interruptions = world_random(world, 5);
	world->interruption_odds = 2 << world_random(world, 6);
}

void world_calm(struct world *world)
{
	world->interruptions = 0;
	finish_clearing(world);
	for (int cpu = 0; cpu < SIM_CPUS; cpu++)
		sim_commit(world->rings[cpu]);
}

bool world_has_given_up(struct world *world, uint32_t cpu)
{
	return ledger_is_shared(&live_instance_of(world->instance)->cpus[cpu].ledger);
}

struct logged world_drain(struct world *world, uint32_t number)
{
	struct cpu_buffer *cpu = &live_instance_of(world->instance)->cpus[number];
	struct log *log = &cpu->log;
	uint64_t start = log->end;
	struct logged logged = { !cpu->unlogged, 0, UINT32_MAX };
	struct drained drained;

	world_say("drain cpu%u", number);
	guard_cpu(cpu);
	logged.is_known &= cpu->ring_users && log_make_room(log, UINT64_MAX) &&
			   !cpu_drain(cpu, NULL, &drained) && log->first <= start;
	for (uint64_t at = start; logged.is_known && at < log->end; at++) {
		const struct block *block = log->blocks[at % log->capacity];

		logged.events += block->entry_count - block->gap_count;
		for (uint32_t i = 0; i < block->slice_count; i++) {
			struct sim_event event;

			memcpy(&event,
			       block->data + block->entries[block->slices[i].first_entry].offset,
			       sizeof(event));
			logged.first_index = MIN(logged.first_index, event.index);
		}
	}
	return logged;
}

bool world_take_turn(struct world *world, uint32_t cpu)
{
	struct drain_pass pass = { 0 };

	cpu_take_turn(&live_instance_of(world->instance)->cpus[cpu], true, &pass);
	return !pass.was_turned_away;
}

static void choose_kernel(struct world *world, bool is_wide)
{
	struct sim_kernel *kernel = &world->kernel;
	uint32_t age = world_random(world, 9);

	*kernel = (struct sim_kernel){ layout_for(is_wide), .now = SEC, .interrupt = interrupt };
	kernel->can_map = age >= 2;
	kernel->tells_loss_in_meta = age == 2 || age == 8;
	kernel->keeps_consumed = age >= 4 && age < 7;
	kernel->zeroes_time = age == 7;
	kernel->miscounts_bytes = age < 3;
	kernel->overwrites = world_random(world, 6);
	kernel->is_coarse = !world_random(world, 4);
}

void world_init(struct world *world, uint64_t seed)
{
	static const uint64_t keeps[] = { 0, 0, 2 * KIB, 70 * KIB };
	bool is_wide = seed % 4;
	struct store *store = &sources[is_wide]->store;

	*world = (struct world){ .seed = seed, .random = seed, .source = sources[is_wide] };
	choose_kernel(world, is_wide);
	world->subbuf_count = 3 + world_random(world, world_random(world, 4) ? 5 : 24);
	world->first_count = is_wide ? 0 : (UINT64_C(1) << (31 + world_random(world, 2))) - 100;
	world->has_clears = !world_random(world, 3);
	world->has_nested_drops = !world_random(world, 6);
	world->has_mixed_sizes = world_random(world, 2);
	world->rival = world_random(world, 2) ? RIVAL_NONE : 1 + world_random(world, 4) % 3;
	/* Only a first mapping orders sub-buffers of the same time. */
	if (world->rival == RIVAL_MAP && (!world->kernel.can_map || world->kernel.is_coarse))
		world->rival = RIVAL_PIPE;

	world->rival_lurks = world_random(world, 2);
	world->are_clears_silent = is_wide && !world->rival && !world_random(world, 3);

	current = world;
	store->keep = keeps[world_random(world, ARRAY_SIZE(keeps))];
	store->frozen_max = MIB;
	world_say("maps %d, keeps consumed %d, overwrites %d, coarse %d, rival %d, %u sub-buffers",
		  world->kernel.can_map, world->kernel.keeps_consumed, world->kernel.overwrites,
		  world->kernel.is_coarse, world->rival, world->subbuf_count);
	require(!source_find_instance(world->source, world->kernel.is_coarse ? "uptime" : "local",
				      &world->instance));
	for (int cpu = 0; cpu < SIM_CPUS && world->rival == RIVAL_MAP; cpu++)
		sim_map(world->rings[cpu]);
}

void world_init_plain(struct world *world, bool can_map)
{
	*world = (struct world){ .source = sources[1], .subbuf_count = SIM_MAX_SUBBUFS };
	world->kernel = (struct sim_kernel){ layout_for(true), can_map, .overwrites = true,
					     .now = SEC, .interrupt = interrupt };
	current = world;
	store_set_limits(&world->source->store, 0, 0);
	require(!source_find_instance(world->source, "local", &world->instance));
}

/* Once it has been missed, the next world gets an instance of its own. */
void world_deinit(struct world *world)
{
	const char *path = instance_path(world->source == sources[1], world->instance->name);

	instance_unref(world->instance);
	require(!renameat(top_dir, path, top_dir, "away"));
	live_forget_removed_instances(world->source);
	require(!renameat(top_dir, "away", top_dir, path));
}
