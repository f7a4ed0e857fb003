# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('document.c', 'json.c', 'json_string.c', 'raw.c', 'status.c', 'text.c')
