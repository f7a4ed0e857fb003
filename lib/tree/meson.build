# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'cgroups.c',
  'fields.c',
  'files.c',
  'hints.c',
  'links.c',
  'opening.c',
  'path.c',
  'place.c',
  'refusal.c',
)
