# SPDX-License-Identifier: LGPL-2.1-or-later
scdoc = find_program('scdoc', native: true, required: get_option('man'))
if scdoc.found()
  foreach page : ['libtracefs-view.3', 'mount.tracefs-view.8', 'tfv.1', 'tracefs-view.5']
    custom_target(
      page,
      capture: true,
      command: scdoc,
      feed: true,
      input: page + '.scd',
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
      output: page,
    )
  endforeach
endif
