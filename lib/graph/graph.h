/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* function_graph records in the kernel's own layout, with other events as its comments. */
#pragma once

#include "sink/sink.h"

extern const struct sink graph_sink;
