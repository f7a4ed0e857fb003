# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'attach.c',
  'channels.c',
  'counters.c',
  'ending.c',
  'hits.c',
  'perf_ring.c',
  'pids.c',
  'processes.c',
  'sampler.c',
  'samples.c',
  'streams.c',
  'thread.c',
  'whole_stacks.c',
)
