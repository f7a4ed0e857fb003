// SPDX-License-Identifier: LGPL-2.1-or-later
/* Which code a sample is put in as processes come and go, and walks by frame pointers. */
#include <inttypes.h>

#include "lib/unwinding.h"
#include "unit.h"

#define STACK_START 0x7000

static struct unwinding world;
static struct object *a, *b, *vdso, *jit;

static struct object *add_object(uint32_t id, const char *path)
{
	struct object *object;

	require(!objects_add_saved(world.objects, id, path, &object));
	return object;
}

static int set_up(void **state)
{
	unwinding_init(&world);
	a = add_object(1, "/a");
	b = add_object(2, "/b");
	vdso = add_object(3, "[vdso]");
	jit = add_object(4, "//anon");
	return 0;
}

static int tear_down(void **state)
{
	unwinding_deinit(&world);
	return 0;
}

static void map(int32_t tgid, uint64_t start, uint64_t end, struct object *object)
{
	require(!address_spaces_map(world.spaces, tgid, start, end, object == jit ? start : 0,
				    object));
}

/* Such as "a+10 ? ...", where the dots say that it is truncated. */
static const char *describe(const struct user_stack *stack)
{
	static char text[256];
	char *end = text;

	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct stack_mapping *in = stack->mappings, *last = in + stack->mapping_count;
		uint64_t address = stack->addresses[i];

		while (in < last && (address - !!i < in->start || address - !!i >= in->end))
			in++;
		if (in == last)
			end = stpcpy(end, "? ");
		else
			end += sprintf(end, "%s+%" PRIx64 " ",
				       objects_find(world.objects, in->object)->name,
				       address - in->start + in->offset);
	}
	if (stack->is_truncated)
		memcpy(end, "...", sizeof("..."));
	else
		end[-1] = '\0';
	return text;
}

static const char *sample(int32_t tgid, uint64_t ip)
{
	struct user_stack stack;

	unwind_chain(world.unwinder, tgid, &ip, 1, true, &stack);
	return describe(&stack);
}

static void a_mapping_replaces_what_it_overlaps(void **state)
{
	uint64_t offsets[64] = { 0 };
	struct object *owners[64] = { 0 };
	unsigned int seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t start = rand_r(&seed) % 64, end = start + rand_r(&seed) % 20;
		struct object *object = (struct object *[]){ a, b, a, b, NULL }[rand_r(&seed) % 5];
		const struct address_space *space;

		end = MIN(end, 64);
		map(1, start, end, object);
		for (uint64_t at = start; at < end; at++) {
			owners[at] = object;
			offsets[at] = at - start;
		}
		space = address_spaces_since(world.spaces, 1, 0);
		for (uint64_t at = 0; at < 64; at++) {
			const struct mapping *found = address_space_find(space, at);

			assert_ptr_equal(found ? found->object : NULL, owners[at]);
			if (found)
				assert_int_equal(mapping_offset_of(found, at), offsets[at]);
		}
	}
}

static void a_child_and_its_parent_part_ways(void **state)
{
	map(1, 0x1000, 0x2000, a);
	require(!address_spaces_fork(world.spaces, 1, 2) &&
		!address_spaces_fork(world.spaces, 1, 3));
	assert_ptr_equal(address_spaces_since(world.spaces, 1, 0),
			 address_spaces_since(world.spaces, 2, 0));
	map(2, 0x1000, 0x2000, b);
	map(1, 0x3000, 0x4000, b);
	assert_string_equal(sample(1, 0x1010), "a+10");
	assert_string_equal(sample(2, 0x1010), "b+10");
	assert_string_equal(sample(3, 0x1010), "a+10");
	assert_string_equal(sample(3, 0x3010), "?");
}

static void a_reused_pid_has_nothing_of_its_past(void **state)
{
	map(2, 0x1000, 0x2000, a);
	address_spaces_exit(world.spaces, 2, 2);
	assert_string_equal(sample(2, 0x1010), "a+10");
	require(!address_spaces_fork(world.spaces, 99, 2));
	assert_string_equal(sample(2, 0x1010), "?");
}

static void a_sample_in_exec_is_of_the_old_program(void **state)
{
	map(1, 0x1000, 0x2000, a);
	address_spaces_exec(world.spaces, 1);
	assert_string_equal(sample(1, 0x1810), "a+810 ...");
	map(1, 0x1800, 0x3000, b);
	assert_string_equal(sample(1, 0x1810), "? ...");
	assert_string_equal(sample(1, 0x1820), "b+20");
	assert_string_equal(sample(1, 0x1810), "b+10");
	assert_string_equal(sample(1, 0x1010), "?");

	address_spaces_exec(world.spaces, 1);
	map(1, 0x1000, 0x2000, a);
	map(1, 0x5000, 0x6000, vdso);
	map(1, 0x8000, 0x9000, b);
	assert_string_equal(sample(1, 0x1810), "a+810");
}

static void run_short_processes(int32_t first, int32_t count, bool they_exit)
{
	for (int32_t pid = first; pid < first + count; pid++) {
		require(!address_spaces_fork(world.spaces, 1, pid));
		address_spaces_exec(world.spaces, pid);
		map(pid, 0x1000, 0x2000, b);
		if (they_exit)
			address_spaces_exit(world.spaces, pid, pid);
		if (pid % 100 == 0)
			sample(1, 0x1010);
	}
}

static void a_process_outlives_its_leader(void **state)
{
	map(1, 0x1000, 0x2000, a);
	map(2, 0x1000, 0x2000, a);
	require(!address_spaces_fork(world.spaces, 2, 2));
	address_spaces_exit(world.spaces, 2, 2);
	/* The other threads of this one were born before the trace. */
	address_spaces_exit(world.spaces, 1, 1);
	run_short_processes(10, 3 * ENDED_PROCESSES_MAX, true);
	assert_string_equal(sample(1, 0x1010), "a+10");
	assert_string_equal(sample(2, 0x1010), "a+10");
	address_spaces_exit(world.spaces, 2, 3);
	run_short_processes(10, 3 * ENDED_PROCESSES_MAX, true);
	assert_false(address_spaces_knows(world.spaces, 2));
}

static size_t count_known(int32_t last)
{
	size_t count = 0;

	for (int32_t pid = 1; pid <= last; pid++)
		count += address_spaces_knows(world.spaces, pid);
	return count;
}

static void processes_and_mappings_are_bounded(void **state)
{
	map(1, 0x1000, 0x2000, a);
	run_short_processes(10, 10000, true);
	assert_int_equal(count_known(10010), 1 + ENDED_PROCESSES_MAX);
	run_short_processes(20000, LIVING_PROCESSES_MAX + 1000, false);
	assert_int_equal(count_known(100000), LIVING_PROCESSES_MAX + ENDED_PROCESSES_MAX);
	assert_string_equal(sample(1, 0x1010), "a+10");

	address_spaces_forget(world.spaces, 0);
	for (uint64_t i = 0; i < PROCESS_MAPPINGS_MAX + 10; i++)
		map(1, 16 * i, 16 * i + 8, a);
	assert_int_equal(address_spaces_since(world.spaces, 1, 0)->count, PROCESS_MAPPINGS_MAX);
	for (int32_t pid = 2; pid < 150; pid++) {
		require(!address_spaces_fork(world.spaces, pid - 1, pid));
		map(pid, 0, 8, b);
	}
	assert_true(count_known(150) <= MAPPINGS_MAX / (PROCESS_MAPPINGS_MAX - 1));
}

static const char *in_the_past(int32_t tgid, uint64_t time, uint64_t ip, uint64_t caller)
{
	struct user_stack stack;

	unwind_past_chain(world.unwinder, tgid, time, (uint64_t[]){ ip, caller }, 2, &stack);
	return describe(&stack);
}

static void a_past_chain_keeps_only_what_can_be_trusted(void **state)
{
	address_spaces_advance(world.spaces, 10);
	map(1, 0x1000, 0x2000, a);
	map(1, 0x3000, 0x4000, jit);
	address_spaces_advance(world.spaces, 20);
	map(1, 0x5000, 0x6000, b);
	require(!address_spaces_fork(world.spaces, 1, 2));
	assert_string_equal(in_the_past(1, 15, 0x3010, 0x1020), "anon+3010 a+20 ...");
	assert_string_equal(in_the_past(1, 15, 0x1010, 0x1020), "a+10 ...");
	assert_string_equal(in_the_past(1, 15, 0x3010, 0x5020), "anon+3010 ...");
	assert_string_equal(in_the_past(1, 15, 0x5010, 0x1020), "? ...");
	assert_string_equal(in_the_past(2, 15, 0x1010, 0x1020), "? ...");
}

static void walk(enum machine machine, uint64_t fp, const uint64_t *words, size_t count,
		 struct user_stack *ret)
{
	/* Both machines number them in this order. */
	const uint64_t registers[] = { fp, STACK_START, 0x1010 };
	uint64_t mask = machine == MACHINE_X86 ? 7 << PERF_BP : UINT64_C(13) << 29;

	unwind_copy(world.unwinder, 1,
		    &(struct stack_copy){ machine,
					  false,
					  HOST_BIG_ENDIAN,
					  mask,
					  registers,
					  { (const uint8_t *)words, count * sizeof(*words) } },
		    ret);
}

#define assert_walk(machine, fp, expected, ...)                      \
	do {                                                         \
		const uint64_t words[] = { __VA_ARGS__ };            \
		struct user_stack stack;                             \
                                                                     \
		walk(machine, fp, words, ARRAY_SIZE(words), &stack); \
		assert_string_equal(describe(&stack), expected);     \
	} while (0)

static void frame_pointers_must_lead_up_the_stack_to_code(void **state)
{
	map(1, 0x1000, 0x2000, jit);
	assert_walk(MACHINE_X86, 0x7008, "anon+1010 anon+1020 anon+1030 ...", 0, 0x7018, 0x1020, 0,
		    0x1030);
	assert_walk(MACHINE_X86, 0x7000, "anon+1010 anon+1020 ...", 0x7000, 0x1020);
	assert_walk(MACHINE_X86, 0x7000, "anon+1010 ...", 0x7010, 0x2020, 0, 0x1030);
	assert_walk(MACHINE_X86, 0x7008, "anon+1010 ...", 0, 0x7018);
	assert_walk(MACHINE_X86, 0x6ff0, "anon+1010 ...", 0, 0x1020);
	/* The return address is signed. */
	assert_walk(MACHINE_ARM64, 0x7000, "anon+1010 anon+1020 ...", 0, 0x003a000000001020);
}

static void a_deep_stack_in_many_mappings_of_a_jit_fills_its_record(void **state)
{
	static uint64_t words[2 * (STACK_MAX_DEPTH + 10)];
	struct user_stack stack;

	for (size_t i = 0; i < ARRAY_SIZE(words) / 2; i++) {
		map(1, 0x1000 + 0x100 * i, 0x1080 + 0x100 * i, jit);
		words[2 * i] = STACK_START + 16 * (i + 1);
		words[2 * i + 1] = 0x1020 + 0x100 * i;
	}
	walk(MACHINE_X86, STACK_START, words, ARRAY_SIZE(words), &stack);
	assert_int_equal(stack.depth, STACK_MAX_DEPTH);
	assert_true(stack.is_truncated);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_mapping_replaces_what_it_overlaps),
		TEST(a_child_and_its_parent_part_ways),
		TEST(a_reused_pid_has_nothing_of_its_past),
		TEST(a_sample_in_exec_is_of_the_old_program),
		TEST(a_process_outlives_its_leader),
		TEST(processes_and_mappings_are_bounded),
		TEST(a_past_chain_keeps_only_what_can_be_trusted),
		TEST(frame_pointers_must_lead_up_the_stack_to_code),
		TEST(a_deep_stack_in_many_mappings_of_a_jit_fills_its_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
