# SPDX-License-Identifier: LGPL-2.1-or-later
libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('btf'))
lib_deps += libbpf
lib_sources += files(libbpf.found() ? ['btf_file.c', 'enums_btf.c', 'prototypes_btf.c'] : 'btf_none.c')
