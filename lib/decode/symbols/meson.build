# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('stack.c', 'symbols.c', 'symtab.c')
