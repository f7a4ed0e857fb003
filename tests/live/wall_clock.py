# SPDX-License-Identifier: LGPL-2.1-or-later
"""span=state with stack=, against the times that a program measures for itself."""

import shutil
import subprocess
from collections import Counter

import case
import rig
from case import run

TOLERANCE = 0.1


class WallClock(case.LiveCase):
    def trace(self, path):
        """The answer, and the ns that passed in each function and the ns of CPU among them. The program is then gone."""
        answer, program = self.new_path("answer"), shutil.copy(rig.TOOLS / "planted-times", self.scratch)
        lines = run(rig.TFV, "-o", answer, path, "--", program).decode().splitlines()
        (self.scratch / "planted-times").unlink()
        return answer, {name: (int(passed), int(cpu)) for name, passed, cpu in map(str.split, lines)}

    def assert_shown(self, folded, planted):
        times = {name: Counter() for name in planted}
        for line in folded.read_text().splitlines():
            frames, _, weight = line.rpartition(" ")
            for name in planted.keys() & frames.split(";"):
                self.assertIn(f";main;{name}", frames)
                times[name][frames.split(";")[1]] += int(weight)
        for name, (passed, cpu) in planted.items():
            print(f"{name}: {times[name].total() / passed - 1:+.2%} of {passed / 10**6:.0f} ms; {dict(times[name])}")
            self.assertAlmostEqual(times[name].total() / passed, 1, delta=TOLERANCE, msg=name)
        # Running time also has what interrupts and a host took, and a waiter may wait long for a CPU too.
        self.assertGreater(times["compute"]["running"], planted["compute"][1] * (1 - TOLERANCE))
        self.assertEqual(times["compute"]["sleeping"], 0)
        self.assertGreater(times["take_a_nap"]["sleeping"], 150 * 10**6 * (1 - TOLERANCE))
        self.assertGreater(times["wait_for_lock"]["sleeping"], times["wait_for_lock"]["running"])

    def test_planted_times_show_live(self):
        self.assert_shown(*self.trace("span=state/stack=user/folded"))

    def test_planted_times_show_in_an_export_once_the_program_has_gone(self):
        export, planted = self.trace("span=state/stack=user/trace.dat")
        trace = self.open(export)
        self.assert_shown(trace / "span=state/stack=user/folded", planted)
        sums = [{str(row["keys"]): row["sum"] for row in rig.records(trace / view / "by=pid,comm,state/summary.jsonl")
                 if "keys" in row} for view in ("span=state", "span=state/stack=user")]
        self.assertEqual(*sums)

    def test_a_stream_does_not_wait_for_the_sample_of_a_task_that_sleeps_on(self):
        cat = self.spawn("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        mount = self.mount_instance(self.new_instance())
        stream = self.follow(mount / f"start/sample=1/follow={cat.pid}/span=oncpu/stack=user/events.jsonl")
        cat.stdin.write(b"x")
        cat.stdout.read(1)
        stream.await_match(rb'"state":"S".*"\[not sampled]"')
