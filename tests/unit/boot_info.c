// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/kernel/boot_info.h"

#include "unit.h"

#define KALLSYMS                                   \
	"0000000000001000 A per_cpu\n"             \
	"ffffffff85000000 T _stext\n"              \
	"ffffffff85000000 T _text\n"               \
	"ffffffff85000100 t core\n"                \
	"ffffffff85000200 T _etext\n"              \
	"ffffffff86000000 B _end\n"                \
	"ffffffffc0100000 t one_first\t[one]\n"    \
	"ffffffffc0100040 t one_last\t[one]\n"     \
	"ffffffffc0102000 d one_data\t[one]\n"     \
	"ffffffffc0200000 t two_first\t[two]\n"    \
	"ffffffffc0201010 t two_last\t[two]\n"     \
	"ffffffffc0300000 t new_first\t[onenew]\n" \
	"ffffffffc0400000 t bpf_prog_1\t[bpf]"
#define MODULES                                      \
	"onenew 16384 0 - Live 0xffffffffc0300000\n" \
	"two 16384 0 - Live 0xffffffffc0200000\n"    \
	"one 16384 1 two, Live 0xffffffffc0100000 (OE)\n"
#define FORMATS                                   \
	"0xffffffff85800000 : \"core's %d\\n\"\n" \
	"0xffffffffc0102010 : \"a module's\"\n"   \
	"0xffff888000001000 : \"a copy\"\n"

#define OLD_TEXT "ffffffff81000000\t[kernel]\n"
#define DELTAS(text, data) "text delta:\t" #text "\ndata delta:\t" #data "\n"

static struct kernel *translate(const char *info, const char *kallsyms)
{
	struct boot_texts texts = { info, kallsyms, MODULES };
	auto_buf struct buf symbols = { 0 }, formats = { 0 };
	struct kernel *kernel;

	assert_int_equal(boot_info_kallsyms(&texts, &symbols), 0);
	assert_int_equal(boot_info_printk_formats(&texts, FORMATS, &formats), 0);
	kernel = kernel_create(HOST_ABI, buf_string(&symbols), buf_string(&formats));
	symtab_preload(kernel->symtab);
	return kernel;
}

static void check_in(const char *kallsyms, const char *info, uint64_t address, const char *expected)
{
	struct kernel *kernel = translate(info, kallsyms);
	struct symbol symbol;

	if (symtab_symbol(kernel->symtab, NULL, address, &symbol))
		buf_printf(&kernel->text, "%s+%x/%x", symbol.name, (int)symbol.offset,
			   (int)symbol.size);
	else
		buf_add_str(&kernel->text, symtab_string(kernel->symtab, NULL, address) ?: "none");
	assert_string_equal(buf_string(&kernel->text), expected);
	kernel_destroy(kernel);
}

static void check(const char *info, uint64_t address, const char *expected)
{
	check_in(KALLSYMS, info, address, expected);
}

static void each_kernel_says_whose_trace_it_is(void **state)
{
	assert_int_equal(boot_info_classify(DELTAS(-2097152, -2097152)), BOOT_LAST);
	assert_int_equal(boot_info_classify(DELTAS(0, 64)), BOOT_LAST);
	assert_int_equal(boot_info_classify(DELTAS(0, 0)), BOOT_EITHER);
	assert_int_equal(boot_info_classify(OLD_TEXT), BOOT_LAST);
	assert_int_equal(boot_info_classify("# a remark\n" OLD_TEXT), BOOT_LAST);
	assert_int_equal(boot_info_classify("0\t[kernel]\n"), BOOT_THIS);
	assert_int_equal(boot_info_classify("# Current\n"), BOOT_THIS);
	assert_int_equal(boot_info_classify("text delta:\t-"), BOOT_EITHER);
	assert_int_equal(boot_info_classify(""), BOOT_EITHER);
}

static void the_kernel_moves_as_a_whole(void **state)
{
	check(OLD_TEXT, 0xffffffff81000104, "core+4/100");
	check(OLD_TEXT, 0xffffffff81800000, "core's %d\n");
	check(OLD_TEXT, 0xffffffff85000104, "none");
	check(OLD_TEXT, 0xffffffff85800000, "none");
	check(DELTAS(67108864, 67108864), 0xffffffff81000104, "core+4/100");
	check(DELTAS(-67108864, -67108864), 0xffffffff89000104, "core+4/100");
	check(DELTAS(-67108864, -67108864), 0xffffffff89800000, "core's %d\n");
	check(DELTAS(0, 0), 0xffffffff85000104, "core+4/100");
}

static void a_kernel_that_cannot_be_placed_has_no_names(void **state)
{
	check(DELTAS(67108864, 67112960), 0xffffffff81000104, "none");
	check(DELTAS(67108864, 67112960), 0xffffffff81800000, "none");
	check(DELTAS(16, 16), 0xffffffff85000104, "none");
	check("unheard of\n", 0xffffffff85000104, "none");
	check_in("ffffffff85000100 t core\n", OLD_TEXT, 0xffffffff85000104, "none");
	check_in("0000000000000000 T _text\n0000000000000000 t core\n", DELTAS(-4096, -4096),
		 0x1000, "none");
}

static void a_module_has_its_code_where_it_was(void **state)
{
	const char *info =
		OLD_TEXT "ffffffffc0200000\tone\nffffffffc0201000\ttwo\nffffffffc0500000\tgone\n";

	check(info, 0xffffffffc0200004, "one_first+4/40");
	check(info, 0xffffffffc0200044, "one_last+4/0");
	check(info, 0xffffffffc0201004, "two_first+4/1010");
	check(info, 0xffffffffc0202014, "two_last+4/0");
	check(info, 0xffffffffc0203000, "none");
	check(info, 0xffffffffc0500000, "none");
	check(OLD_TEXT "ffffffffc0200000\tone\n", 0xffffffffc0202000, "none");
}

static void what_has_no_known_place_is_left_out(void **state)
{
	static const uint64_t addresses[] = { 0xffffffffc0100004, 0xffffffffc0102010,
					      0xffffffffc0300004, 0xffffffffc0400004,
					      0xffff888000001000 };

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		check(DELTAS(0, 0), addresses[i], "none");
		check("ffffffff85000000\t[kernel]\nffffffffc0700000\tone\n", addresses[i], "none");
	}
}

static void modules_that_shared_a_place_have_no_names(void **state)
{
	const char *info = OLD_TEXT "ffffffffc0600000\ttwo\nffffffffc0601000\tone\n";

	check(info, 0xffffffffc0600004, "none");
	check(info, 0xffffffffc0601004, "none");
	check(OLD_TEXT "ffffffffc0600000\tgone\nffffffffc0600000\tone\n", 0xffffffffc0600004,
	      "none");
	check(OLD_TEXT "ffffffffc0600000\tone\nffffffffc0600000\tone\n", 0xffffffffc0600004,
	      "one_first+4/40");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kernel_says_whose_trace_it_is),
		cmocka_unit_test(the_kernel_moves_as_a_whole),
		cmocka_unit_test(a_kernel_that_cannot_be_placed_has_no_names),
		cmocka_unit_test(a_module_has_its_code_where_it_was),
		cmocka_unit_test(what_has_no_known_place_is_left_out),
		cmocka_unit_test(modules_that_shared_a_place_have_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
