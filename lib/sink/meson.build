# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('cell.c', 'json.c', 'json_string.c', 'reorder.c', 'sink.c', 'status.c', 'strace.c', 'table.c', 'text.c')
