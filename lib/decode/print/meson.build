# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'argument.c',
  'conversion.c',
  'eval.c',
  'field_text.c',
  'pointer.c',
  'printer.c',
  'record_cache.c',
)
