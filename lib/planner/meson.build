# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'calls.c',
  'events.c',
  'narrowing.c',
  'pass.c',
  'reading.c',
  'samples.c',
  'trace.c',
  'trigger.c',
  'unseen.c',
)
