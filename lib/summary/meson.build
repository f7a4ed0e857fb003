# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'aggregator.c',
  'align.c',
  'flamegraph.c',
  'flames.c',
  'folded.c',
  'frames.c',
  'groups.c',
  'histogram.c',
  'key_table.c',
  'report.c',
  'rows.c',
  'summary.c',
  'stats.c',
  'totals.c',
  'wide.c',
)
