// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/control.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "base/thread.h"
#include "control/apply.h"
#include "control/cover.h"
#include "control/guard.h"
#include "control/leftovers.h"
#include "control/ringless.h"
#include "control/sampling.h"
#include "control/tasks.h"
#include "control/user_stacks.h"
#include "control/workers.h"
#include "source/live/live.h"
#include "source/live/samples.h"
#include "source/live/tracefs.h"

/* All rings together may have this share of the machine's memory. */
#define MEMORY_SHARE 4

/* Unless buffer= says otherwise. */
#define USUAL_RING_SIZE (8 * MIB)
#define USUAL_TOTAL_SIZE (128 * MIB)
#define LEAST_RING_SIZE (256 * KIB)

#define FOLLOW_INTERVAL (10 * MSEC)
#define MISSES_INTERVAL (100 * MSEC)
#define RETRY_INTERVAL SEC

enum start_state {
	START_QUEUED,
	START_READY,
	START_LINGERING, /* its users have gone, but somebody else has its instance open */
};

struct start {
	struct waitable waitable;
	struct control *control;
	TAILQ_ENTRY(start) link;
	uint64_t ring_bytes;

	/* Only the control thread uses these, until the state is START_READY. */
	struct setup setup;
	struct trace trace;
	int err;
	struct error error;

	/* Under the control's lock. */
	enum start_state state;
	bool has_owner;
	bool has_instance;
	struct instance *instance; /* a reference, until the owner takes it */
	uint64_t retry_at;
	void (*wake)(void *context);
	void *wake_context;
};

struct control {
	struct instance template;
	struct error_log *log;

	/* It is held across any call of libtracefs, and guards these. */
	pthread_mutex_t kernel_lock;
	unsigned int last_number;
	struct trace root;
	struct setup root_setup;
	bool was_sampled; /* the mount's own instance, when it began */
	struct proc_reader *proc_reader;

	pthread_mutex_t lock;
	pthread_cond_t wakeup;
	struct guard guard;
	pthread_t thread;
	atomic_bool has_thread;
	bool should_stop;
	bool has_news;
	TAILQ_HEAD(, start) starts; /* only the thread removes one */
	uint64_t root_ring_bytes;
};

int control_create(const char *tracefs, struct error_log *log, struct control **ret,
		   struct error *error)
{
	auto_free char *path = tracefs ? realpath(tracefs, NULL) : NULL;
	struct control *control;

	if (tracefs && (!path || tracefs_set_tracing_dir(path)))
		return fail_errno(error, last_errno(), "cannot use %s", tracefs);
	control = calloc(1, sizeof(*control));
	if (!control)
		return fail_no_memory(error);
	control->log = control->root.log = log;
	control->root.proc_reader = &control->proc_reader;
	pthread_mutex_init(&control->kernel_lock, NULL);
	pthread_mutex_init(&control->lock, NULL);
	pthread_cond_init(&control->wakeup, NULL);
	TAILQ_INIT(&control->starts);
	*ret = control;
	return 0;
}

/* The lock is held. */
static void tell_thread(struct control *control)
{
	control->has_news = true;
	pthread_cond_signal(&control->wakeup);
}

/* The thread. */

static void release(void *context)
{
	struct start *start = context;

	guard(&start->control->lock);
	start->has_instance = false;
	tell_thread(start->control);
}

static bool has_raw_calls(const struct setup *setup)
{
	array_for_each(event, &setup->events)
		if (!strcmp(event->system, "raw_syscalls"))
			return true;
	return false;
}

static void choose_lookups(struct control *control, struct scope *scope, const struct setup *setup)
{
	bool has_only_followed = setup->followed.count && !setup->needs_every_task;

	if (!scope->proc_reader)
		scope->proc_reader = &control->proc_reader;
	scope->reads_others_cmdlines = setup->names_cmdline && !has_only_followed;
	scope->reads_cmdlines =
		setup->names_cmdline || (setup->keeps_cmdlines && has_only_followed);
	scope->reads_abis = has_raw_calls(setup);
}

/* If this fails, the tasks are still looked up as their events come. */
static void seed_tasks(struct control *control, struct trace *trace, const struct setup *setup,
		       struct instance *instance)
{
	auto_array struct pid_list threads = { 0 };

	if (!trace->scope.has_task_events)
		return;
	choose_lookups(control, &trace->scope, setup);
	tasks_list_recorded(trace, &threads);
	live_seed_tasks(instance, &threads);
}

static int begin_trace(struct control *control, struct start *start, struct instance *instance)
{
	const struct setup *setup = &start->setup;
	int err;

	trace_prepare_coverage(setup, instance->source);
	if (setup->is_never_begun)
		err = sampling_prepare(setup, instance, &start->error);
	else
		err = trace_begin(&start->trace, setup, instance, &start->error);
	if (err)
		return err;
	seed_tasks(control, &start->trace, setup, instance);
	if (!setup->needs_first_states)
		return 0;
	return trace_learn_coverage(&start->trace, setup, instance, &control->proc_reader,
				    &start->error);
}

static int open_trace(struct control *control, struct start *start, struct instance **ret)
{
	struct started_instance started = { NULL, &start->trace.scope, start->setup.is_read_once,
					    release, start };
	int err = trace_open(&start->trace, &control->guard, NULL, control->last_number + 1,
			     &start->error);

	control->last_number = MAX(control->last_number, start->trace.lease.number);
	if (err)
		return err;
	err = trace_apply(&start->trace, &start->setup, NULL, &start->error);
	if (err)
		return err;
	started.name = start->trace.entry->instance;
	err = live_open_started(control->template.source, &started, ret);
	if (err)
		return fail_errno(&start->error, err, "cannot open instance %s", started.name);
	err = begin_trace(control, start, *ret);
	if (err)
		instance_unref(take_ptr(*ret));
	return err;
}

static bool lacks_tracefs(const struct control *control)
{
	return control->template.source && control->template.source->tracefs_refusal;
}

/* The sampler's side-band does the work of the task events. */
static int open_ringless(struct control *control, struct start *start, struct instance **ret)
{
	struct scope *scope = &start->trace.scope;
	struct ringless_trace trace = { .scope = scope, .release = release, .context = start };

	scope->is_started = true;
	scope->has_task_events = true;
	choose_lookups(control, scope, &start->setup);
	return ringless_begin(control->template.source, &start->setup, trace, ret, &start->error);
}

static int set_up(struct control *control, struct start *start, struct instance **ret)
{
	int err;

	guard(&control->kernel_lock);
	start->trace.log = control->log;
	start->trace.proc_reader = &control->proc_reader;
	if (lacks_tracefs(control))
		return open_ringless(control, start, ret);
	err = open_trace(control, start, ret);
	/* Nothing of a failed trace may be left by the time that the user hears of it. */
	if (err)
		trace_close(&start->trace);
	return err;
}

static void run_start(struct control *control, struct start *start)
{
	struct instance *instance = NULL;

	start->err = set_up(control, start, &instance);
	setup_deinit(&start->setup);
	pthread_mutex_lock(&control->lock);
	start->state = START_READY;
	start->has_instance = instance;
	if (start->has_owner)
		start->instance = take_ptr(instance);
	if (start->wake)
		take_ptr(start->wake)(start->wake_context);
	pthread_mutex_unlock(&control->lock);
	instance_unref(instance);
}

static bool close_trace(struct control *control, struct trace *trace)
{
	guard(&control->kernel_lock);
	return trace_close(trace);
}

static void run_removal(struct control *control, struct start *start)
{
	bool is_gone = close_trace(control, &start->trace);

	guard(&control->lock);
	start->state = START_LINGERING;
	start->retry_at = monotonic_now() + RETRY_INTERVAL;
	if (!is_gone && !control->should_stop)
		return;
	TAILQ_REMOVE(&control->starts, start, link);
	trace_deinit(&start->trace);
	setup_deinit(&start->setup);
	free(start);
}

static bool is_in_use(const struct start *start)
{
	return start->has_owner || start->has_instance;
}

/* Removals come first, so that what they free is there for the next start. */
static struct start *find_work(struct control *control, bool *is_removal)
{
	struct start *start, *queued = NULL;

	guard(&control->lock);
	control->has_news = false;
	TAILQ_FOREACH(start, &control->starts, link) {
		*is_removal = !is_in_use(start) &&
			      (start->retry_at <= monotonic_now() || control->should_stop);
		if (*is_removal)
			return start;
		if (!queued && start->state == START_QUEUED)
			queued = start;
	}
	return queued;
}

/* Returns whether its tasks need more watching. */
static bool watch_tasks(struct trace *trace)
{
	if (!trace->entry || trace->scope.has_ended)
		return false;
	if (trace->adopts_workers)
		workers_adopt(trace);
	if (trace->followed_file)
		tasks_check_end(trace);
	return (trace->followed_file || trace->adopts_workers) && !trace->scope.has_ended;
}

static struct start *next_start(struct control *control, const struct start *start)
{
	guard(&control->lock);
	return start ? TAILQ_NEXT(start, link) : TAILQ_FIRST(&control->starts);
}

/*
 * Counts what the kprobes of the mount's own instance have missed, since no reader may do so for
 * hours. Returns whether it has any kprobes.
 */
static bool watch_misses(struct control *control)
{
	bool has_kprobes = setup_has_kprobes(&control->root_setup);

	if (has_kprobes && control->root.has_begun)
		live_count_misses(control->template.source->root);
	return has_kprobes;
}

/* Returns how soon to look at the traces again, or 0 to wait for tell_thread(). */
static uint64_t watch_traces(struct control *control)
{
	uint64_t interval;

	guard(&control->kernel_lock);
	interval = watch_misses(control) ? MISSES_INTERVAL : 0;
	if (watch_tasks(&control->root))
		interval = FOLLOW_INTERVAL;
	for (struct start *start = NULL; (start = next_start(control, start));) {
		if (start->retry_at)
			interval = interval ?: RETRY_INTERVAL;
		else if (watch_tasks(&start->trace))
			interval = FOLLOW_INTERVAL;
	}
	return interval;
}

/* Returns false when it is time to stop. */
static bool rest(struct control *control, uint64_t interval)
{
	uint64_t until = monotonic_now() + interval;
	struct timespec deadline = { (time_t)(until / SEC), (long)(until % SEC) };

	guard(&control->lock);
	if (control->should_stop)
		return !TAILQ_EMPTY(&control->starts);
	if (!control->has_news && interval)
		pthread_cond_clockwait(&control->wakeup, &control->lock, CLOCK_MONOTONIC,
				       &deadline);
	else if (!control->has_news)
		pthread_cond_wait(&control->wakeup, &control->lock);
	return true;
}

static void *run(void *context)
{
	struct control *control = context;

	for (bool goes_on = true; goes_on;) {
		bool is_removal = false;
		struct start *start = find_work(control, &is_removal);
		uint64_t interval;

		if (start)
			(is_removal ? run_removal : run_start)(control, start);
		interval = watch_traces(control);
		goes_on = start || rest(control, interval);
	}
	return NULL;
}

static int launch_guard(struct control *control, struct error *error)
{
	int err;

	/* The guard must not be the first to look for tracefs, since libtracefs would mount it. */
	if (!tracefs_tracing_dir())
		return fail(error, -ENODEV, "tracefs is not mounted");
	err = control->guard.journal ? 0 : guard_start(&control->guard, error);
	if (!err)
		leftovers_sweep(control->guard.leases);
	return err;
}

static int launch(struct control *control, struct error *error)
{
	int err;

	guard(&control->kernel_lock);
	if (control->has_thread)
		return 0;
	err = lacks_tracefs(control) ? 0 : launch_guard(control, error);
	if (err)
		return err;
	err = control->proc_reader ? 0 : proc_reader_start(&control->proc_reader);
	if (!err)
		err = thread_start("tfv-control", run, control, &control->thread);
	control->has_thread = !err;
	return err ? fail_errno(error, err, "cannot start a thread") : 0;
}

/* To a caller, -EAGAIN would mean that it has only to wait. */
int control_launch(struct control *control, struct error *error)
{
	int err = control->has_thread ? 0 : launch(control, error);

	return err == -EAGAIN ? -ENOMEM : err;
}

static void stop_thread(struct control *control)
{
	pthread_mutex_lock(&control->lock);
	control->should_stop = true;
	tell_thread(control);
	pthread_mutex_unlock(&control->lock);
	pthread_join(control->thread, NULL);
}

void control_destroy(struct control *control)
{
	if (!control)
		return;
	if (control->has_thread)
		stop_thread(control);
	if (control->template.source && !lacks_tracefs(control)) {
		live_stop_sampling(control->template.source->root);
		live_stop_whole_stacks(control->template.source->root);
	}
	proc_reader_stop(control->proc_reader);
	trace_close(&control->root);
	guard_stop(&control->guard);
	if (control->template.source) {
		control->template.source->template = NULL;
		control->template.source->root->scope = NULL;
	}
	trace_deinit(&control->root);
	setup_deinit(&control->root_setup);
	free(control);
}

/* Limits. The lock is held. */

static uint64_t count_cpus(void)
{
	return MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

static uint64_t ring_memory_max(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MEMORY_SHARE;
}

static int check_memory(struct control *control, uint64_t ring_size, uint64_t in_use,
			struct error *error)
{
	uint64_t limit = ring_memory_max();
	struct start *start;

	TAILQ_FOREACH(start, &control->starts, link)
		in_use += is_in_use(start) ? start->ring_bytes : 0;
	if (ring_size <= (limit - MIN(limit, in_use)) / count_cpus())
		return 0;
	return fail(error, -ENOMEM,
		    "rings of %" PRIu64 " KiB for %" PRIu64
		    " CPUs would take all traces past %" PRIu64
		    " MiB, a quarter of the memory: give a smaller buffer=, or close a trace",
		    ring_size / KIB, count_cpus(), limit / MIB);
}

static int check_count(struct control *control, struct error *error)
{
	struct start *start;
	size_t count = 0;

	TAILQ_FOREACH(start, &control->starts, link)
		count += is_in_use(start);
	if (count < MAX_STARTED_TRACES)
		return 0;
	return fail(error, -EBUSY, "%d traces have been started already: close one",
		    MAX_STARTED_TRACES);
}

/* The mount's own instance. */

void control_attach(struct control *control, struct source *source, bool may_start)
{
	control->template =
		(struct instance){ source, "", source->root->cpus, .is_template = true };
	source->template = may_start ? &control->template : NULL;
	source->root->scope = control->root.entry ? &control->root.scope : NULL;
	/* A recorder opens its streams before the trace begins. A failure comes up again then. */
	sampling_prepare(&control->root_setup, source->root, NULL);
	user_stacks_prepare(&control->root_setup, source->root, NULL);
}

static int reserve_root_rings(struct control *control, uint64_t ring_size, struct error *error)
{
	int err;

	guard(&control->lock);
	err = check_memory(control, ring_size, 0, error);
	if (!err)
		control->root_ring_bytes = ring_size * count_cpus();
	tell_thread(control);
	return err;
}

static int apply_to_root(struct control *control, const struct setup *setup,
			 struct instance *reading, struct error *error)
{
	struct trace *root = &control->root;
	int err;

	if (root->entry->ownership == INSTANCE_FOREIGN && setup_has_words(setup))
		return fail(
			error, -EINVAL,
			"instance %s was there before the mount, so only enable= may change it: leave out instance=, or give a new name",
			root->entry->instance);
	err = reserve_root_rings(control, setup->buffer_size ?: root->buffer_size, error);
	if (err)
		return err;
	return trace_apply(root, setup, reading, error);
}

int control_claim_root(struct control *control, const char *name, struct setup *setup,
		       const char **ret, struct error *error)
{
	int err;

	guard(&control->kernel_lock);
	SWAP(control->root_setup, *setup);
	err = trace_open(&control->root, &control->guard, name, 0, error);
	if (err)
		return err;
	err = apply_to_root(control, &control->root_setup, NULL, error);
	if (!err)
		*ret = control->root.entry->instance;
	return err;
}

int control_begin_root(struct control *control, bool is_recorded, struct error *error)
{
	struct source *source = control->template.source;
	struct setup *setup = &control->root_setup;
	int err;

	guard(&control->kernel_lock);
	if (!control->root.entry)
		return 0;
	setup->needs_first_states = is_recorded || setup->followed.count;
	setup->needs_first_stacks = setup->needs_first_states && setup->stacks & STACK_KERNEL;
	trace_prepare_coverage(setup, source);
	err = trace_begin(&control->root, setup, source->root, error);
	if (err)
		return err;
	setup->keeps_cmdlines = is_recorded;
	control->was_sampled = setup->sampling.rate;
	seed_tasks(control, &control->root, setup, source->root);
	return trace_learn_coverage(&control->root, setup, source->root, &control->proc_reader,
				    error);
}

int control_change_root(struct control *control, struct setup *setup, struct error *error)
{
	struct instance *reading = control->template.source->root;
	bool has_other_tasks;
	int err;

	guard(&control->kernel_lock);
	if (!control->root.entry)
		return fail(
			error, -EINVAL,
			"this mount has no instance of its own to change: mount it again with these options, or use start/");
	if (setup->sampling.rate && control->root_setup.records_tasks && !control->was_sampled)
		return fail(
			error, -EINVAL,
			"the recording has no streams for samples: unmount, and mount again with sample=");
	trace_outdate_coverage(&control->root);
	setup->records_tasks = control->root_setup.records_tasks;
	setup->keeps_cmdlines = control->root_setup.keeps_cmdlines;
	has_other_tasks = tasks_differ(&control->root, setup);
	/* No command line may be read while the kernel records other tasks than the followed. */
	if (has_other_tasks)
		control->root.scope.reads_cmdlines = false;
	err = apply_to_root(control, setup, reading, error);
	if (err)
		apply_to_root(control, &control->root_setup, reading, NULL);
	else
		SWAP(control->root_setup, *setup);
	if (has_other_tasks)
		seed_tasks(control, &control->root, &control->root_setup, reading);
	return err;
}

/* Traces under start/. */

static void wait_for_start(struct waitable *waitable, void (*wake)(void *context), void *context)
{
	struct start *start = container_of(waitable, struct start, waitable);

	guard(&start->control->lock);
	start->wake_context = context;
	if (start->state == START_QUEUED)
		start->wake = wake;
	else
		wake(context);
}

static void stop_waiting(struct waitable *waitable)
{
	struct start *start = container_of(waitable, struct start, waitable);

	guard(&start->control->lock);
	start->wake = NULL;
}

static uint64_t usual_ring_size(void)
{
	uint64_t total = MIN(USUAL_TOTAL_SIZE, ring_memory_max() / MAX_STARTED_TRACES);

	return MAX(MIN(USUAL_RING_SIZE, total / count_cpus() / LEAST_RING_SIZE * LEAST_RING_SIZE),
		   LEAST_RING_SIZE);
}

static int enqueue(struct control *control, struct setup *setup, struct start **ret,
		   struct error *error)
{
	struct start *start;
	int err;

	guard(&control->lock);
	err = check_count(control, error);
	if (err)
		return err;
	err = check_memory(control, setup->buffer_size, control->root_ring_bytes, error);
	if (err)
		return err;
	start = malloc(sizeof(*start));
	if (!start)
		return fail_no_memory(error);
	*start = (struct start){ { wait_for_start, stop_waiting },
				 control,
				 .ring_bytes = setup->buffer_size * count_cpus(),
				 .has_owner = true };
	SWAP(start->setup, *setup);
	TAILQ_INSERT_TAIL(&control->starts, start, link);
	tell_thread(control);
	*ret = start;
	return 0;
}

int start_begin(struct instance *template, struct setup *setup, struct start **ret,
		struct error *error)
{
	struct control *control = container_of(template, struct control, template);
	int err;

	setup->buffer_size = setup->buffer_size ?: usual_ring_size();
	err = control_launch(control, error) ?: enqueue(control, setup, ret, error);
	setup_deinit(setup);
	return err;
}

int start_result(struct start *start, struct instance **ret, struct error *error)
{
	guard(&start->control->lock);
	if (start->state == START_QUEUED)
		return -EAGAIN;
	if (start->err)
		return fail(error, start->err == -EAGAIN ? -ENOMEM : start->err, "%s",
			    start->error.message);
	*ret = take_ptr(start->instance);
	return 0;
}

struct waitable *start_waitable(struct start *start)
{
	return &start->waitable;
}

void start_finish(struct start *start)
{
	struct instance *instance;
	struct control *control;

	if (!start)
		return;
	control = start->control;
	pthread_mutex_lock(&control->lock);
	instance = take_ptr(start->instance);
	start->has_owner = false;
	start->wake = NULL;
	tell_thread(control);
	pthread_mutex_unlock(&control->lock);
	instance_unref(instance);
}
