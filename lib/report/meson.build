# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'align.c',
  'flamegraph.c',
  'flames.c',
  'folded.c',
  'histogram.c',
  'labels.c',
  'report.c',
  'rows.c',
  'sinks.c',
  'totals.c',
)
