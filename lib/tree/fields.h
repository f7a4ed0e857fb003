/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The `fields` file: each event type in view, with its fields and their types. */
#pragma once

#include "tree/place.h"

int fields_print(const struct place *place, struct buf *out, struct error *error);
