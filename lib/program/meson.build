# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'cache.c',
  'errand.c',
  'files.c',
  'handle.c',
  'jit_file.c',
  'jit_object.c',
  'perf_map.c',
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
    'elf_file.c',
    'elf_frames.c',
    'elf_lines.c',
    'elf_object.c',
    'elf_symbols.c',
    'plt.c',
    'program_file.c',
  )
  lib_deps += [libdw, dependency('libelf'), liblzma, libiberty]
else
  lib_sources += files('elf_none.c')
endif

lib_sources += files('address_spaces.c', 'cfi_apply.c', 'cfi_cache.c', 'machine.c', 'unwind.c')
lib_sources += libdw.found() ? files('cfi_expression.c', 'cfi_read.c') : files('cfi_none.c')
