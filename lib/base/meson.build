# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'arena.c',
  'array.c',
  'block_device.c',
  'buf.c',
  'cpu_set.c',
  'digits.c',
  'error.c',
  'error_log.c',
  'escape.c',
  'file.c',
  'hash_map.c',
  'nearest.c',
  'parse.c',
  'pid_namespace.c',
  'proc_reader.c',
  'process.c',
  'quantity.c',
  'thread.c',
)

# uthash is one header, with no pkg-config file.
cc.has_header('uthash.h', required: true)
