# SPDX-License-Identifier: LGPL-2.1-or-later
"""A stack is the same frames in every form, and for a program that uses the library."""

import case
import rig
import traces
from case import csv_rows
from rig import records
from traces import SECOND, address

BEGIN, END = (traces.Type(f"test:{name}", []) for name in ("begin", "end"))
TRAMPOLINE = 2**31 - 1


class Frames(case.SavedCase):
    def test_every_form_has_the_same_frames(self):
        event = BEGIN(SECOND)
        trace = self.open_trace([event, traces.kernel_stack(event, [address(1) + 8, TRAMPOLINE, 0, 0x42, address(0)]),
                                 traces.user_stack(event, [0x401000, address(0)])], symbols=["outer", "inner"])
        kernel = ["inner", "[FTRACE TRAMPOLINE]", "0", "0x42", "outer"]
        user = ["<0000000000401000>", f"<{address(0):x}>"]
        self.assertEqual([line for line in (trace / "history").read_text().splitlines() if line.startswith(" =>")],
                         [f" => {name}" for name in kernel] + [f" =>  {name}" for name in user])
        self.assertEqual(records(trace / "history.jsonl")[0]["stack"], kernel + user)
        self.assertEqual(records(trace / "by=stack/summary.jsonl")[0]["keys"]["stack"], kernel + user)
        for path in "fields=stack/history.csv", "by=stack/summary.csv":
            self.assertEqual(csv_rows(trace / path)[1][0].split("\n"), kernel + user)
        self.assertEqual((trace / "by=stack/folded").read_text(), ";".join(reversed(kernel + user)) + " 1\n")

    def test_a_stack_is_whole_however_long_its_text(self):
        event, name = BEGIN(SECOND), "f" * 400
        trace = self.open_trace([event, traces.kernel_stack(event, [address(0)] * 100)], symbols=[name])
        self.assertEqual(records(trace / "history.jsonl")[0]["stack"], [name] * 100)
        self.assertEqual(records(trace / "by=stack/summary.jsonl")[0]["keys"]["stack"], [name] * 100)

    def test_the_example_program_prints_rows_and_frames(self):
        def span(start, duration, task, *frames):
            begin = BEGIN(SECOND + start, task=task)
            return [begin, traces.kernel_stack(begin, frames), traces.user_stack(begin, [0x401000]),
                    END(SECOND + start + duration, task=task)]

        spans = [*span(0, 30, 1, address(1), address(0)), *span(100, 40, 1, address(1) + 4, address(0)),
                 *span(200, 50, 2, address(0))]
        path = self.write_trace(spans, tasks={1: "one", 2: "two"}, symbols=["outer", "inner"])
        outer = "\touter [kernel]\n\t<0000000000401000> [unknown]\n"
        self.assertEqual(case.run(rig.BUILD / "examples/slowest", path, "begin,end").decode(),
                         f"one: 70 ns in 2 spans, median 30 ns\n\tinner [kernel]\n{outer}"
                         f"two: 50 ns in 1 spans, median 50 ns\n{outer}longest: 50 ns in two-2\n{outer}")
