# SPDX-License-Identifier: LGPL-2.1-or-later
"""Spans of probes, in a trace that tells of events which the probes missed."""

import struct
from typing import Any

import rig
from case import SavedCase
from traces import PAGE, Event, Gap, Type, address

MISSED, NOTES_MAGIC = 8, 0x4e766674
ENTRIES = [Type(f"probe:{name}", ["unsigned long __probe_ip"]) for name in "fg"]
RETURNS = [Type(f"probe:{name}__return", ["unsigned long __probe_func", "unsigned long __probe_ret_ip"]) for name in "fg"]
OTHER = Type("test:other", [])


def calls(story: str, start: int, task: int) -> list[Event]:
    """A capital enters a function, and a small letter returns from it. They are 10 ns apart."""
    def event(time: int, letter: str) -> Event:
        index = "fg".index(letter.lower())
        if letter.isupper():
            return ENTRIES[index](time, 0, task, **{"__probe_ip": address(index)})
        return RETURNS[index](time, 0, task, **{"__probe_func": address(index)})

    return [event(start + 10 * index, letter) for index, letter in enumerate(story)]


class Missed(SavedCase):
    def open_with_misses(self, events: list[Event], time: int) -> Any:
        """The record is the first thing on CPU 1, whose one sub-buffer ends the file."""
        path = self.write_trace([*sorted(events, key=lambda event: event.time), Gap(1, 3), OTHER(9000, 1)],
                                symbols=["f", "g"], notes="\n")
        notes = struct.pack("<QQIIII", time, 3, MISSED, 1, 0, NOTES_MAGIC)
        self.assertEqual(path.stat().st_size % PAGE, 0)
        path.write_bytes(path.read_bytes()[:-len(notes)] + notes)
        return self.open(path)

    def test_the_cause_and_its_count_are_read_from_an_export(self) -> None:
        trace = self.open_with_misses(calls("Ff", 100, 1), 500)
        self.assertIn({"lost": 3, "cause": "missed", "cpu": 1, "ts": 500}, rig.records(trace / "history.jsonl"))
        self.assertIn("lost_missed: 3\n", (trace / "status").read_text())

    def test_misses_cost_no_span_that_they_cannot_have_touched(self) -> None:
        trace = self.open_with_misses([*calls("FGgf", 100, 1), *calls("FGgFff", 495, 2), *calls("FfGg", 600, 3)], 500)
        self.assertEqual(self.spans(trace, "span=function", "pid", "name", "depth", "duration"),
                         ([(1, "g", 1, 10), (1, "f", 0, 30), (2, "g", 1, 10), (2, "f", 0, 50), (3, "f", 0, 10),
                           (3, "g", 0, 10)], 1))

    def test_a_call_that_may_have_returned_unseen_gives_no_depth_and_no_caller(self) -> None:
        trace = self.open_with_misses(calls("FfFGg", 600, 1), 500)
        self.assertEqual(self.spans(trace, "span=function", "name", "depth", "duration", "stack"),
                         ([("f", 0, 10, None), ("g", None, 10, None)], 1))
        self.assertIn("g depth=? self=10 ns", (trace / "span=function/history").read_text())

    def test_a_return_that_may_be_an_outer_calls_gives_no_duration(self) -> None:
        self.assertEqual(self.spans(self.open_with_misses(calls("FFf", 600, 1), 500), "span=function", "duration"), ([], 2))
