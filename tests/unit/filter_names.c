// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A filter with names, and the one with numbers that the kernel is given for it, judge every record
 * alike. Our own filters read the kernel's syntax, so they stand in for it.
 */
#include "filter/filter.h"
#include "unit.h"

#define ROUNDS 3000

#define FIELDS                                                   \
	"\tfield:long wide;\toffset:8;\tsize:8;\tsigned:1;\n"    \
	"\tfield:int number;\toffset:16;\tsize:4;\tsigned:1;\n"  \
	"\tfield:u8 small;\toffset:20;\tsize:1;\tsigned:0;\n"    \
	"\tfield:s8 negative;\toffset:21;\tsize:1;\tsigned:1;\n" \
	"\tfield:u16 packed;\toffset:22;\tsize:2;\tsigned:0;\n"

#define FORMAT                                                                                       \
	"\"%s%s %s %s %s %s:%s %s\", "                                                               \
	"REC->wide & 7 ? __print_flags(REC->wide & 7, \"|\", {1, \"S\"}, {2, \"D\"}) : \"R\", "      \
	"REC->wide & 0x100 ? \"+\" : \"\", "                                                         \
	"__print_symbolic(REC->number, {0, \"ZERO\"}, {3, \"THREE\"}, {-2, \"LESS\"}), "             \
	"REC->small ? __print_flags(REC->small, \"|\", {3, \"BOTH\"}, {1, \"A\"}, {0x80, \"TOP\"}) " \
	": \"none\", "                                                                               \
	"__print_symbolic(REC->negative, {-1, \"MINUS\"}, {1, \"PLUS\"}), "                          \
	"REC->small == 1 ? __print_symbolic(REC->packed >> 8, {1, \"HIGH\"}) : \"\", "               \
	"__print_symbolic((u8)REC->packed, {2, \"LOW\"}), "                                          \
	"REC->number + 1 == 2 ? \"NEXT\" : \"\""

struct fields {
	uint16_t id;
	uint8_t common[6];
	int64_t wide;
	int32_t number;
	uint8_t small;
	int8_t negative;
	uint16_t packed;
	uint8_t slack[RECORD_SLACK];
};

struct judge {
	struct filter *filter;
	struct bound_filter *bound;
};

static struct judge judge_create(const char *text, const struct event_type *type,
				 const struct filter_scope *scope)
{
	struct judge judge;

	assert_false(filter_parse(text, &judge.filter, NULL));
	assert_false(filter_bind(judge.filter, type, scope, &judge.bound));
	if (!judge.bound)
		fail_msg("%s does not fit", text);
	return judge;
}

static void judge_destroy(struct judge judge)
{
	bound_filter_destroy(judge.bound);
	filter_destroy(judge.filter);
}

static bool passes(struct judge judge, struct catalog *catalog, const struct fields *fields)
{
	const struct block block = { .abi = catalog->abi,
				     .catalog = catalog,
				     .data = (const uint8_t *)fields };
	const struct block_entry entry = { .size = offsetof(struct fields, slack) };

	return bound_filter_matches(judge.bound, (struct item){ &block, &entry },
				    &(struct filter_context){ 0 });
}

/* Mostly values that have names, and otherwise one of those with a bit changed. */
static uint64_t draw(uint64_t *dice)
{
	static const int64_t values[] = { 0, 1, 2, 3, -1, -2, 0x80, 0x81, 0x100, 0x101, 0x102 };
	uint64_t value = values[next_random(dice) % ARRAY_SIZE(values)];

	return next_random(dice) % 4 ? value : value ^ UINT64_C(1) << next_random(dice) % 64;
}

static void the_kernel_is_given_the_same_filter_in_numbers(void **state)
{
	static const char *const texts[] = {
		"wide==S",	"wide==R",	     "wide==R+",	"wide!=R|R+",
		"wide&D|S",	"wide==S|D",	     "!(wide&R+)",	"number==LESS",
		"number!=ZERO", "number&THREE|LESS", "small==none",	"small&BOTH",
		"small==A|TOP", "small&A|0x40",	     "negative==MINUS", "negative!=PLUS",
		"packed&HIGH",	"packed==HIGH|LOW",  "packed!=LOW",	"wide!=S && number>0",
	};
	struct kernel *kernel = kernel_create((struct abi){ HOST_BIG_ENDIAN, 8 }, "", "");
	const struct event_type *type = add_type(kernel, "test", "named", FIELDS, FORMAT);
	const struct filter_scope scope = { .catalog = kernel->catalog };
	auto_buf struct buf printed = { 0 };
	struct judge ours, theirs;
	uint64_t dice = 1;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++, buf_clear(&printed)) {
		size_t passed = 0;

		ours = judge_create(texts[i], type, &scope);
		if (!filter_print_for_kernel(ours.filter, type, &scope, &printed))
			fail_msg("%s is not given to the kernel", texts[i]);
		assert_null(strpbrk(buf_string(&printed), "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
		theirs = judge_create(printed.data, type, &scope);
		for (int round = 0; round < ROUNDS; round++) {
			struct fields fields = {
				type->id,    .wide = (int64_t)draw(&dice), (int32_t)draw(&dice),
				draw(&dice), (int8_t)draw(&dice),	   draw(&dice)
			};
			bool is_kept = passes(ours, kernel->catalog, &fields);

			if (is_kept != passes(theirs, kernel->catalog, &fields))
				fail_msg("%s is not %s", texts[i], printed.data);
			passed += is_kept;
		}
		assert_in_range(passed, 1, ROUNDS - 1);
		judge_destroy(ours);
		judge_destroy(theirs);
	}

	/* The kernel's filters cannot add. */
	ours = judge_create("number==NEXT", type, &scope);
	assert_true(passes(ours, kernel->catalog, &(struct fields){ type->id, .number = 1 }));
	assert_false(filter_print_for_kernel(ours.filter, type, &scope, &printed));
	judge_destroy(ours);
	kernel_destroy(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_is_given_the_same_filter_in_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
