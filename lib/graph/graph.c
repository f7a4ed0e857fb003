// SPDX-License-Identifier: LGPL-2.1-or-later
#include "graph/graph.h"

const struct sink graph_sink;
