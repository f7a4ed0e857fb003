# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'batch.c',
  'block.c',
  'builder.c',
  'clock.c',
  'frame_fields.c',
  'image.c',
  'notes.c',
  'packer.c',
  'pool.c',
  'position.c',
  'rewrite.c',
  'stack.c',
  'subbuf.c',
  'wall.c',
)
