# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'call_names.c',
  'kernel.c',
  'kernel_bits.c',
  'match.c',
  'names.c',
  'parse.c',
  'shown_names.c',
)
