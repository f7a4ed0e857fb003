# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'architecture.c',
  'boot_info.c',
  'capture.c',
  'capture_ring.c',
  'event_search.c',
  'events_dir.c',
  'file_ends.c',
  'inflater.c',
  'input.c',
  'kallsyms.c',
  'lineage.c',
  'loader_pool.c',
  'open.c',
  'plain_map.c',
  'saved.c',
  'saved_pages.c',
  'saved_status.c',
  'saved_stream.c',
  'saved_tgids.c',
  'scope.c',
  'source.c',
  'tracing_data.c',
  'types.c',
)

libseccomp = dependency('libseccomp', version: '>= 2.5', required: get_option('seccomp'))
lib_deps += libseccomp
lib_args += '-DHAVE_SECCOMP=@0@'.format(libseccomp.found().to_int())

libzstd = dependency('libzstd', version: '>= 1.4', required: get_option('zstd'))
zlib = dependency('zlib', required: get_option('zlib'))
lib_deps += [libzstd, zlib]
lib_args += '-DHAVE_ZSTD=@0@'.format(libzstd.found().to_int())
lib_args += '-DHAVE_ZLIB=@0@'.format(zlib.found().to_int())

# It is one header, with no pkg-config file.
cc.has_header('uthash.h', required: true)

subdir('live')
subdir('dat')
subdir('perf')
subdir('recording')
