/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which event types there are, without a look at any event. Each call appends to a list. */
#pragma once

#include "source/source.h"

/* Those that are enabled in @instance, or that it holds. For a saved trace, all that it describes.
 */
int instance_list_types(struct instance *instance, struct type_list *list, struct error *error);

/* All that match @pattern, as event= has it, whether or not they are in use. */
int source_list_types(struct source *source, const char *pattern, struct type_list *list,
		      struct error *error);
