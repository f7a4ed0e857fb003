// SPDX-License-Identifier: LGPL-2.1-or-later
/* The names of constants, against the C library's own, on whichever architecture this is built for.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "syscall/signature.h"
#include "unit.h"

static const struct constants *family_of(const char *call, int argument)
{
	return signature_named(call)->arguments[argument].constants;
}

static void assert_printed(const struct constants *family, uint64_t value, const char *expected)
{
	auto_buf struct buf text = { 0 };

	constants_print(family, value, &text);
	assert_string_equal(buf_string(&text), expected);
}

#define assert_named(call, argument, value) assert_printed(family_of(call, argument), value, #value)

static void the_values_are_the_targets(void **state)
{
	/* clang-format off */
	assert_named("openat", 2, O_RDONLY);
	assert_named("openat", 2, O_WRONLY|O_CREAT|O_TRUNC);
	assert_named("openat", 2, O_RDONLY|O_DIRECTORY|O_CLOEXEC);
	assert_named("openat", 2, O_RDWR|O_SYNC|O_TMPFILE);
	assert_named("mmap", 2, PROT_NONE);
	assert_named("mmap", 3, MAP_SHARED_VALIDATE|MAP_FIXED);
	assert_named("socket", 1, SOCK_SEQPACKET|SOCK_CLOEXEC);
	assert_named("ioctl", 1, FIONREAD);
	assert_named("ioctl", 1, TIOCGPTN);
	assert_named("access", 1, F_OK);
	assert_named("kill", 1, SIGABRT);
	/* clang-format on */
}

static void what_has_no_name_is_in_hex(void **state)
{
	assert_printed(family_of("openat", 2), O_RDWR | 0x40000000, "O_RDWR|0x40000000");
	assert_printed(family_of("lseek", 2), 99, "0x63");
	assert_printed(family_of("lseek", 2), UINT64_C(1) << 32, "SEEK_SET|0x100000000");
	assert_printed(family_of("unlinkat", 2), 0, "0");
}

static uint32_t read_back(const struct constants *family, char *text)
{
	uint32_t value = 0, part;

	for (const char *term; (term = strsep(&text, "|")); value |= part)
		if (!constants_find(family, term, &part))
			part = strtoul(term, NULL, 0);
	return value;
}

static void every_text_reads_back_as_its_value(void **state)
{
	auto_buf struct buf text = { 0 };
	uint64_t random = 1;

	array_for_each(signature, &signatures) {
		for (int i = 0; i < 20 * CALL_MAX_ARGUMENTS; i++) {
			const struct constants *family =
				signature->arguments[i % CALL_MAX_ARGUMENTS].constants;
			uint32_t value;

			if (!family)
				continue;
			random = random * UINT64_C(6364136223846793005) + 1;
			value = random >> (32 + i % 31);
			buf_clear(&text);
			constants_print(family, value, &text);
			assert_int_equal(read_back(family, buf_string(&text)), value);
		}
	}
}

static void every_signal_reads_back(void **state)
{
	auto_buf struct buf text = { 0 };

	for (int number = 1; number <= 64; number++) {
		buf_clear(&text);
		signal_print(number, DIALECT_RELATED, &text);
		assert_int_equal(signal_named(buf_string(&text), DIALECT_RELATED), number);
		assert_int_equal(signal_named(text.data, DIALECT_UNKNOWN), 0);
	}
}

static void every_signature_can_be_found(void **state)
{
	array_for_each(signature, &signatures)
		assert_ptr_equal(signature_named(signature->name), signature);
	assert_int_equal(signature_on("x86_64", "mmap")->arguments[4].kind, ARG_DESCRIPTOR);
	assert_int_equal(signature_on("x86", "mmap")->arguments[4].kind, ARG_NONE);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_values_are_the_targets),
		cmocka_unit_test(what_has_no_name_is_in_hex),
		cmocka_unit_test(every_text_reads_back_as_its_value),
		cmocka_unit_test(every_signal_reads_back),
		cmocka_unit_test(every_signature_can_be_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
