// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"

#define ESCAPED_BYTE_LEN (sizeof("\\xff") - 1)

/* Messages quote paths and names. This allocates nothing, since memory may be what is lacking. */
static size_t set_escaped(struct error *error, const char *text)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
	size_t len = 0;

	while (at < end) {
		bool is_control;
		size_t count = next_character(at, end - at, &is_control);

		if (len + count * ESCAPED_BYTE_LEN >= sizeof(error->message))
			break;
		for (; count--; at++) {
			if (is_control)
				len += snprintf(error->message + len, ESCAPED_BYTE_LEN + 1,
						"\\x%02x", *at);
			else
				error->message[len++] = (char)*at;
		}
	}
	error->message[len] = '\0';
	return len;
}

void error_format(struct error *error, int reason, const char *format, ...)
{
	char text[sizeof(error->message)], scratch[64];
	size_t len;
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	len = set_escaped(error, text);
	if (reason)
		snprintf(error->message + len, sizeof(error->message) - len, ": %s",
			 strerror_r(reason, scratch, sizeof(scratch)));
}
