// SPDX-License-Identifier: LGPL-2.1-or-later
/* Format files: their layouts, their faults, and the events that the kernel prints from C. */
#include "block/subbuf.h"
#include "unit.h"

#define SYMBOLS "1000 T caller\n2000 T callee\n3000 T end\n"
#define SYSCALL_NUMBER FIELD("int __syscall_nr", 8, 4, 1)

static const struct abi little = { false, 8 };

static int set_up(void **state)
{
	*state = kernel_create(little, SYMBOLS,
			       "0x10 : \"%s has %d, %c, %llx at %ps%%\\n\"\n0x20 : \"plain\\n\"\n");
	return 0;
}

static int tear_down(void **state)
{
	kernel_destroy(*state);
	return 0;
}

/* A record of 64-bit words, after the common fields. */
static const char *print_words(struct kernel *kernel, const struct event_type *type,
			       const uint64_t *words, size_t count)
{
	uint8_t record[256] = { 0 };

	for (size_t i = 0; i < count; i++)
		store_u64(little, record + 8 + 8 * i, words[i]);
	return kernel_print(kernel, type, record, 8 + 8 * count);
}

#define PRINT(type, ...)                                       \
	print_words(*state, type, (uint64_t[]){ __VA_ARGS__ }, \
		    sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)

static void layout_comes_from_the_format(void **state)
{
	static const char format[] =
		"name: old\nID: 9\nformat:\n" FIELD("unsigned short common_type", 0, 2, 0)
	FIELD("int common_padding", 4, 4, 1)
	FIELD("int common_pid", 8, 4, 1)
	"\n" FIELD("blob_t cells[2 * 2]", 24, 4, 0)
	FIELD("word_t words[2]", 32, 8, 0)
	"\nprint fmt: \"%d %d\", REC->cells[1], REC->words[1]\n";
	struct kernel *kernel = *state;
	const struct event_type *type;

	assert_false(catalog_add(kernel->catalog, "test", format, strlen(format), &type, NULL));
	assert_int_equal(type->pid_offset, 8);
	assert_string_equal(PRINT(type, 0, 0, 0x0500, UINT64_C(6) << 32), "5 6");
}

static void a_commit_field_may_be_wider_than_long(void **state)
{
	struct subbuf_layout layout;

	assert_int_equal(format_long_size(FIELD("unsigned long args[2]", 8, 8, 0)
						  FIELD("unsigned long ip", 8, 4, 0)),
			 4);
	assert_false(subbuf_layout_parse(FIELD(" local_t commit", 8, 8, 1)
						 FIELD(" char data", 16, 4080, 1),
					 (struct abi){ false, 4 }, &layout, NULL));
	assert_int_equal(layout.abi.long_size, 4);
	assert_int_equal(layout.commit_size, 8);
	assert_int_equal(layout.size, 4096);
	assert_int_equal(
		subbuf_layout_parse(FIELD(" char data", 16, 4080, 1), little, &layout, NULL),
		-EINVAL);
}

static void check_fallback(void **state, const char *print_format, const char *cause)
{
	const struct event_type *type = add_type(
		*state, "test", "bad",
		FIELD("int a", 8, 4, 1) FIELD("char s[4]", 12, 4, 0) FIELD("u8 b[2]", 16, 2, 0),
		print_format);

	assert_string_equal(PRINT(type, UINT64_C(0x6968ffffffff), 0x0201), "a=-1 s=hi b={0x1,0x2}");
	assert_contains(kernel_errors(*state), cause);
}

static void what_cannot_be_compiled_prints_as_fields(void **state)
{
	static const char *const nestings[][2] = {
		{ "(", ")" },	     { "-(", ")" },	{ "REC->a ? 1 : ", "" },
		{ "REC->a + ", "" }, { "({ ", "; })" }, { "__fswab16(", ")" }
	};
	auto_buf struct buf format = { 0 };

	check_fallback(state, "\"%d\", REC->a +", "malformed");
	check_fallback(state, "\"%d %d\", REC->a", "too few arguments");
	for (size_t i = 0; i < ARRAY_SIZE(nestings); i++) {
		buf_clear(&format);
		buf_add_str(&format, "\"%d\", ");
		for (int depth = 0; depth < 20000; depth++)
			buf_add_str(&format, nestings[i][0]);
		buf_add_str(&format, "REC->a");
		for (int depth = 0; depth < 20000; depth++)
			buf_add_str(&format, nestings[i][1]);
		check_fallback(state, buf_string(&format), "nested over 256 deep");
	}
	buf_fill(&format, ' ', MIB);
	check_fallback(state, buf_string(&format), "over 1 MiB");
}

static void a_reused_id_keeps_old_records_with_the_old_format(void **state)
{
	struct catalog *catalog = ((struct kernel *)*state)->catalog;
	const struct event_type *old = add_type(*state, "probes", "old", "", "\"\"");
	uint32_t before = catalog_generation(catalog);

	assert_ptr_equal(add_type(*state, "probes", "old", "", "\"\""), old);
	add_type(*state, "probes", "new", "", "\"\"");
	assert_ptr_equal(catalog_find(catalog, 7, before), old);
	assert_string_equal(catalog_find(catalog, 7, catalog_generation(catalog))->name, "new");
	assert_string_equal(kernel_print(*state, NULL, "\x08\0\0\0", 4), "Unknown type 8");
}

static void syscalls_have_the_newest_spelling(void **state)
{
	const struct event_type *type =
		add_type(*state, "syscalls", "sys_enter_write",
			 SYSCALL_NUMBER FIELD("unsigned int fd", 16, 8, 0)
				 FIELD("const char * buf", 24, 8, 0) FIELD("size_t count", 32, 8, 0)
					 FIELD("__data_loc char[] __buf_val", 40, 4, 0),
			 "\"%s\", __print_dynamic_array(__buf_val, 1)");

	assert_string_equal(PRINT(type, 1, 9, 10, 3, 3 << 16 | 48, 0x0a6968),
			    "sys_write(fd: 9, buf: 0xa (68:69:0a) \"hi.\", count: 3)");
	assert_string_equal(PRINT(type, 1, 9, 10, 99, 1 << 16 | 48, 0x01),
			    "sys_write(fd: 9, buf: 0xa (01, ...), count: 0x63)");

	type = add_type(
		*state, "syscalls", "sys_enter_openat",
		SYSCALL_NUMBER FIELD("int dfd", 16, 8, 0) FIELD("int flags", 24, 8, 0)
			FIELD("umode_t mode", 32, 8, 0),
		"\"%s\", __print_flags(REC->flags, \"|\", { 0x2, \"O_RDWR\" }, { 0x40, \"O_CREAT\" }, { 0x4000, \"O_DIRECTORY\" })");
	assert_string_equal(PRINT(type, 1, 30, 0, 0644), "sys_openat(dfd: 30, flags: O_RDONLY)");
	assert_string_equal(PRINT(type, 1, 30, 0x40, 0644),
			    "sys_openat(dfd: 30, flags: O_RDONLY|O_CREAT, mode: 0644)");
	assert_string_equal(PRINT(type, 1, 30, 0x404002, 0),
			    "sys_openat(dfd: 30, flags: O_TMPFILE|O_RDWR, mode: 0000)");

	type = add_type(*state, "syscalls", "sys_exit_open",
			SYSCALL_NUMBER FIELD("long ret", 16, 8, 1), "\"\"");
	assert_string_equal(PRINT(type, 1, -2), "sys_open -> 0xfffffffffffffffe");
}

static void trace_printk_is_unpacked(void **state)
{
	const struct event_type *type =
		add_type(*state, "ftrace", "bprint",
			 FIELD("unsigned long ip", 8, 8, 0) FIELD("const char * fmt", 16, 8, 0)
				 FIELD("u32 buf[]", 24, 0, 0),
			 "\"\"");

	assert_string_equal(PRINT(type, 0x1004, 0x10, UINT64_C(0xfffffffd00000a61),
				  UINT64_C(0x9abcdef000000021), UINT64_C(0x0000200012345678), 0),
			    "caller: a\\n has -3, !, 123456789abcdef0 at callee%");
	assert_string_equal(PRINT(type, 0x1004, 0x10, 0), "caller: ?");

	type = add_type(*state, "ftrace", "bputs",
			FIELD("unsigned long ip", 8, 8, 0) FIELD("const char * str", 16, 8, 0),
			"\"\"");
	assert_string_equal(PRINT(type, 0x1004, 0x20), "caller: plain");
}

static void function_graph_has_a_line_for_each_record(void **state)
{
	const struct event_type *type =
		add_type(*state, "ftrace", "funcgraph_entry",
			 FIELD("unsigned long func", 8, 8, 0) FIELD("int depth", 16, 4, 1), "\"\"");

	assert_string_equal(PRINT(type, 0x2000, 2), "    callee() {");
	type = add_type(*state, "ftrace", "funcgraph_exit",
			FIELD("unsigned long func", 8, 8, 0) FIELD("int depth", 16, 4, 1)
				FIELD("u64 calltime", 24, 8, 0) FIELD("u64 rettime", 32, 8, 0),
			"\"\"");
	assert_string_equal(PRINT(type, 0x2000, 2, 1000, 3050), "     } /* callee */ 2.050 us");
}

static void an_event_probe_without_its_definition_says_so(void **state)
{
	const struct event_type *type =
		add_type(*state, "eprobes", "e", FIELD("u32 n", 8, 4, 0), "\" n=%u\", REC->n");

	assert_string_equal(PRINT(type, 5), "(?) n=5");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(layout_comes_from_the_format),
		TEST(a_commit_field_may_be_wider_than_long),
		TEST(what_cannot_be_compiled_prints_as_fields),
		TEST(a_reused_id_keeps_old_records_with_the_old_format),
		TEST(syscalls_have_the_newest_spelling),
		TEST(trace_printk_is_unpacked),
		TEST(function_graph_has_a_line_for_each_record),
		TEST(an_event_probe_without_its_definition_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
