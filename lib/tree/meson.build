# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('copy.c', 'files.c', 'place.c')
