# SPDX-License-Identifier: LGPL-2.1-or-later
fuse = dependency('fuse3', version: '>= 3.11', include_type: 'system')

daemon = executable(
  'mount.tracefs-view',
  files(
    'attributes.c',
    'daemon.c',
    'directory.c',
    'evictor.c',
    'file_ops.c',
    'main.c',
    'mount_point.c',
    'node.c',
    'open_file.c',
    'options.c',
    'placeholder.c',
    'remount.c',
    'session.c',
    'status.c',
  ),
  c_args: '-DFUSE_USE_VERSION=35',
  dependencies: [core_dep, fuse],
  install: true,
  install_dir: get_option('sbindir'),
)
