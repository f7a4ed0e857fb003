# SPDX-License-Identifier: LGPL-2.1-or-later
sbindir = get_option('prefix') / get_option('sbindir')

# For -t fuse.tracefs-view.
install_symlink(
  'mount.fuse.tracefs-view',
  install_dir: sbindir,
  pointing_to: 'mount.tracefs-view',
)
if sbindir not in ['/sbin', '/usr/sbin']
  message('mount(8) does not look in', sbindir + ': see docs/install.md')
endif

foreach program : ['mount.tracefs-view', 'tfv']
  install_data(
    'bash' / program + '.bash',
    install_dir: get_option('datadir') / 'bash-completion/completions',
    rename: program,
  )
  install_data('zsh/_' + program, install_dir: get_option('zsh_completion_dir'))
endforeach
install_data(
  'tracefs-view.mount',
  install_dir: get_option('systemd_unit_dir'),
  rename: 'run-trace.mount',
)
