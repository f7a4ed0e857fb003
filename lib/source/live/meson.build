# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'clears.c',
  'copy.c',
  'cpu_buffer.c',
  'drain.c',
  'event_set.c',
  'follow.c',
  'formats.c',
  'freeze.c',
  'kernel_ring.c',
  'ledger.c',
  'live.c',
  'pump.c',
  'ring.c',
  'setup.c',
  'splice.c',
  'status.c',
  'tasks.c',
  'tracefs.c',
  'workbench.c',
)
lib_deps += dependency('libtracefs', version: '>= 1.6', include_type: 'system')
