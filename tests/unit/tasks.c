// SPDX-License-Identifier: LGPL-2.1-or-later
/* saved_cmdlines, in which the kernel escapes nothing. */
#include <event-parse.h>

#include "source/kernel/task_table.h"
#include "unit.h"

static const char *name_of(const struct task_table *table, int32_t pid)
{
	const struct task *task = task_table_find(table, pid);

	return task ? task->name : "";
}

static void no_name_replaces_another(void **state)
{
	/* The text, and the names of tasks 7 and 8. */
	static const char *const cases[][3] = {
		{ "7 sh\n8 cat\n", "sh", "cat" },
		{ "7 two\nlines\n8 cat\n", "two\nlines", "cat" },
		{ "8 a-long-victim\n7 x\n8 sshd\n", "x\n8 sshd", "a-long-victim" },
		{ "7 x\n8 sshd\n8 a-long-victim\n", "x\n8 sshd", "a-long-victim" },
		{ "8 a-long-victim\n7 \n8 sshd", "\n8 sshd", "a-long-victim" },
		{ "8 a-long-victim\n7 1234567\n8 sshd!\n", "1234567\n8 sshd!", "a-long-victim" },
		{ "7 a-long-victim\n8 a-long-victim\n9 \n7 a\n8 b\n", "a-long-victim",
		  "a-long-victim" },
		/* Either of these lines for task 8 could be the forgery. */
		{ "7 x\n8 sshd\n9 sh\n8 cat\n", "x", "" },
		/* The kernel may list a task twice. */
		{ "8 cat\n7 a-long-name\n9 sh\n8 cat\n", "a-long-name", "cat" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct task_table table = { 0 };

		assert_int_equal(task_table_parse(&table, cases[i][0]), 0);
		assert_string_equal(name_of(&table, 7), cases[i][1]);
		assert_string_equal(name_of(&table, 8), cases[i][2]);
		task_table_deinit(&table);
	}
}

static struct task blame_furthest_host(void *context, const struct doubtful_line *line)
{
	return line->hosts[line->host_count - 1];
}

static void a_judge_is_offered_every_name_that_a_line_could_be_in(void **state)
{
	struct task_table table = { 0 };

	assert_int_equal(task_table_parse_judged(&table, "6 a-longer-name\n7 x\n8 a\n9 b\n",
						 blame_furthest_host, NULL),
			 0);
	assert_string_equal(name_of(&table, 6), "a-longer-name");
	assert_string_equal(name_of(&table, 7), "x\n8 a\n9 b");
	assert_int_equal(table.count, 2);
	task_table_deinit(&table);
}

static void no_exported_name_costs_other_tools_another(void **state)
{
	static const struct task tasks[] = { { 5, .name = " " },
					     { 6, .name = "\n\t" },
					     { 7, .name = "x\n8 sshd" },
					     { 8, .name = "victim" } };
	struct tep_handle *oracle = tep_alloc();
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		task_print(&tasks[i], &text);
	assert_int_equal(tep_parse_saved_cmdlines(oracle, buf_string(&text)), 0);
	assert_string_equal(tep_data_comm_from_pid(oracle, 7), "x 8 sshd");
	assert_string_equal(tep_data_comm_from_pid(oracle, 8), "victim");
	tep_free(oracle);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_name_replaces_another),
		cmocka_unit_test(a_judge_is_offered_every_name_that_a_line_could_be_in),
		cmocka_unit_test(no_exported_name_costs_other_tools_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
