// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/constants.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buf.h"
#include "syscall/families.h"

/* The kernel's. The C library's SIGRTMIN is higher, since it keeps some for itself. */
#define FIRST_REAL_TIME_SIGNAL 32
#define LAST_SIGNAL 64
#define SIGNAL_NAME_SIZE 16

const char *constants_name(const struct constants *family, uint32_t value)
{
	for (size_t i = 0; i < family->value_count; i++)
		if (family->items[i].value == value)
			return family->items[i].name;
	return NULL;
}

bool constants_find(const struct constants *family, const char *name, uint32_t *ret)
{
	for (const struct constant *constant = family->items; constant->name; constant++) {
		if (!strcmp(constant->name, name)) {
			*ret = constant->value;
			return true;
		}
	}
	return false;
}

static bool has_all(uint64_t bits, uint32_t wanted)
{
	return (bits & wanted) == wanted;
}

/* O_SYNC has the bit of O_DSYNC, and stands for both. */
static bool is_part_of_another(const struct constants *family, uint32_t flag, uint64_t bits)
{
	for (const struct constant *other = family->items + family->value_count; other->name;
	     other++)
		if (other->value != flag && has_all(other->value, flag) &&
		    has_all(bits, other->value))
			return true;
	return false;
}

static void add_term(struct buf *out, size_t start, const char *name)
{
	if (out->len > start)
		buf_add_char(out, '|');
	buf_add_str(out, name);
}

void constants_print(const struct constants *family, uint64_t value, struct buf *out)
{
	const char *name = constants_name(family, value & family->value_mask);
	uint64_t left = value;
	size_t start = out->len;

	if (name) {
		buf_add_str(out, name);
		left &= ~(uint64_t)family->value_mask;
	}
	for (const struct constant *flag = family->items + family->value_count; flag->name;
	     flag++) {
		/* A flag of no bits, such as PROT_NONE, names the lack of any other. */
		if (flag->value ? !has_all(left, flag->value) : value || out->len > start)
			continue;
		if (is_part_of_another(family, flag->value, left))
			continue;
		add_term(out, start, flag->name);
		left &= ~(uint64_t)flag->value;
	}
	if (left || out->len == start) {
		add_term(out, start, "");
		buf_printf(out, "%#" PRIx64, left);
	}
}

/* NULL if it has no name. */
static const char *name_signal(int number, enum dialect dialect, char room[SIGNAL_NAME_SIZE])
{
	if (!constants_hold(&signal_constants, dialect) || number > LAST_SIGNAL)
		return NULL;
	if (number < FIRST_REAL_TIME_SIGNAL)
		return constants_name(&signal_constants, number);
	if (number == FIRST_REAL_TIME_SIGNAL)
		return "SIGRTMIN";
	snprintf(room, SIGNAL_NAME_SIZE, "SIGRT_%d", number - FIRST_REAL_TIME_SIGNAL);
	return room;
}

void signal_print(int number, enum dialect dialect, struct buf *out)
{
	char room[SIGNAL_NAME_SIZE];
	const char *name = name_signal(number, dialect, room);

	if (name)
		buf_add_str(out, name);
	else
		buf_printf(out, "%d", number);
}

int signal_named(const char *name, enum dialect dialect)
{
	char room[SIGNAL_NAME_SIZE];
	uint32_t value;

	if (!constants_hold(&signal_constants, dialect))
		return 0;
	if (constants_find(&signal_constants, name, &value))
		return (int)value;
	for (int number = FIRST_REAL_TIME_SIGNAL; number <= LAST_SIGNAL; number++)
		if (!strcmp(name, name_signal(number, dialect, room)))
			return number;
	return 0;
}
