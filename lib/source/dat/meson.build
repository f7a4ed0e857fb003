# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('compressed_map.c', 'dat.c', 'input.c', 'parse.c')

libzstd = dependency('libzstd', version: '>= 1.4', required: get_option('zstd'))
lib_deps += libzstd
lib_args += '-DHAVE_ZSTD=@0@'.format(libzstd.found().to_int())
