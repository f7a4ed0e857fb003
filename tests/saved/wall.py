# SPDX-License-Identifier: LGPL-2.1-or-later
"""Times of day."""

import os
from datetime import datetime
from unittest import mock

import case
import rig
import traces
from traces import SECOND

TICK = traces.Type("test:tick", ["int n"])
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
EXPORTS = "trace.dat", "trace.perf", "perf.data"


def note(time, wall_text):
    return f"# wall 0 {time} {int(datetime.fromisoformat(wall_text).timestamp()) * SECOND - time}\n"


class Saved(case.SavedCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, TZ=BERLIN))

    def ticks(self, notes=note(100 * SECOND, "2026-12-25T17:47:50+01:00"), step=SECOND // 2):
        return self.open_trace([TICK(100 * SECOND + n * step, n=n) for n in range(8)], notes=notes)

    def numbers(self, trace, view):
        return [event["fields"]["n"] for event in rig.records(trace / view / "history.jsonl")]

    def test_every_form_prints_it_in_the_daemons_zone(self):
        wall = self.ticks() / "time=wall/filter=n==3"
        self.assertIn(" ..... 2026-12-25T17:47:51.500000+01:00: tick: n=3\n", (wall / "history").read_text())
        self.assertEqual([(event["time"], event["wall"]) for event in rig.records(wall / "history.jsonl")],
                         [("101.500000000", "2026-12-25T17:47:51.500000000+01:00")])
        self.assertEqual(case.csv_rows(wall / "history.csv")[1][0], "2026-12-25T17:47:51.500000000+01:00")
        self.assertIn("time: 2026-12-25T17:47:51.000000000+01:00\n", (wall / "every=1s/summary").read_text())

    def test_a_time_as_people_write_it(self):
        trace = self.ticks()
        for text in ["2026-12-25T17:47:51.5", "2026-12-25 17:47:51,500", "2026-12-25t16:47:51.5z",
                     "2026-12-25 16:47:51.5 UTC", "2026-12-25T11:47:51.500000000-05:00",
                     "2026-12-25 22:17:51.5 +0530", "2026-12-25T17:47:51.5+01",
                     "17:47:51.5", " 17:47:51.5 ", "16:47:51.5Z", "@1798217271.5", "+1.5s", "+1500ms", "+1.5", "101.5"]:
            self.assertEqual(self.numbers(trace, f"since={text}/until={text}"), [3], text)
        for view, count in ("since=2026-12-25", 8), ("until=17:47", 0), ("until=17:48", 8), ("since=5:00", 0):
            self.assertEqual(len(self.numbers(trace, view)), count, view)

    def test_what_is_no_time_or_is_two_is_refused(self):
        trace = self.ticks()
        for text, cause in [("2026-02-30T10:00", "no such date"), ("25:00", "17:47:51"),
                            ("2026-12-25T17", "a date and time"), ("2026-10-25T02:30", "twice"),
                            ("2026-12-25T17:47+130", "an offset"), ("2026-03-29T02:30", "never"),
                            ("@1798217271500000", "@1798")]:
            self.assert_refused(trace, f"since={text}/history", cause)
        self.assert_refused(self.ticks(step=4 * 3600 * SECOND), "since=18:00/history", "add the date")
        self.assert_refused(trace, "time=wall/trace.dat", "an export keeps the time of day")
        self.assert_refused(trace, "time=17:00/history", "since= and until=")

    def test_a_time_of_day_finds_its_day_across_midnight(self):
        trace = self.ticks(note(100 * SECOND, "2026-12-25T23:59:58+01:00"))
        self.assertEqual(self.numbers(trace, "since=23:59:59.5/until=00:00:00.5"), [3, 4, 5])

    def test_a_clock_that_is_set_back_through_every_export(self):
        trace = self.ticks(note(100 * SECOND, "2026-12-25T17:47:50+01:00") + note(102 * SECOND, "2026-12-25T17:47:51+01:00"))
        for source in trace, *(self.open(trace / export) for export in EXPORTS):
            self.assertEqual([event["wall"][17:21] for event in rig.records(source / "time=wall/history.jsonl")],
                             "50.0 50.5 51.0 51.5 51.0 51.5 52.0 52.5".split())
            self.assertEqual(self.numbers(source, "since=17:47:51.5/until=17:47:51.5"), [3, 4, 5])

    def test_trace_cmds_date_is_one_and_a_trace_without_any_says_so(self):
        dated = self.open_trace([TICK(SECOND)], dat_options=[(1, b"0x%x\0" % (1798217270 * 10**6))])
        self.assertEqual(rig.records(dated / "time=wall/history.jsonl")[0]["wall"], "2026-12-25T17:47:51.000000000+01:00")
        for source in self.ticks(""), self.open(case.FIXTURES / "recording-v1"):
            for view in "time=wall", "since=17:00", "until=@1":
                self.assert_refused(source, f"{view}/history", "has no time of day")
