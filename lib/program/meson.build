# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('files.c')

libdw = dependency('libdw', required: get_option('symbols'))
if libdw.found()
  lib_sources += files('elf_object.c')
  lib_deps += [libdw, dependency('libelf')]
else
  lib_sources += files('elf_none.c')
endif

lib_sources += files('address_spaces.c', 'cfi_apply.c', 'cfi_cache.c', 'machine.c', 'unwind.c')
lib_sources += libdw.found() ? files('cfi_expression.c', 'cfi_read.c') : files('cfi_none.c')
