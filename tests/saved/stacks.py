# SPDX-License-Identifier: LGPL-2.1-or-later
"""A stack belongs to its event."""

import random
import re

import case
import traces
from rig import records
from traces import HARDIRQ, SECOND, Gap, address, kernel_stack, user_stack

TICK = traces.Type("test:tick", ["int n"])
TOCK = traces.Type("test:tock", ["int n"])
SYMBOLS = [f"f{i}" for i in range(50)]


def stacks_in_text(text):
    """The frames after each tick, by its number."""
    return {int(n): re.findall(r"=> +<?(\w+)", rest) for n, rest in re.findall(r"(?s)tick: n=(\d+)(.*?)(?=tick:|\Z)", text)}


class Stacks(case.SavedCase):
    def test_without_the_view_a_stack_is_a_line_of_its_own(self):
        tick = TICK(SECOND, n=5)
        trace = self.open_trace([tick, kernel_stack(tick, [address(1)])], symbols=["outer", "inner"])
        self.assertIn("<stack trace>\n => inner\n", (trace / "history").read_text())
        self.assertNotIn("<stack trace>", (trace / "event=tick/history").read_text())
        self.assertEqual([record["event"] for record in records(trace / "history.jsonl")], ["tick", "kernel_stack"])

    def test_the_view_says_which_stacks(self):
        tick = TICK(SECOND, n=5)
        trace = self.open_trace([tick, kernel_stack(tick, [address(1), address(0)]), user_stack(tick, [0x400123])],
                                symbols=SYMBOLS)
        kernel, user = ["f1", "f0"], ["0000000000400123"]
        both = kernel + user
        for view, frames in ("kernel", kernel), ("user", user), ("kernel,user", both), ("User, kernel", both):
            self.assertEqual(stacks_in_text((trace / f"event=tick/stack={view}/history").read_text()), {5: frames})
            [record] = records(trace / f"stack={view}/history.jsonl")
            self.assertEqual(len(record["stack"]), len(frames))
        self.assertEqual(records(trace / "stack=kernel/summary.jsonl"), [{"keys": {"event": "tick"}, "count": 1}])
        self.assert_refused(trace, "stack=kernal/history", "kernel, user")

    def test_no_stack_is_taken_from_another_task_or_across_a_gap(self):
        first, second, other = TICK(SECOND, n=1), TICK(SECOND + 10, n=2), TICK(SECOND + 20, task=2)
        trace = self.open_trace([first, Gap(0, 2), kernel_stack(first, [address(1)]), second,
                                 kernel_stack(other, [address(2)])], symbols=SYMBOLS)
        self.assertEqual([record.get("stack") for record in records(trace / "event=tick/history.jsonl")], [None] * 3)

    def test_every_event_keeps_its_own_wherever_the_trace_is_cut(self):
        rng, entries, frames = random.Random(1), [], {}
        for n in range(12000):
            event = rng.choice([TICK, TICK, TOCK])(SECOND + 10 * n, rng.randrange(3), rng.randrange(1, 4), n=n)
            stack = rng.choices(range(len(SYMBOLS)), k=rng.randrange(1, 6))
            entries.append(event)
            if rng.random() < 0.1:
                entries.append(TOCK(event.time + 1, event.cpu, event.values["common_pid"], HARDIRQ))
                entries.append(kernel_stack(entries[-1], [address(0)]))
            entries.append(kernel_stack(event, [address(frame) for frame in stack], delay=rng.choice([3, 9])))
            if event.type is TICK:
                frames[n] = [SYMBOLS[frame] for frame in stack]
        trace = self.open_trace(entries, symbols=SYMBOLS)

        def in_json(source, path):
            return {record["fields"]["n"]: record.get("stack") for record in records(source / path)}

        self.assertEqual(in_json(trace, "event=tick/history.jsonl"), frames)
        self.assertEqual(in_json(trace, "event=tick/backward.jsonl"), frames)
        for name in "history", "backward":
            self.assertEqual(stacks_in_text((trace / f"event=tick/stack=kernel/{name}").read_text()), frames)
        last = dict(list(frames.items())[-7:])
        self.assertEqual(stacks_in_text((trace / "event=tick/stack=kernel/last=7/history").read_text()), last)
        self.assertEqual(in_json(trace, "event=tick/value=n/top=7/history.jsonl"), last)
        middle = list(frames)[100]
        earlier = dict(list(frames.items())[:101])
        for view, expected in ("event=tick", frames), (f"event=tick/until=1.{10 * middle:09}", earlier):
            self.assertEqual(in_json(self.open(trace / view / "trace.dat"), "event=tick/history.jsonl"), expected)
            self.assertEqual((trace / view / "trace.systrace").read_text().count("kernel_stack: "), len(expected))
