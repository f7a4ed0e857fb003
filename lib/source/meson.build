# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'capture.c',
  'events_dir.c',
  'file_ends.c',
  'open.c',
  'saved.c',
  'saved_stream.c',
  'source.c',
)
subdir('live')
subdir('dat')
subdir('recording')
