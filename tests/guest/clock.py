# SPDX-License-Identifier: LGPL-2.1-or-later
"""A wrong clock makes every test that traces for a time fail for no visible reason."""

import time
from pathlib import Path

import case


class Clock(case.GuestCase):
    def test_the_guests_clock_keeps_time_with_qemus(self):
        rtc = Path("/sys/class/rtc/rtc0/since_epoch")
        start, before = time.monotonic(), int(rtc.read_text())
        time.sleep(2)
        after, end = int(rtc.read_text()), time.monotonic()
        # Each bound holds however long the guest is kept waiting.
        self.assertTrue(2 <= after - before <= end - start + 1, (before, after, start, end))
