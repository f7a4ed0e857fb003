// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/sink.h"

const struct sink csv_sink, tsv_sink;
