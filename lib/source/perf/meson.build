# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'appender.c',
  'blocks.c',
  'events.c',
  'format.c',
  'intake.c',
  'parse.c',
  'perf.c',
  'sorter.c',
  'switches.c',
)
