# SPDX-License-Identifier: LGPL-2.1-or-later
tfv = executable('tfv', files('command.c', 'main.c', 'output.c'), dependencies: library_dep, install: true)

install_data(
  'completion.bash',
  install_dir: get_option('datadir') / 'bash-completion/completions',
  rename: 'tfv',
)
