# SPDX-License-Identifier: LGPL-2.1-or-later
project(
  'tracefs-view',
  'c',
  version: '0.3.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
feature_args = ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64']
add_project_arguments(
  feature_args,
  '-DTFV_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-unused-parameter',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
  ),
  language: 'c',
)

subdir('lib')
subdir('tfv')
if get_option('mount')
  subdir('fs')
  subdir('packaging')
endif
subdir('docs')
subdir('examples')
if get_option('tests')
  subdir('tests')
endif
