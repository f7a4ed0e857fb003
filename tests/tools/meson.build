# SPDX-License-Identifier: LGPL-2.1-or-later
foreach name : ['load', 'markers', 'scsi-commands', 'sink', 'uring-writes', 'use-resolver']
  executable(name, name + '.c')
endforeach

executable('ask-together', 'ask-together.c', api_sources, dependencies: core_dep)

# Tests count its system calls, and a sanitizer would add some.
if not get_option('fuzz')
  executable('family', 'family.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
  executable('cpu-time', 'cpu-time.c', override_options: ['b_sanitize=none'])
  executable('lives', 'lives.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
  executable('server', 'server.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
  executable('odd-calls', 'odd-calls.c', override_options: ['b_sanitize=none'])
  executable('waiters', 'waiters.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endif

shared_module('pause-after-ioctl', 'pause-after-ioctl.c', name_prefix: '')

if get_option('mount')
  executable(
    'mount-short-of-memory',
    'short-of-memory.c',
    dependencies: [core_dep, fuse],
    link_args: wrap_allocators,
    objects: daemon.extract_all_objects(recursive: false),
  )
endif
