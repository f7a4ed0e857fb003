# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('objects.c', 'stack.c', 'stack_record.c', 'symbols.c', 'symtab.c')
