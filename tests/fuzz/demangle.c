// SPDX-License-Identifier: LGPL-2.1-or-later
/* No symbol takes long to demangle, or disturbs the text before it. */
#include "program/demangle.h"

#include "decode/symbols/objects.h"
#include "fuzz.h"
#include "program/spelling.h"

/* libiberty does not free its copy of an identifier whose punycode is bad. */
/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
	return "leak:print_ident";
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_buf struct buf text = { 0 }, spelling = { 0 };

	buf_add_char(&text, '>');
	demangle((const char *)data, MIN(size, OBJECT_TEXT_MAX_SIZE), &text);
	require(text.data[0] == '>' && text.len <= 5 * OBJECT_TEXT_MAX_SIZE);
	text.len = 0;
	demangle_whole((const char *)data, MIN(size, OBJECT_TEXT_MAX_SIZE), &text);
	if (!buf_string(&text))
		return 0;
	require(function_name_len(text.data) <= text.len);
	for (unsigned int omissions = 0; omissions < 2 * OMITS_DETAILS; omissions++)
		require(strlen(function_spell(text.data, omissions, &spelling)) <= text.len);
	return 0;
}
