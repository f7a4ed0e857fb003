# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('c_type.c', 'catalog.c', 'event_type.c', 'record.c', 'sample.c', 'type_builder.c')

subdir('format')
subdir('print')
subdir('helpers')
subdir('symbols')
subdir('btf')
