// SPDX-License-Identifier: LGPL-2.1-or-later
/* Types that are built from data. The parser of format files is the oracle. */
#include "decode/helpers/blk.h"
#include "unit.h"

static const struct abi abis[] = { { false, 8 }, { true, 4 } };

static void assert_same_field(const struct field *a, const struct field *b)
{
	assert_string_equal(a->name, b->name);
	assert_string_equal(a->type, b->type);
	assert_int_equal(a->name_len, b->name_len);
	assert_int_equal(a->kind, b->kind);
	assert_int_equal(a->place, b->place);
	assert_int_equal(a->offset, b->offset);
	assert_int_equal(a->size, b->size);
	assert_int_equal(a->element_size, b->element_size);
	assert_int_equal(a->is_signed, b->is_signed);
	assert_int_equal(a->is_common, b->is_common);
}

static void assert_its_format_describes(const struct event_type *built)
{
	struct arena arena = { 0 };
	struct event_type parsed;

	assert_false(event_type_parse(&parsed, &arena, built->abi, built->system, built->format,
				      built->format_len, NULL));
	assert_null(parsed.damage);
	assert_string_equal(parsed.name, built->name);
	assert_string_equal(parsed.print_format, built->print_format);
	assert_int_equal(parsed.id, built->id);
	assert_int_equal(parsed.stack, built->stack);
	assert_int_equal(parsed.pid_offset, built->pid_offset);
	assert_int_equal(parsed.field_count, built->field_count);
	for (size_t i = 0; i < parsed.field_count; i++)
		assert_same_field(&parsed.fields[i], &built->fields[i]);
	arena_deinit(&arena);
}

static void add_every_kind_of_field(struct type_builder *builder)
{
	type_builder_add(builder, "int", "narrow", 8, 8);
	type_builder_add(builder, "void *", "pointer", 16, builder->abi.long_size);
	type_builder_add(builder, "__data_loc char[]", "text", 24, 4);
	type_builder_add(builder, "__data_loc s16[]", "numbers", 28, 4);
	type_builder_add_array(builder, "char", "comm", 32, 16);
	type_builder_add_array(builder, "long", "pair", 48, 2);
	type_builder_add_array(builder, "unsigned long", "caller", 64, 8);
	type_builder_add_array(builder, "u8", "rest", 128, 0);
	type_builder_add(builder, "u64", "narrow", 136, 8);
	buf_add_str(&builder->print_format, "\"%d\", REC->narrow");
}

static void a_built_type_is_what_its_format_says(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(abis); i++) {
		struct catalog *catalog = catalog_create(abis[i], NULL);
		auto_type_builder struct type_builder builder, copier;
		const struct event_type *type, *copy;

		type_builder_init(&builder, abis[i], "ftrace", "kernel_stack");
		add_every_kind_of_field(&builder);
		assert_false(catalog_add_built(catalog, &builder, 77, &type, NULL));
		assert_ptr_equal(catalog_find(catalog, 77, 0), type);
		assert_int_equal(type->field_count, 4 + 8);
		assert_int_equal(type->stack, STACK_KERNEL);
		assert_its_format_describes(type);

		type_builder_init_from(&copier, type);
		assert_false(catalog_derive(catalog, &copier, &copy, NULL));
		assert_its_format_describes(copy);
		for (size_t j = 0; j < type->field_count; j++)
			assert_same_field(&copy->fields[j], &type->fields[j]);
		catalog_destroy(catalog);
	}
}

/* Exports have this text, and other tools parse it. */
static void a_format_is_printed_as_the_kernel_prints_one(void **state)
{
	struct catalog *catalog = catalog_create(abis[0], NULL);

	assert_false(blk_add_format(catalog, 14, NULL));
	assert_string_equal(
		catalog_find(catalog, 14, 0)->format,
		"name: blk\nID: 14\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		"\tfield:u64 sector;\toffset:16;\tsize:8;\tsigned:0;\n"
		"\tfield:u32 bytes;\toffset:24;\tsize:4;\tsigned:0;\n"
		"\tfield:u8 request[];\toffset:28;\tsize:0;\tsigned:0;\n\n"
		"print fmt: \"sector=%llu bytes=%u\", REC->sector, REC->bytes\n");
	catalog_destroy(catalog);
}

static void the_same_description_derives_one_type(void **state)
{
	struct catalog *catalog = catalog_create(abis[0], NULL);
	auto_type_builder struct type_builder builder;
	const struct event_type *first, *again, *longer;

	type_builder_init(&builder, abis[0], SPAN_SYSTEM, "pair");
	add_every_kind_of_field(&builder);
	assert_false(catalog_derive(catalog, &builder, &first, NULL));
	assert_false(catalog_derive(catalog, &builder, &again, NULL));
	type_builder_add(&builder, "int", "a \"b\"\n", 144, 4);
	assert_false(catalog_derive(catalog, &builder, &longer, NULL));
	assert_ptr_equal(first, again);
	assert_ptr_not_equal(first, longer);
	assert_non_null(event_type_field(longer, "a__b__"));
	assert_null(catalog_type_at(catalog, 0));
	catalog_destroy(catalog);
}

static void too_many_fields_are_refused(void **state)
{
	struct catalog *catalog = catalog_create(abis[0], NULL);
	auto_type_builder struct type_builder builder;
	char name[16];

	type_builder_init(&builder, abis[0], "test", "wide");
	for (unsigned int i = 0; i < FORMAT_MAX_FIELDS; i++) {
		snprintf(name, sizeof(name), "f%u", i);
		type_builder_add(&builder, "u8", name, RECORD_HEADER_SIZE + i, 1);
	}
	assert_int_equal(catalog_add_built(catalog, &builder, 1, NULL, NULL), -E2BIG);
	assert_null(catalog_find(catalog, 1, 0));
	catalog_destroy(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_built_type_is_what_its_format_says),
		cmocka_unit_test(a_format_is_printed_as_the_kernel_prints_one),
		cmocka_unit_test(the_same_description_derives_one_type),
		cmocka_unit_test(too_many_fields_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
