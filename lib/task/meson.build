# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'answers.c',
  'cgroups.c',
  'events.c',
  'excerpt.c',
  'exits.c',
  'fact_table.c',
  'fields.c',
  'history.c',
  'infer.c',
  'life.c',
  'nspid.c',
  'stamp.c',
  'store.c',
)
