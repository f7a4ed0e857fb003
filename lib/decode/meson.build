# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'argument.c',
  'builtin_formats.c',
  'c_type.c',
  'catalog.c',
  'conversion.c',
  'eval.c',
  'event_type.c',
  'expr.c',
  'field_display.c',
  'field_text.c',
  'helpers.c',
  'lexer.c',
  'own_helpers.c',
  'parser.c',
  'parser_input.c',
  'pointer.c',
  'printer.c',
  'program.c',
  'record.c',
  'record_cache.c',
  'symbols.c',
  'symtab.c',
)

libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('btf'))
lib_deps += libbpf
lib_sources += files(libbpf.found() ? 'enums_btf.c' : 'enums_none.c')
