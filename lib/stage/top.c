// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/top.h"

int top_stage_create(struct reader *reader, struct stage **ret, struct error *error)
{
	return fail(error, -ENOSYS, "top= is not built yet");
}
