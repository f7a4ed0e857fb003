# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'events.c',
  'excerpt.c',
  'fact_table.c',
  'fields.c',
  'history.c',
  'infer.c',
  'stamp.c',
  'store.c',
)
