# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'buffer_pool.c',
  'copy.c',
  'document.c',
  'exec.c',
  'executor.c',
  'index_cache.c',
  'piece_index.c',
  'pipeline.c',
  'producer.c',
  'readahead.c',
  'spool.c',
)
