# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'clause.c',
  'cursor.c',
  'cutter.c',
  'event_filter.c',
  'file_end.c',
  'gather.c',
  'merge.c',
  'plan.c',
  'prefetch.c',
  'reader.c',
  'resume.c',
  'search.c',
  'seek.c',
  'stack_wait.c',
  'view.c',
  'written_time.c',
)
