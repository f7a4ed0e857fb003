// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, int reason, const char *format, ...)
{
	char text[sizeof(error->message)], scratch[64];
	size_t len = 0;
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	/* Messages quote paths and names, which must not forge a line or a terminal sequence. */
	for (const char *c = text; *c && len + sizeof("\\xff") <= sizeof(error->message); c++) {
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			len += snprintf(error->message + len, sizeof("\\xff"), "\\x%02x", *c);
		else
			error->message[len++] = *c;
	}
	error->message[len] = '\0';
	if (reason)
		snprintf(error->message + len, sizeof(error->message) - len, ": %s",
			 strerror_r(reason, scratch, sizeof(scratch)));
}
