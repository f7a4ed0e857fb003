// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/fields.h"

int fields_print(const struct place *place, struct buf *out, struct error *error)
{
	return 0;
}
