# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'inflater.c',
  'input.c',
  'loader_pool.c',
  'pages.c',
  'plain_map.c',
  'saved.c',
  'status.c',
  'stream.c',
  'tasks.c',
  'tracing_data.c',
)

libzstd = dependency('libzstd', version: '>= 1.4', required: get_option('zstd'))
zlib = dependency('zlib', required: get_option('zlib'))
lib_deps += [libzstd, zlib]
lib_args += '-DHAVE_ZSTD=@0@'.format(libzstd.found().to_int())
lib_args += '-DHAVE_ZLIB=@0@'.format(zlib.found().to_int())
