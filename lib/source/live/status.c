// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/status.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "source/event_pattern.h"
#include "source/kernel/events_dir.h"
#include "source/live/kernel_ring.h"
#include "source/live/tracefs.h"

#define SETTING_MAX_SIZE (16 * MIB)
#define LAST_BOOT_HINT \
	"this is the previous boot's trace, which enabling an event or a tracer can erase"
#define TRACING_ITSELF_HINT \
	"the daemon is tracing itself: list its threads in set_event_notrace_pid"

/* Gives "" if it cannot be read. */
static const char *read_setting(int dir, const char *name, struct buf *text)
{
	buf_clear(text);
	return file_read(dir, name, SETTING_MAX_SIZE, text) ? "" : text->data;
}

/* The losses that have been logged, and those that the ring has yet to tell of. */
static int add_losses(struct cpu_buffer *cpu, struct loss_totals *totals, enum ring_access *access,
		      struct error *error)
{
	const struct ring_stats *seen = &cpu->ledger.seen;
	struct gap gaps[LEDGER_MAX_GAPS];
	int err;

	guard_cpu(cpu);
	err = cpu_observe(cpu, NULL);
	if (err)
		return fail_errno(error, err, "cannot read the ring of cpu%u", cpu->number);
	cpu_count_misses(cpu);
	*access = MAX(*access, cpu->access);
	log_add_losses(&cpu->log, totals);
	for (size_t count = ledger_unlogged(&cpu->ledger, gaps); count--;)
		loss_totals_add(totals, gaps[count],
				gaps[count].cause == LOSS_OVERRUN ? seen->oldest_time : seen->now);
	return 0;
}

/*
 * The latency tracers keep their result in the snapshot buffer, and use the ring as scratch space.
 */
static bool is_latency_tracer(const char *tracer)
{
	return skip_prefix(tracer, "wakeup") || !strcmp(tracer, "irqsoff") ||
	       !strcmp(tracer, "preemptoff") || !strcmp(tracer, "preemptirqsoff");
}

/*
 * This mmap() always fails: with EPERM, since no ring can be mapped privately, unless its memory
 * cannot be mapped at all.
 */
static bool has_mappable_memory(int dir, uint32_t cpu)
{
	auto_close int fd = -1;
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%u/trace_pipe_raw", cpu);
	fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED && errno == EPERM;
}

static bool may_be_mapped(const struct live_instance *instance, const char *tracer)
{
	return instance->group.may_map && !is_latency_tracer(tracer) && instance->cpu_count &&
	       (is_persistent(instance->dir) ? has_mappable_memory : kernel_ring_is_mappable)(
		       instance->dir, instance->cpus->number);
}

/* Whether @test holds for any pid in @list. */
static bool any_pid(const char *list, bool (*test)(pid_t pid))
{
	uint64_t pid;

	for (; parse_digits(&list, 10, &pid); list += strspn(list, "\n"))
		if (test((pid_t)pid))
			return true;
	return false;
}

static bool exists(pid_t pid)
{
	return !pid || process_is_alive(pid);
}

static bool is_ours(pid_t pid)
{
	return pid && !tgkill(getpid(), pid, 0);
}

static const char *find_hint(int dir, const char *tracer, const struct instance_status *status,
			     bool is_sampling)
{
	auto_buf struct buf text = { 0 };
	const char *pids;

	if (is_latency_tracer(tracer))
		return "a latency tracer is on, and its result is in the kernel's own trace file: "
		       "the events here are only its scratch space";
	if (!status->is_tracing)
		return "tracing is off: write 1 to tracing_on";
	if (!status->enabled_events && !is_sampling && !strcmp(tracer, "nop"))
		return "no event is enabled, so only markers can arrive: write one to set_event, or "
		       "mount with enable=";
	if (!in_root_pid_namespace())
		return NULL;
	pids = read_setting(dir, "set_event_pid", &text);
	if (*pids && !any_pid(pids, exists))
		return "set_event_pid matches no task";
	if (*pids)
		return any_pid(pids, is_ours) ? TRACING_ITSELF_HINT : NULL;
	if (any_pid(read_setting(dir, "set_event_notrace_pid", &text), is_ours))
		return NULL;
	/* A list whose last task event-fork has removed lets nothing through, but reads as none. */
	if (*read_setting(dir, "options/event-fork", &text) == '1')
		return "set_event_pid is empty: if its tasks have exited, it matches no task. If it "
		       "had none, " TRACING_ITSELF_HINT;
	return TRACING_ITSELF_HINT;
}

static const char *last_boot_hint(const struct live_instance *instance, enum ring_access access)
{
	if (access == ACCESS_MMAP || !instance->group.may_map)
		return LAST_BOOT_HINT;
	return LAST_BOOT_HINT ". To let files that end consume it, mount with nommap";
}

/* What serves only to read system calls' memory is not counted. */
static size_t count_enabled(int dir, const char *set_event)
{
	bool has_readings = strstr(set_event, "_" POINTEE_SYSTEM ":");
	auto_free char *lines = strdup(set_event);
	size_t count = 0;

	for (char *rest = lines; rest;) {
		char *name = strsep(&rest, "\n"), *system = strsep(&name, ":");

		count += name && !is_pointee_group(system) && !is_own_synthetic(system, name) &&
			 !(has_readings && events_dir_only_fires(dir, system, name));
	}
	return count;
}

int live_status(struct instance *base, const struct cpu_set *cpus, struct instance_status *ret,
		struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct instance_settings settings = settings_read(&instance->group.tracker);
	struct samples *samples = instance->samples;
	enum ring_access access = ACCESS_UNTRIED;
	struct store_usage usage;
	auto_buf struct buf text = { 0 };
	struct subbuf_layout layout;
	const char *hint;
	bool is_sampling;
	int err = live_instance_read_layout(instance, &layout, error);

	ret->clock = settings.clock;
	misses_expire(&instance->group.misses);
	for (size_t i = 0; i < instance->cpu_count && !err; i++)
		if (cpu_set_has(cpus, instance->cpus[i].number))
			err = add_losses(&instance->cpus[i], &ret->losses, &access, error);
	if (samples) {
		samples_drain(samples);
		sample_streams_add_losses(samples_streams(samples), cpus, &ret->losses);
	}
	if (access == ACCESS_UNTRIED && may_be_mapped(instance, settings.tracer))
		access = ACCESS_MMAP;
	ret->access = access == ACCESS_MMAP ? "mmap" : "read";
	ret->is_tracing = *read_setting(instance->dir, "tracing_on", &text) == '1';
	ret->enabled_events =
		count_enabled(instance->dir, read_setting(instance->dir, "set_event", &text));
	ret->enabled_events -=
		MIN(ret->enabled_events, (size_t)__builtin_popcount(instance_unseen_events(base)));

	usage = store_usage(&instance->base.source->store);
	buf_printf(&ret->details,
		   "keep: %" PRIu64 "\nkept: %" PRIu64 "\nfrozen_max: %" PRIu64 "\nfrozen: %" PRIu64
		   "\n",
		   usage.keep, usage.kept, usage.frozen_max, usage.captured);
	is_sampling = samples && samples_print_status(samples, &ret->details);
	hint = is_of_last_boot(&instance->group.tracker, settings.clock_epoch) ?
		       last_boot_hint(instance, access) :
		       find_hint(instance->dir, settings.tracer, ret, is_sampling);
	if (hint)
		buf_printf(&ret->details, "hint: %s\n", hint);
	return err;
}
