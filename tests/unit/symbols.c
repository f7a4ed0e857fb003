// SPDX-License-Identifier: LGPL-2.1-or-later
#include "unit.h"

static const char *name_at(struct kernel *kernel, struct symtab_usage *usage, uint64_t address)
{
	struct symbol symbol;

	if (!symtab_symbol(kernel->symtab, usage, address, &symbol))
		return "none";
	buf_clear(&kernel->text);
	buf_printf(&kernel->text, "%s+%llx/%llx", symbol.name, (unsigned long long)symbol.offset,
		   (unsigned long long)symbol.size);
	return kernel->text.data;
}

static void check(const char *kallsyms, uint64_t address, const char *expected)
{
	struct kernel *kernel = kernel_create(HOST_ABI, kallsyms, NULL);

	assert_string_equal(name_at(kernel, NULL, address), expected);
	kernel_destroy(kernel);
}

static void the_real_symbol_is_found(void **state)
{
	check("200 T later\n100 T real\n100 t alias\n", 0x104, "real+4/100");
	check("100 t $x\n100 T real\n108 t $d\n110 t .L12\n200 T later\n", 0x118, "real+18/100");
	check("100 T real\ngarbage\n\n1x0 T no\n200 T later", 0x1ff, "real+ff/100");
}

static void no_symbol_is_better_than_a_wrong_one(void **state)
{
	check("0000000000000000 T hidden\n0000000000000000 T too\n", 0x104, "none");
	check("10 A per_cpu\n100 T real\n", 0x14, "none");
	check("100 T real\n200 T _etext\n900 T _sinittext\n", 0x300, "none");
	check("100 r data\t[one]\n900 t code\t[two]\n", 0x300, "none");
	check("100 t last\t[one]\n900 t code\t[two]\n", 0x110, "last+10/0");
	check("100 r data\t[one]\n900 t code\t[two]\n", 0x101, "none");
	check("100 t program\t[bpf]\n900 t another\t[bpf]\n", 0x110, "program+10/0");
}

static void the_symbols_in_use_give_the_same_answers(void **state)
{
	auto_buf struct buf all = { 0 }, used = { 0 };
	struct symtab_usage *usage;
	struct kernel *whole, *part;
	uint64_t seed = 1, again;

	for (int i = 0; i < 3000; i++)
		buf_printf(&all, "%x %c s%d%s\n", (unsigned int)(next_random(&seed) % 0x4000000),
			   "tTd"[i % 3], i,
			   i % 2 ? "" :
			   i % 4 ? "\t[a]" :
				   "\t[b]");
	whole = kernel_create(HOST_ABI, all.data, NULL);
	usage = symtab_usage_create(whole->symtab);
	again = seed;
	for (int i = 0; i < 200; i++)
		name_at(whole, usage, next_random(&seed) % 0x4100000);
	symtab_usage_write(usage, TABLE_KALLSYMS, &used);
	assert_true(used.len < all.len / 5);

	part = kernel_create(HOST_ABI, used.data, NULL);
	for (int i = 0; i < 200; i++) {
		uint64_t address = next_random(&again) % 0x4100000;

		assert_string_equal(name_at(part, NULL, address), name_at(whole, NULL, address));
	}
	symtab_usage_destroy(usage);
	kernel_destroy(whole);
	kernel_destroy(part);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_real_symbol_is_found),
		cmocka_unit_test(no_symbol_is_better_than_a_wrong_one),
		cmocka_unit_test(the_symbols_in_use_give_the_same_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
