# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('object_notes.c', 'object_usage.c', 'objects.c', 'stack.c', 'stack_record.c', 'symbols.c', 'symtab.c', 'tracing_code.c')
