# SPDX-License-Identifier: LGPL-2.1-or-later
api_sources = files('event.c', 'reader.c', 'source.c', 'stack.c', 'summary.c', 'table.c')
version_script = files('libtracefs-view.sym')
library = shared_library(
  'tracefs-view',
  api_sources,
  dependencies: core_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libtracefs-view.sym',
  link_depends: version_script,
  version: '0.3.0',
)
library_dep = declare_dependency(
  include_directories: include_directories('../../include'),
  link_with: library,
)

install_headers('../../include/tracefs-view.h')
import('pkgconfig').generate(
  name: 'tracefs-view',
  description: 'Read the Linux kernel\'s trace buffers, and saved traces',
  libraries: ['-L${libdir}', '-ltracefs-view'],
)
