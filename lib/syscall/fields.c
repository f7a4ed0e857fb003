// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/fields.h"

#include <strings.h>

#include "base/parse.h"
#include "syscall/address.h"

static const struct call_field rows[] = {
	{ "path", "path.raw", POINTEE_PATH },
	{ "path2", "path2.raw", POINTEE_PATH2 },
	{ "address", "address.raw", POINTEE_ADDRESS },
	{ "argv", "argv.raw", POINTEE_ARGV },
};

const struct call_field_table call_fields = { rows, ARRAY_SIZE(rows) };

static bool starts_with_name(const char *text, const char *name)
{
	size_t len = strlen(name);

	return !strncasecmp(text, name, len) && (!text[len] || text[len] == '.');
}

struct call_needs call_needs_of_name(const char *name)
{
	name = skip_prefix(name, "fields.") ?: name;
	if (starts_with_name(strchrnul(name, '.'), DESCRIPTOR_SUFFIX))
		return (struct call_needs){ .descriptors = true };
	array_for_each(field, &call_fields)
		if (starts_with_name(name, field->name))
			return (struct call_needs){ .pointees = 1U << field->pointee };
	return (struct call_needs){ 0 };
}

bool call_field_exists(const char *name)
{
	array_for_each(field, &call_fields)
		if (!strcasecmp(name, field->name))
			return true;
	return !strcasecmp(name, DESCRIPTOR_FIELD);
}

static void join_strings(struct bytes strings, struct buf *out)
{
	if (strings.len && !strings.data[strings.len - 1])
		strings.len--;
	for (size_t i = 0; i < strings.len; i++)
		buf_add_char(out, (char)(strings.data[i] ?: ' '));
}

void call_print_pointee(const struct call *call, enum pointee pointee, struct abi abi,
			struct buf *out)
{
	const struct pointee_value *value = &call->pointees[pointee];

	if (!value->is_known) {
		buf_add_str(out, UNKNOWN_POINTEE);
		return;
	}
	if (pointee != POINTEE_ADDRESS) {
		join_strings(value->bytes, out);
	} else if (!address_print(abi, value->bytes, out)) {
		buf_add_str(out, UNKNOWN_POINTEE);
		return;
	}
	if (value->is_cut)
		buf_add_str(out, CUT_MARK);
}
