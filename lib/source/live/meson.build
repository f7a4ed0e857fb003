# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'drain.c',
  'event_set.c',
  'follow.c',
  'formats.c',
  'freeze.c',
  'live.c',
  'pump.c',
  'ring.c',
  'setup.c',
  'status.c',
  'tasks.c',
  'tracefs.c',
  'workbench.c',
)
lib_deps += dependency('libtracefs', version: '>= 1.6', include_type: 'system')
