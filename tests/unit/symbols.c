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

/* The first @sorted lines are in order, as the kernel's own are. Many share an address. */
static void check_table(uint64_t *seed, int sorted)
{
	static const char *const modules[] = { NULL, "a", "ab", "a_module_with_a_long_name" };
	const unsigned long long spacing = UINT64_C(0x0123456789abcdef);
	auto_buf struct buf text = { 0 };
	struct kernel *kernel;
	struct {
		char name[64];
		const char *module;
	} first[200] = { 0 };

	for (int i = 0; i < 300; i++) {
		size_t place =
			i < sorted ? (size_t)i * 2 / 3 : next_random(seed) % ARRAY_SIZE(first);
		const char *module = modules[next_random(seed) % ARRAY_SIZE(modules)];
		char name[64];

		snprintf(name, sizeof(name), "s%0*d", i % 50, i);
		buf_printf(&text, i % 7 ? "%016llx t %s" : "%llX t %s", (place + 1) * spacing,
			   name);
		buf_printf(&text, module ? "\t[%s]\n" : "%s\n", module ?: "");
		if (!*first[place].name) {
			memcpy(first[place].name, name, sizeof(name));
			first[place].module = module;
		}
	}
	kernel = kernel_create(HOST_ABI, text.data, NULL);
	for (size_t place = 0; place < ARRAY_SIZE(first); place++) {
		struct symbol symbol;

		if (!*first[place].name)
			continue;
		assert_true(symtab_symbol(kernel->symtab, NULL, (place + 1) * spacing, &symbol));
		assert_int_equal(symbol.offset, 0);
		assert_string_equal(symbol.name, first[place].name);
		assert_string_equal(symbol.module ?: "", first[place].module ?: "");
	}
	kernel_destroy(kernel);
}

static void an_address_has_the_first_name_listed_in_any_order(void **state)
{
	uint64_t seed = 1;

	for (int sorted = 0; sorted <= 300; sorted += 20)
		check_table(&seed, sorted);
}

static int count_loads(void *context, enum address_table table, struct buf *out)
{
	*(int *)context += table == TABLE_KALLSYMS;
	return 0;
}

static void only_a_symbol_loads_the_symbols(void **state)
{
	struct kernel *kernel = kernel_create(HOST_ABI, NULL, NULL);
	const struct event_type *type =
		add_type(kernel, "test", "test", FIELD("void * ip", 8, 8, 0),
			 "\"%p %s %ps\", REC->ip, (char *)1, REC->ip");
	int loads = 0;
	struct symtab *symtab = symtab_create(count_loads, &loads, kernel->log);

	printer_use(kernel->printer, symtab, NULL);
	for (uint64_t ip = 0; ip < 3; ip++) {
		kernel_print(kernel, type, (uint64_t[]){ 0, ip }, 16);
		assert_int_equal(loads, !!ip);
	}
	symtab_unref(symtab);
	kernel_destroy(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_real_symbol_is_found),
		cmocka_unit_test(no_symbol_is_better_than_a_wrong_one),
		cmocka_unit_test(the_symbols_in_use_give_the_same_answers),
		cmocka_unit_test(an_address_has_the_first_name_listed_in_any_order),
		cmocka_unit_test(only_a_symbol_loads_the_symbols),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
