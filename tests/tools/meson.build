# SPDX-License-Identifier: LGPL-2.1-or-later
foreach name : ['load', 'markers', 'sink']
  executable(name, name + '.c')
endforeach

if get_option('mount')
  wrapped = []
  foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup']
    wrapped += '-Wl,--wrap=' + name
  endforeach
  executable(
    'mount-short-of-memory',
    'short-of-memory.c',
    dependencies: [core_dep, fuse],
    link_args: wrapped,
    objects: daemon.extract_all_objects(recursive: false),
  )
endif
