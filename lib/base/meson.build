# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('buf.c', 'error.c', 'error_log.c', 'file.c', 'parse.c', 'thread.c')
