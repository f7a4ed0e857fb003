# SPDX-License-Identifier: LGPL-2.1-or-later
cmocka = dependency('cmocka')
# The oracle in differential tests.
libtraceevent = dependency('libtraceevent', include_type: 'system')

# Each directory adds { name: sources } here.
unit_tests = {}
subdir('core')
subdir('decode')
subdir('json')
subdir('filter')
subdir('dat')
subdir('recording')

foreach name, sources : unit_tests
  program = executable(
    'test-' + name,
    sources,
    c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
    dependencies: [core_dep, cmocka, libtraceevent],
  )
  test(name, program, env: { 'CMOCKA_MESSAGE_OUTPUT': 'TAP' }, suite: 'unit', timeout: 120)
endforeach
