/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What opening a file takes if its path has a view or a field of cgroups. */
#pragma once

#include "tree/place.h"

/* Finds the cgroups that its views name, and has a running buffer follow its tasks among them. */
int place_prepare_cgroups(struct place *place, bool is_other_user, struct error *error);
