# SPDX-License-Identifier: LGPL-2.1-or-later
# Without libFuzzer, each target replays its seeds and past finds as an ordinary test.
foreach name : ['dat', 'format', 'history', 'perf', 'question', 'record', 'subbuf', 'unwind', 'view']
  if get_option('fuzz')
    executable('fuzz-' + name, name + '.c', dependencies: support, link_args: '-fsanitize=fuzzer')
  else
    test(
      'corpus-' + name,
      executable('replay-' + name, name + '.c', 'replay.c', dependencies: support),
      args: meson.current_source_dir() / 'corpus' / name,
      protocol: 'tap',
      timeout: 120,
    )
  endif
endforeach
