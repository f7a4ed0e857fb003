# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('call.c', 'functions.c', 'graph.c', 'margin.c')
