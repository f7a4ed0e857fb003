# SPDX-License-Identifier: LGPL-2.1-or-later
"""Times of day on the running kernel."""

import shutil
import time

import case
import rig
from traces import SECOND

EXPORTS = "trace.dat", "trace.perf", "perf.data"


class Live(case.LiveCase):
    def test_a_marker_has_the_time_of_its_write_live_recorded_and_exported(self):
        def check(mount):
            events = rig.records(mount / "time=wall/history.jsonl")
            self.assertEqual(len(events), 1)
            self.assertTrue(before - 10**6 < rig.nanoseconds(events[0]["wall"]) < after + 10**6, (before, events, after))

        for clock in "local", "mono", "tai":
            with self.subTest(clock), rig.new_instance(clock) as instance:
                instance.set("trace_clock", clock)
                with rig.mounted("none", f"instance={instance.name},record={self.scratch / clock}") as mount:
                    with (instance.path / "trace_marker").open("wb", buffering=0) as marker:
                        before, _, after = time.time_ns(), marker.write(b"now"), time.time_ns()
                    check(mount)
                    for export in EXPORTS:
                        check(self.mount(shutil.copyfile(mount / export, self.scratch / f"{clock}-{export}")))
                    earlier = f"@{before // SECOND - 1}"
                    for view, count in (f"since={earlier}", 1), (f"until={earlier}", 0), ("since=+0s", 1), ("since=+1s", 0):
                        self.assertEqual(len(rig.records(mount / view / "history.jsonl")), count, view)
                check(self.mount(self.scratch / clock))

    def test_a_clock_that_counts_has_none(self):
        instance = self.new_instance()
        instance.set("trace_clock", "counter")
        mount = self.mount("none", f"instance={instance.name}")
        self.assert_refused(mount, "time=wall/history", "the counter clock does not count seconds")
        self.assert_refused(mount, "trace.pftrace", "the counter clock")
