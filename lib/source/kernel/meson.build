# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files(
  'architecture.c',
  'boot_info.c',
  'events_dir.c',
  'kallsyms.c',
  'task_table.c',
)

libseccomp = dependency('libseccomp', version: '>= 2.5', required: get_option('seccomp'))
lib_deps += libseccomp
lib_args += '-DHAVE_SECCOMP=@0@'.format(libseccomp.found().to_int())
