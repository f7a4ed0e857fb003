// SPDX-License-Identifier: LGPL-2.1-or-later
/* A live source in states that a kernel cannot readily be put in. Its tracefs is plain files. */
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/file.h"
#include "source/live/live.h"
#include "unit.h"

#define LATENCY_HINT "hint: a latency tracer is on"
#define LAST_BOOT_HINT "hint: this is the previous boot's trace"
#define UNMOVED "text delta:\t0\ndata delta:\t0\n"

struct fake {
	char path[32];
	int dir;
	struct error_log *log;
	struct source *source;
	struct buf text;
};

static void put(struct fake *fake, const char *name, const char *text)
{
	auto_close int fd = openat(fake->dir, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	require(!file_write_fd(fd, text, strlen(text)));
}

static int create_fake(void **state)
{
	static const char *const dirs[] = { "events", "instances", "per_cpu", "per_cpu/cpu0" };
	struct fake *fake = calloc(1, sizeof(*fake));

	require(fake);
	*state = fake;
	strcpy(fake->path, "/tmp/tfv-status-XXXXXX");
	require(mkdtemp(fake->path));
	fake->dir = open(fake->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++)
		require(!mkdirat(fake->dir, dirs[i], 0700));
	put(fake, "events/header_page",
	    FIELD("u64 timestamp", 0, 8, 0) FIELD("local_t commit", 8, 8, 1)
		    FIELD("char data", 16, 4080, 0));
	put(fake, "per_cpu/cpu0/stats", "entries: 5\n");
	put(fake, "per_cpu/cpu0/trace_pipe_raw", "");
	put(fake, "tracing_on", "1\n");
	put(fake, "set_event", "");
	put(fake, "current_tracer", "nop\n");
	require(fake->log = error_log_create());
	return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	return remove(path);
}

static int destroy_fake(void **state)
{
	auto_free struct fake *fake = *state;

	source_destroy(fake->source);
	error_log_destroy(fake->log);
	buf_deinit(&fake->text);
	close(fake->dir);
	return nftw(fake->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static bool says(struct fake *fake, const char *part)
{
	if (!fake->source)
		require(!live_open(fake->path, &(struct live_options){ 0 }, fake->log,
				   &fake->source, NULL));
	require(!read_tree_file(fake->source, "status", &fake->text));
	return strstr(buf_string(&fake->text), part);
}

static void a_latency_tracer_has_a_hint_and_no_mapping(void **state)
{
	static const char *const tracers[] = { "wakeup\n",  "wakeup_rt\n",  "wakeup_dl\n",
					       "irqsoff\n", "preemptoff\n", "preemptirqsoff\n" };
	struct fake *fake = *state;

	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++) {
		put(fake, "current_tracer", tracers[i]);
		assert_true(says(fake, LATENCY_HINT));
		assert_true(says(fake, "access: read"));
	}
	put(fake, "current_tracer", "function\n");
	assert_false(says(fake, LATENCY_HINT));
	assert_true(says(fake, "access: mmap"));
}

static void unmoved_and_idle_is_the_previous_boot_until_it_is_used(void **state)
{
	struct fake *fake = *state;

	put(fake, "last_boot_info", UNMOVED);
	assert_true(says(fake, LAST_BOOT_HINT));
	put(fake, "set_event", "sched:sched_switch\n");
	assert_false(says(fake, LAST_BOOT_HINT));
	put(fake, "set_event", "");
	assert_false(says(fake, LAST_BOOT_HINT));
}

static void unmoved_with_a_tracer_is_this_boot(void **state)
{
	struct fake *fake = *state;

	put(fake, "last_boot_info", UNMOVED);
	put(fake, "current_tracer", "function\n");
	assert_false(says(fake, LAST_BOOT_HINT));
}

static void the_previous_boot_outlasts_reading_but_not_clearing(void **state)
{
	struct fake *fake = *state;

	put(fake, "last_boot_info", "ffffffff81000000\t[kernel]\n");
	assert_true(says(fake, LAST_BOOT_HINT));
	put(fake, "per_cpu/cpu0/stats", "entries: 0\nread events: 5\n");
	assert_true(says(fake, LAST_BOOT_HINT));
	put(fake, "per_cpu/cpu0/stats", "entries: 0\nread events: 0\n");
	assert_false(says(fake, LAST_BOOT_HINT));
}

static void files_that_end_refuse_to_consume_the_previous_boot(void **state)
{
	static const char *const files[] = { "history", "cpu0/backward", "trace.dat" };
	struct stream_request stream = { .follows = true, .looks_back = true };
	struct fake *fake = *state;
	struct stream_set set;

	/* A directory can be opened, but neither mapped nor read. */
	require(!unlinkat(fake->dir, "per_cpu/cpu0/trace_pipe_raw", 0));
	require(!mkdirat(fake->dir, "per_cpu/cpu0/trace_pipe_raw", 0700));
	put(fake, "last_boot_info", "ffffffff81000000\t[kernel]\n");
	assert_true(says(fake, "access: read"));
	assert_true(says(fake, "mount with nommap"));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(read_tree_file(fake->source, files[i], &fake->text), -EPERM);
	stream.cpus = fake->source->root->cpus;
	assert_int_equal(instance_open_streams(fake->source->root, &stream, &set, NULL), -EPERM);

	put(fake, "last_boot_info", "# Current\n");
	assert_int_equal(read_tree_file(fake->source, "history", &fake->text), -EISDIR);
}

#define with_fake(test) cmocka_unit_test_setup_teardown(test, create_fake, destroy_fake)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_fake(a_latency_tracer_has_a_hint_and_no_mapping),
		with_fake(unmoved_and_idle_is_the_previous_boot_until_it_is_used),
		with_fake(files_that_end_refuse_to_consume_the_previous_boot),
		with_fake(unmoved_with_a_tracer_is_this_boot),
		with_fake(the_previous_boot_outlasts_reading_but_not_clearing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
