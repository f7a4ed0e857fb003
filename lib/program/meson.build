# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'cache.c',
  'errand.c',
  'files.c',
  'handle.c',
  'jit_file.c',
  'jit_object.c',
  'perf_map.c',
  'spelling.c',
)

# The feature needs all three.
symbols = get_option('symbols')
liblzma = dependency('liblzma', required: symbols)
demangle_h = cc.has_header('libiberty/demangle.h') ? 'libiberty/demangle.h' : 'demangle.h'
libiberty = cc.find_library('iberty', has_headers: demangle_h, required: symbols)
libdw = dependency('libdw', required: symbols.require(liblzma.found() and libiberty.found()))
if libdw.found()
  lib_sources += files(
    'access.c',
    'debug_file.c',
    'debuginfod.c',
    'demangle.c',
    'dwarf_parts.c',
    'elf_frames.c',
    'elf_lines.c',
    'elf_object.c',
    'program_file.c',
  )
  lib_deps += [libdw, liblzma, libiberty]
else
  lib_sources += files('elf_none.c')
endif
lib_args += '-DHAVE_LIBDW=@0@'.format(libdw.found().to_int())

# A uprobe's symbol can be found with libelf alone.
libelf = dependency('libelf', required: libdw.found() ? true : get_option('elf'))
if libelf.found()
  lib_sources += files('elf_file.c', 'elf_symbols.c', 'functions.c', 'plt.c')
  lib_sources += libdw.found() ? [] : files('debug_none.c')
  lib_deps += libelf
else
  lib_sources += files('functions_none.c')
endif

lib_sources += files('address_spaces.c', 'cfi_apply.c', 'cfi_cache.c', 'machine.c', 'unwind.c')
lib_sources += libdw.found() ? files('cfi_expression.c', 'cfi_read.c') : files('cfi_none.c')
