# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('cursor.c', 'merge.c', 'reader.c', 'sieve.c', 'view.c')
