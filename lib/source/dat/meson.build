# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('compressed_map.c', 'dat.c', 'parse.c', 'times.c')
