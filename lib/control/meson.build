# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'apply.c',
  'control.c',
  'copies.c',
  'cover.c',
  'events.c',
  'first_states.c',
  'family.c',
  'guard.c',
  'kernel_error.c',
  'lease.c',
  'leftovers.c',
  'library.c',
  'limits.c',
  'lookups.c',
  'marker_copies.c',
  'pointee_plan.c',
  'pointees.c',
  'probes.c',
  'program.c',
  'readers.c',
  'ringless.c',
  'root.c',
  'root_pids.c',
  'sampling.c',
  'setup.c',
  'stack_counters.c',
  'start.c',
  'tasks.c',
  'trace.c',
  'tracer.c',
  'user_stacks.c',
  'workers.c',
)

libelf = dependency('libelf', required: get_option('elf'))
lib_sources += files(libelf.found() ? 'symbol_elf.c' : 'symbol_none.c')
lib_deps += libelf
