// SPDX-License-Identifier: LGPL-2.1-or-later
/* The format compiler. The input is a format file; its first byte picks the system and the ABI. */
#include "filter/names.h"
#include "fuzz.h"

static void keep_first(void *first, const char *name)
{
	*(const char **)first = *(const char **)first ?: name;
}

/* A filter's names come from the compiled format too. */
static void test_names(struct kernel *kernel, const struct event_type *type)
{
	const struct filter_scope scope = { .catalog = kernel->catalog };

	for (size_t i = 0; i < MIN(type->field_count, 16); i++) {
		struct arena arena = { 0 };
		struct expr_pool pool = { &arena, .abi = type->abi };
		const struct named_field named = { &scope, type, &type->fields[i], &pool };
		struct name_list names = { .count = 1 };
		auto_buf struct buf text = { 0 };

		shown_names.each_name(&named, keep_first, (void *)names.items);
		for (int is_exact = 0; *names.items && is_exact < 2; is_exact++) {
			const struct expr *test = shown_names.test(&named, &names, is_exact);

			require(test);
			test_print_for_kernel(test, type, &text);
		}
		arena_deinit(&arena);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const systems[] = { "other", "ftrace", "syscalls", "synthetic" };
	auto_buf struct buf portable = { 0 };
	const struct event_type *type;
	struct kernel *kernel;
	uint8_t record[256];

	if (!size)
		return 0;
	kernel = kernel_create((struct abi){ *data & 4, *data & 8 ? 4 : 8 }, FUZZ_KALLSYMS,
			       "0x1 : \"%d %s\"\n");
	if (!catalog_add(kernel->catalog, systems[*data & 3], (const char *)data + 1, size - 1,
			 &type, NULL)) {
		for (int round = 0; round < 3; round++) {
			for (size_t i = 0; i < sizeof(record); i++)
				record[i] = round == 2 ? (i % 2 ? 0 : (int)i / 4) : -round;
			kernel_print(kernel, type, record, sizeof(record));
			require_harmless(&kernel->text);
		}
		test_names(kernel, type);
		catalog_portable_format(kernel->catalog, type, 1, &portable);
	}
	kernel_destroy(kernel);
	return 0;
}
