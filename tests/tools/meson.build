# SPDX-License-Identifier: LGPL-2.1-or-later
foreach name : ['load', 'markers', 'sink']
  executable(name, name + '.c')
endforeach
