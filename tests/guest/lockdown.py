# SPDX-License-Identifier: LGPL-2.1-or-later
"""A tracefs with nothing in it. Boot the guest with GUEST_APPEND=lockdown=confidentiality for the first class."""

import case
import rig
from case import run


@case.tagged("boot")
class Lockdown(case.MountCase):
    def test_each_way_in_names_the_lockdown(self):
        self.assertIn(b"lockdown", run(rig.TFV, "span=syscall/summary", "--", "true", status=125))
        self.assertIn(b"lockdown", run(rig.TFV, "history", status=1))
        for options in "nostart", "enable=sched":
            self.assert_no_mount(1, "lockdown", self.mount_point(), "-o", options)


class NoLockdown(case.GuestCase):
    def test_an_empty_directory_of_tracefs_is_only_the_wrong_path(self):
        self.assertIn(b"not the top of tracefs", run(rig.TFV, "-i", rig.TRACEFS / "instances", "history", status=1))
