# SPDX-License-Identifier: LGPL-2.1-or-later
"""Views as directories."""

import itertools
import os
import threading

import case
import random_views
import rig
from case import CAPTURE


class Views(case.MountCase):
    def setUp(self):
        super().setUp()
        self.trace = self.mount(CAPTURE)

    def look_up(self, numbers):
        for number in numbers:
            os.stat(f"{self.trace.path}/comm={number:0240}")

    def test_each_view_and_random_stacks_of_them_equal_filtering_the_whole_json(self):
        random_views.check(self.trace.path, rig.scaled(600))

    def test_views_are_limited_to_64_at_once(self):
        self.assertEqual((self.trace / ("cpu=0/" * 64) / "history").read_bytes(), (self.trace / "cpu0/history").read_bytes())
        self.assert_refused(self.trace, "cpu=0/" * 65 + "history", "no more than 64 views")

    def test_a_view_is_a_directory_that_one_can_be_in_however_many_others_are_looked_up(self):
        views = "pid=185", "cpu=1/event=sched_switch", "last=5/cpu0"
        places = [f"/proc/{self.spawn('sleep', 'infinity', cwd=self.trace / view).pid}/cwd" for view in views]
        self.look_up(range(12000))
        # A directory that the kernel has dropped has " (deleted)" after its name.
        self.assertEqual(list(map(os.readlink, places)), [str(self.trace / view) for view in views])
        self.assertEqual(case.run("readlink", "/proc/self/cwd", cwd=f"{places[2]}/..").decode(),
                         f"{self.trace / 'last=5'}\n")
        self.assertEqual(case.run("cat", f"{places[1]}/history"),
                         (self.trace / "cpu1/event=sched%3A*sw*/history").read_bytes())

    @case.tagged("plain", "slow")
    def test_thousands_of_views_do_not_pile_up(self):
        start = self.trace.memory("RssAnon")
        self.look_up(range(4000))
        full = self.trace.memory("RssAnon")
        self.look_up(range(4000, 44000))
        # Kept, they would take ten times as much as the first 4,000.
        self.assertLess(self.trace.memory("RssAnon") - full, 2 * (full - start))

    def test_sigterm_ends_the_daemon_while_views_are_being_looked_up_and_dropped(self):
        def look_up_for_ever(first):
            try:
                self.look_up(range(first, first + 3000))
            finally:
                busy.wait()
            rig.attempt(lambda: self.look_up(itertools.count(first + 3000)))

        busy = threading.Barrier(4)
        clients = [threading.Thread(target=look_up_for_ever, args=[n * 10**6], daemon=True) for n in range(3)]
        for client in clients:
            client.start()
        busy.wait()
        self.trace.unmount()
        self.assertFalse(case.is_mounted(self.trace.path))
