// SPDX-License-Identifier: LGPL-2.1-or-later
/* The recorder's writes, against a kernel that puts them off, and a disk that fails. */
#include "record/disk.h"

#include <sys/mman.h>

#include "unit.h"

struct io_uring;

static int refusals_left;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_io_uring_submit(struct io_uring *ring);
int __wrap_io_uring_submit(struct io_uring *ring);

int __wrap_io_uring_submit(struct io_uring *ring)
{
	if (!refusals_left)
		return __real_io_uring_submit(ring);
	refusals_left--;
	return -EAGAIN;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void submitting_is_retried(void **state)
{
	auto_close int fd = memfd_create("segment", MFD_CLOEXEC);
	struct disk disk = { 0 };
	char text[8] = "";

	assert_int_equal(disk_init(&disk, true), 0);
	if (disk.engine != &disk_uring) {
		disk_deinit(&disk);
		skip();
	}
	refusals_left = 3 * DISK_DEPTH;
	buf_add_str(disk_buffer(&disk), "frame");
	assert_int_equal(disk_submit(&disk, fd, 0), 0);
	assert_int_equal(disk_settle(&disk, true), 0);
	assert_int_equal(refusals_left, 0);
	assert_int_equal(pread(fd, text, sizeof(text), 0), 5);
	assert_string_equal(text, "frame");
	disk_deinit(&disk);
}

/* An engine whose tries end as the test says with finish(). */

static int accept_write(void *context, struct disk_write *write)
{
	return 0;
}

static struct disk_write *finished;
static ssize_t finished_result;

static struct disk_write *give_finished(void *context, bool waits, ssize_t *result)
{
	*result = finished_result;
	return take_ptr(finished);
}

static void stop_nothing(void *context)
{
}

static const struct disk_engine scripted = { "scripted", NULL, accept_write, give_finished,
					     stop_nothing };

static void submit_hundreds(struct disk *disk, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		buf_fill(disk_buffer(disk), 'x', 100);
		assert_int_equal(disk_submit(disk, -1, 100 * i), 0);
	}
}

static int finish(struct disk *disk, size_t index, ssize_t result)
{
	finished = &disk->writes[index];
	finished_result = result;
	return disk_settle(disk, false);
}

static void a_write_that_was_put_off_is_retried(void **state)
{
	struct disk disk = { .engine = &scripted };

	submit_hundreds(&disk, 1);
	assert_int_equal(finish(&disk, 0, -EAGAIN), 0);
	assert_int_equal(disk_written_size(&disk, 100), 0);
	assert_int_equal(finish(&disk, 0, 100), 0);
	assert_int_equal(disk_written_size(&disk, 100), 100);
	disk_deinit(&disk);
}

static void nothing_after_a_hole_counts_as_written(void **state)
{
	struct disk disk = { .engine = &scripted };

	submit_hundreds(&disk, 4);
	assert_int_equal(finish(&disk, 3, 100), 0);
	assert_int_equal(finish(&disk, 0, 100), 0);
	assert_int_equal(disk_written_size(&disk, 400), 100);
	assert_int_equal(finish(&disk, 2, -ENOSPC), -ENOSPC);
	assert_int_equal(finish(&disk, 1, 30), -ENOSPC);
	assert_int_equal(finish(&disk, 1, -ENOSPC), -ENOSPC);
	assert_int_equal(disk_written_size(&disk, 400), 130);
	disk_deinit(&disk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(submitting_is_retried),
		cmocka_unit_test(a_write_that_was_put_off_is_retried),
		cmocka_unit_test(nothing_after_a_hole_counts_as_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
