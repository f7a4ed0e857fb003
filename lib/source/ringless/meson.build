# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('instance.c', 'ringless.c', 'streams.c')
