# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'cursor.c',
  'file_end.c',
  'merge.c',
  'reader.c',
  'resume.c',
  'event_filter.c',
  'view.c',
)
