# SPDX-License-Identifier: LGPL-2.1-or-later
executable('count-events', 'count-events.c', dependencies: library_dep)
executable('slowest', 'slowest.c', dependencies: library_dep)
executable(
  'job',
  'job.c',
  c_args: '-fno-optimize-sibling-calls',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none', 'optimization=2'],
)
