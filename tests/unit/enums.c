// SPDX-License-Identifier: LGPL-2.1-or-later
#include <bpf/btf.h>

#include "unit.h"

static const char print_format[] =
	"\"%s %s %d %s\", __print_flags(REC->n, \"|\", { 1 << SHIFT, \"A\" }), "
	"__print_symbolic(-REC->n, { MINUS, \"B\" }), TWICE, "
	"__print_symbolic(REC->n, { ABSENT, \"C\" })";

static int make_btf(void)
{
	struct btf *btf = btf__new_empty();
	const void *bytes;
	uint32_t size;
	int fd;

	btf__add_enum(btf, "one", 4);
	btf__add_enum_value(btf, "SHIFT", 2);
	btf__add_enum_value(btf, "TWICE", 1);
	btf__add_enum(btf, "two", 4);
	btf__add_enum_value(btf, "MINUS", -4);
	btf__add_enum_value(btf, "TWICE", 2);
	bytes = btf__raw_data(btf, &size);
	fd = memory_file(bytes, size);
	btf__free(btf);
	return fd;
}

static const struct event_type *check(struct kernel *kernel, const char *expected)
{
	const struct event_type *type = catalog_type_at(kernel->catalog, 0);

	if (!type)
		type = add_type(kernel, "test", "test", FIELD("int n", 8, 4, 1), print_format);

	assert_string_equal(kernel_print(kernel, type, (int32_t[]){ 0, 0, 4 }, 12), expected);
	return type;
}

static void names_resolve_and_survive_an_export(void **state)
{
	struct kernel *kernel = kernel_create(HOST_ABI, NULL, NULL),
		      *other = kernel_create(HOST_ABI, NULL, NULL);
	auto_buf struct buf portable = { 0 };

	catalog_use_btf(kernel->catalog, make_btf());
	catalog_portable_format(kernel->catalog, check(kernel, "A B ? ?"), 7, &portable);
	assert_false(catalog_add(other->catalog, "test", portable.data, portable.len, NULL, NULL));
	check(other, "A B ? ?");
	kernel_destroy(kernel);
	kernel_destroy(other);
}

static void without_btf_numbers_are_printed(void **state)
{
	struct kernel *kernel = kernel_create(HOST_ABI, NULL, NULL);

	check(kernel, "0x4 0xfffffffffffffffc ? 0x4");
	kernel_destroy(kernel);
}

static void damaged_btf_is_logged(void **state)
{
	struct kernel *kernel = kernel_create(HOST_ABI, NULL, NULL);

	catalog_use_btf(kernel->catalog, memory_file("\x9f\xeb junk", 7));
	check(kernel, "0x4 0xfffffffffffffffc ? 0x4");
	assert_contains(kernel_errors(kernel), "BTF cannot be read");
	kernel_destroy(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_resolve_and_survive_an_export),
		cmocka_unit_test(without_btf_numbers_are_printed),
		cmocka_unit_test(damaged_btf_is_logged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
