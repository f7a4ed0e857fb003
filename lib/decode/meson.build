# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'argument.c',
  'blk.c',
  'builtin_formats.c',
  'c_type.c',
  'catalog.c',
  'conversion.c',
  'eval.c',
  'event_type.c',
  'expr.c',
  'field_display.c',
  'field_text.c',
  'function_args.c',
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
  'scsi.c',
  'subsystem_helpers.c',
  'symbols.c',
  'symtab.c',
)

libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('btf'))
lib_deps += libbpf
lib_sources += files(libbpf.found() ? ['btf_file.c', 'enums_btf.c', 'prototypes_btf.c'] : 'btf_none.c')
