// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libelf. */
#include "program/functions.h"

int functions_find(const struct function_request *request, struct function_offsets *ret,
		   struct error *error)
{
	return fail(
		error, -EINVAL,
		"this build has no libelf, and cannot find %s in %s: give its offset, as 0x1a40",
		request->name, request->path);
}
