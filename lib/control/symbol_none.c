// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libelf. */
#include "control/program.h"

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int program_find_symbol(int fd, const char *name, const char *symbol, uint64_t *ret,
			struct error *error)
{
	return fail(
		error, -EINVAL,
		"this build has no libelf, and cannot find %s in %s: give its offset, as 0x1a40",
		symbol, name);
}
