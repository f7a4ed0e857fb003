# SPDX-License-Identifier: LGPL-2.1-or-later
fixtures = meson.current_source_dir() / 'fixtures'
support = declare_dependency(
  compile_args: '-DFIXTURES="@0@"'.format(fixtures),
  dependencies: core_dep,
  include_directories: include_directories('.'),
  link_with: static_library('support', 'lib/fake_source.c', 'lib/support.c', dependencies: core_dep),
)

wrap_allocators = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup']
  wrap_allocators += '-Wl,--wrap=' + name
endforeach

subdir('unit')
subdir('fuzz')
subdir('tools')
