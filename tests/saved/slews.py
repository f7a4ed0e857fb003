# SPDX-License-Identifier: LGPL-2.1-or-later
"""The time of day of a saved trace whose system's clock was slewed."""

import random

import case
import rig
import traces
from traces import SECOND

TICK = traces.Type("test:tick", ["int n"])
OFFSET = 1798217270 * SECOND


class Slews(case.SavedCase):
    def walls(self, trace, view=""):
        return [rig.nanoseconds(event["wall"]) for event in rig.records(trace / f"time=wall/{view}history.jsonl")]

    def test_rates_hold_in_answers_in_bounds_and_in_exports_of_any_part(self):
        choice = random.Random(1)
        notes, events, expected, offset = "", [], [], OFFSET
        for second, rate in enumerate([0, SECOND // 10, -SECOND // 10, 83333333, 0, -1234], 100):
            notes += f"# wall 0 {second * SECOND} {offset}{f' {rate:+}' if rate else ''}\n"
            for since in sorted(choice.sample(range(SECOND), 3)):
                events.append(TICK(second * SECOND + since))
                expected.append(events[-1].time + offset + int(since * rate / SECOND))
            offset += rate
        trace = self.open_trace(events, notes=notes)
        self.assertEqual(self.walls(trace), expected)
        for n, wall in enumerate(expected):
            point = f"@{wall // SECOND}.{wall % SECOND:09}"
            self.assertEqual(self.walls(trace, f"since={point}/until={point}/"), [wall], n)
        for name in "trace.dat", "trace.perf", "perf.data":
            copy = self.new_path(name)
            copy.write_bytes((trace / "last=14" / name).read_bytes())
            self.assertEqual(self.walls(self.open(copy)), expected[-14:], name)

    def test_perfetto_gets_a_snapshot_of_the_clocks_for_each_half_millisecond(self):
        def varint(number):
            return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

        trace = self.open_trace([TICK(SECOND), TICK(2 * SECOND)], notes=f"# wall 0 {SECOND} {OFFSET} +{SECOND // 10}\n")
        export = (trace / "trace.pftrace").read_bytes()
        for n in range(201):
            self.assertIn(varint(OFFSET + SECOND + n * 5500000), export, n)

    def test_a_rate_that_no_kernel_has_is_no_time_of_day(self):
        for rate in "-1000000000", "+99999999999999999999", "5", "+", "+1x":
            trace = self.open_trace([TICK(SECOND)], notes=f"# wall 0 0 {OFFSET} {rate}\n")
            self.assert_refused(trace, "time=wall/history", "has no time of day")
