# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('address.c', 'fields.c', 'signature.c')
