// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the status file says of a live instance. It consumes nothing. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "source/live/internal.h"
#include "source/live/tracefs.h"

#define SETTING_MAX_SIZE (16 * MIB)

/* Gives "" if it cannot be read. */
static const char *read_setting(int dir, const char *name, struct buf *text)
{
	buf_clear(text);
	return file_read(dir, name, SETTING_MAX_SIZE, text) ? "" : text->data;
}

/* The losses that have been logged, and those that the ring has yet to tell of. */
static int add_losses(struct cpu_buffer *cpu, const struct subbuf_layout *layout,
		      struct instance_status *status, struct error *error)
{
	struct loss_totals *totals = &status->losses;
	struct ring_stats stats;
	uint64_t lost;
	int err;

	guard(&cpu->lock);
	err = cpu_attach(cpu, layout, false, error);
	if (err)
		return err;
	if (cpu->ring.meta)
		status->access = "mmap";
	log_add_losses(&cpu->log, totals);
	ring_read_stats(cpu->ring.stats_fd, &stats);
	lost = stats.overrun > cpu->ledger.overrun ? stats.overrun - cpu->ledger.overrun : 0;
	if (lost)
		loss_totals_add(totals, (struct gap){ lost, LOSS_OVERRUN }, stats.oldest_time);
	if (stats.dropped > cpu->ledger.dropped)
		loss_totals_add(totals,
				(struct gap){ stats.dropped - cpu->ledger.dropped, LOSS_DROPPED },
				stats.now);
	if (stats.read > cpu->ledger.read)
		loss_totals_add(totals,
				(struct gap){ stats.read - cpu->ledger.read, LOSS_OTHER_CONSUMER },
				stats.now);
	cpu_detach(cpu);
	return 0;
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

static const char *find_hint(int dir, const struct instance_status *status)
{
	auto_buf struct buf text = { 0 };
	const char *pids;

	if (!status->is_tracing)
		return "tracing is off: write 1 to tracing_on";
	if (!status->enabled_events && !strcmp(read_setting(dir, "current_tracer", &text), "nop\n"))
		return "no event is enabled, so only markers can arrive: write one to set_event, or "
		       "mount with enable=";
	if (!in_root_pid_namespace())
		return NULL;
	pids = read_setting(dir, "set_event_pid", &text);
	if (*pids && !any_pid(pids, exists))
		return "set_event_pid matches no task";
	if (*pids ? any_pid(pids, is_ours) :
		    !any_pid(read_setting(dir, "set_event_notrace_pid", &text), is_ours))
		return "the daemon is tracing itself: list its threads in set_event_notrace_pid";
	return NULL;
}

int live_status(struct instance *base, const struct cpu_set *cpus, struct instance_status *ret,
		struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct store_usage usage;
	auto_buf struct buf text = { 0 };
	struct subbuf_layout layout;
	const char *hint;
	int err = instance_read_layout(instance, &layout, error);

	ret->access = "read";
	ret->clock = instance_read_clock(instance, 0).clock;
	for (size_t i = 0; i < instance->cpu_count && !err; i++)
		if (cpu_set_has(cpus, instance->cpus[i].number))
			err = add_losses(&instance->cpus[i], &layout, ret, error);
	ret->is_tracing = *read_setting(instance->dir, "tracing_on", &text) == '1';
	for (const char *c = read_setting(instance->dir, "set_event", &text); *c; c++)
		ret->enabled_events += *c == '\n';

	usage = store_usage(&live_of(instance)->store);
	buf_printf(&ret->details,
		   "keep: %" PRIu64 "\nkept: %" PRIu64 "\nfrozen_max: %" PRIu64 "\nfrozen: %" PRIu64
		   "\n",
		   usage.keep, usage.kept, usage.frozen_max, usage.frozen);
	hint = find_hint(instance->dir, ret);
	if (hint)
		buf_printf(&ret->details, "hint: %s\n", hint);
	return err;
}
