# SPDX-License-Identifier: LGPL-2.1-or-later
executable('count-events', 'count-events.c', dependencies: library_dep)
executable('slowest', 'slowest.c', dependencies: library_dep)
