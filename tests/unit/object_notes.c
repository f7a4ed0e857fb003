// SPDX-License-Identifier: LGPL-2.1-or-later
/* The limits on the names that an export or a recording keeps. */
#include "decode/symbols/object_notes.h"

#include "decode/symbols/object_usage.h"
#include "decode/symbols/stack_record.h"
#include "unit.h"

#define STACK_ID 7
#define CODE_START 0x400000

#define OBJECT_LINES "object 1 /a -\nobject 2 /b 00ff\n"
#define FUNCTION_LINES "function 1 f 10 11\nfunction 2 g 10\n"
#define ALL_LINES OBJECT_LINES FUNCTION_LINES "line 1 a.c:1 10\n"

static struct objects *load(size_t room)
{
	struct objects *objects = objects_create();

	assert_non_null(objects);
	assert_int_equal(object_notes_load(objects, ALL_LINES, "", &room), 0);
	return objects;
}

static void use(struct object_usage *usage, struct objects *objects, uint32_t id, uint64_t offset)
{
	static const uint8_t event[RECORD_HEADER_SIZE];
	struct catalog *catalog = catalog_create(HOST_ABI, NULL);
	uint8_t data[STACK_RECORD_MAX_SIZE];
	struct user_stack stack = { 0 };
	struct record record = { .data = data };

	assert_int_equal(user_stack_add_type(catalog, PART_STACK_SYSTEM, STACK_ID, NULL), 0);
	user_stack_add(&stack, CODE_START + offset,
		       &(struct stack_mapping){ CODE_START, CODE_START + KIB, 0, id });
	record.type = catalog_find(catalog, STACK_ID, UINT32_MAX);
	record.size = user_stack_write(HOST_ABI, STACK_ID, event, 1, &stack, data);
	assert_int_equal(object_usage_add(usage, objects, &record), 0);
	catalog_destroy(catalog);
}

static void use_all(struct object_usage *usage, struct objects *objects)
{
	use(usage, objects, 2, 0x10);
	use(usage, objects, 1, 0x11);
	use(usage, objects, 1, 0x10);
}

static void assert_written(struct object_usage *usage, size_t max_size, bool fits, const char *text)
{
	auto_buf struct buf out = { 0 };

	assert_int_equal(object_usage_write(usage, "", max_size, &out), fits);
	assert_string_equal(buf_string(&out), text);
}

static void past_the_size_lines_go_first_and_no_line_is_cut(void **state)
{
	static const char *const texts[] = { ALL_LINES, OBJECT_LINES FUNCTION_LINES, OBJECT_LINES };
	struct objects *objects = load(SIZE_MAX);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct object_usage usage = { 0 };

		use_all(&usage, objects);
		assert_written(&usage, strlen(texts[i]) + (i ? 10 : 0), !i, texts[i]);
		object_usage_deinit(&usage);
	}
	objects_unref(objects);
}

static void offsets_past_a_readers_room_have_no_names(void **state)
{
	struct objects *objects = load(1);

	assert_string_equal(object_text(objects_find(objects, 1), OBJECT_FUNCTION, 0x10), "f");
	assert_null(object_text(objects_find(objects, 1), OBJECT_FUNCTION, 0x11));
	assert_null(object_text(objects_find(objects, 2), OBJECT_FUNCTION, 0x10));
	objects_unref(objects);
}

static void a_name_is_written_once_and_again_after_it_was_dropped(void **state)
{
	struct objects *objects = load(SIZE_MAX);
	struct object_usage usage = { 0 };

	use_all(&usage, objects);
	assert_written(&usage, SIZE_MAX, true, ALL_LINES);
	usage.period = 1;
	use(&usage, objects, 1, 0x11);
	assert_written(&usage, SIZE_MAX, true, "");
	assert_int_equal(object_usage_start_over(&usage, 1), 0);
	assert_written(&usage, SIZE_MAX, true, "object 1 /a -\nfunction 1 f 11\n");
	use(&usage, objects, 2, 0x10);
	assert_written(&usage, SIZE_MAX, true, "object 2 /b 00ff\nfunction 2 g 10\n");
	object_usage_deinit(&usage);
	objects_unref(objects);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(past_the_size_lines_go_first_and_no_line_is_cut),
		cmocka_unit_test(offsets_past_a_readers_room_have_no_names),
		cmocka_unit_test(a_name_is_written_once_and_again_after_it_was_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
