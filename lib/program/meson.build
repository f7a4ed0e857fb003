# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('files.c')

libdw = dependency('libdw', required: get_option('symbols'))
if libdw.found()
  lib_sources += files('elf_object.c')
  lib_deps += [libdw, dependency('libelf')]
else
  lib_sources += files('elf_none.c')
endif
