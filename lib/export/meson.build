# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('bundle.c', 'export_usage.c', 'perf_data.c', 'systrace.c', 'trace_dat.c')
