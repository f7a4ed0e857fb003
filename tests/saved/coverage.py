# SPDX-License-Identifier: LGPL-2.1-or-later
"""What an export's notes say of the trace itself: its two ends, whom it followed, and its first states."""

import random
import re

import case
import kernel_events as k
from kernel_events import switch
from rig import records
from traces import SECOND as S, Gap, Type, address

READ, WRITE = 0, 1
TICK = Type("test:tick", ["int n"])
TIMES = f"# covers {S} {S + 100} {9 * S}\n"
STUCK = f"# first 1 0 S call {READ} 0x3 0x0 0x40 0x0 0x0 0x0 stack {address(0) + 1:#x} {address(1) + 1:#x}\n"
OTHER = f"# first 2 0 D call {WRITE} 0x1 0x0 0x0 0x0 0x0 0x0\n"


def fields(view, *names):
    return [tuple({**record["fields"], **record}.get(name) for name in names)
            for record in records(view / "history.jsonl") if "lost" not in record]


def stuck(trace, view="."):
    return fields(trace / view / "span=syscall/ended=no", "pid", "name", "start", "duration", "cut")


def notes_of(export):
    return re.findall(r"(?m)^# ((?:covers|follows|first) .*)$", export.read_bytes().decode("latin-1"))


class Coverage(case.SavedCase):
    def covered(self, events, notes=TIMES + STUCK + OTHER):
        return self.open_trace([*events, TICK(8 * S, task=9)], notes=notes, symbols=["inner", "outer", "unused"],
                               tasks={1: "one", 2: "two"}, unused=[k.RAW_ENTER, k.RAW_EXIT, k.SWITCH])

    def test_a_call_from_before_the_trace_is_open_from_its_start_to_its_end(self):
        trace = self.covered([])
        self.assertEqual(stuck(trace), [(1, "read", S, 8 * S, 1), (2, "write", S, 8 * S, 1)])
        self.assertEqual(fields(trace / "span=syscall/ended=no/comm=one", "args", "stack"),
                         [([3, 0, 64, 0, 0, 0], ["inner", "outer"])])
        self.assertIn(" = ? cut=1 <8 s>\n", (trace / "span=syscall/ended=no/history").read_text())
        self.assertEqual(records(trace / "span=syscall/summary.jsonl"),
                         [{"lost": 0, "unpaired": 0, "open": 2, "longest_open": 8 * S}])
        self.assertEqual(trace.messages(), [])

    def test_an_event_overrules_it_and_makes_no_span_of_it(self):
        trace = self.covered([k.RAW_ENTER(S + 50, 0, 2, id=READ), k.RAW_EXIT(2 * S, 0, 1, id=READ, ret=1)])
        self.assertEqual(stuck(trace), [(2, "read", S + 50, 8 * S - 50, 0)])
        self.assertEqual([(row["unpaired"], row["open"]) for row in records(trace / "span=syscall/summary.jsonl")], [(0, 1)])

    def test_a_gap_may_hide_its_end(self):
        trace = self.covered([TICK(2 * S), Gap(0, 3)])
        for view in ".", "since=8.5":
            self.assertEqual(stuck(trace, view), [], view)

    def test_a_later_start_has_the_calls_that_were_open_then(self):
        trace = self.covered([k.RAW_EXIT(2 * S, 0, 1, id=READ), k.RAW_ENTER(3 * S, 0, 3, id=WRITE, args=[5])])
        view = "since=4.000000000/until=6.000000000"
        for source, path in (trace, view), (self.open(trace / view / "trace.dat"), "."):
            self.assertEqual(stuck(source, path), [(2, "write", 4 * S, 2 * S, 1), (3, "write", 4 * S, 2 * S, 1)])
            self.assertEqual(fields(source / path / "span=syscall/ended=no/pid=3", "args"), [([5, 0, 0, 0, 0, 0],)])
        self.assertEqual(stuck(trace, "since=10.0"), [])

    def test_a_later_start_knows_exit_by_the_tasks_own_abi(self):
        """60 is exit here and umask for a 32-bit program, and 1 is write and exit."""
        def exec_32(pid):
            return [k.RAW_ENTER(2 * S + pid, 0, pid, id=59), k.EXEC(2 * S + 10 + pid, 0, pid, pid=pid, old_pid=pid),
                    k.RAW_EXIT(2 * S + 20 + pid, 0, pid, id=11)]

        calls = [k.RAW_ENTER(3 * S + pid, 0, pid, id=number) for pid, number in {3: 60, 4: 1, 5: 60, 6: 1}.items()]
        trace = self.covered(sorted([*exec_32(3), *exec_32(4), *calls], key=lambda event: event.time), TIMES)
        for view in ".", "since=4.0":
            self.assertEqual([call[:2] for call in stuck(trace, view)], [(3, "umask"), (6, "write")], view)
        self.assertEqual([note.split()[1] for note in notes_of(trace / "since=4.0/trace.dat")[1:]], ["3", "6"])

    def test_an_export_of_an_export_keeps_it_all(self):
        notes = TIMES + "# follows families 1 2\n" + STUCK + OTHER
        again = self.open(self.open(self.covered([], notes) / "trace.dat") / "trace.dat")
        self.assertEqual(notes_of(again / "trace.dat"), [line[2:] for line in notes.splitlines()])
        self.assertEqual(fields(again / "span=syscall/ended=no", "comm", "stack"),
                         [("one", ["inner", "outer"]), ("two", None)])
        self.assertIn(b"tick", case.run("trace-cmd", "report", "-i", again / "trace.dat"))

    def test_an_export_keeps_no_state_whose_end_its_view_would_drop(self):
        trace = self.covered([k.RAW_EXIT(2 * S, 0, 1, id=READ)])
        for view in "event=tick", "filter=n==0", "comm=none", "last=1", "event=sys_enter", "pid=9":
            self.assertEqual(stuck(self.open(trace / view / "trace.dat")), [], view)
        self.assertEqual([call[0] for call in stuck(self.open(trace / "pid=1,2/trace.dat"))], [2])

    def test_a_later_start_has_the_states_of_then(self):
        trace = self.covered([switch(2 * S, 0, 3, "D", 1), k.WAKEUP(3 * S, 0, 1, pid=2), switch(3 * S, 1, 4, "Z", 0)],
                             TIMES + "# first 1 0 S\n# first 2 0 S\n# first 3 0 R on_cpu\n# first 4 1 R on_cpu\n")
        self.assertEqual(notes_of(trace / "since=4.000000000/trace.dat")[1:],
                         ["first 1 0 R on_cpu", "first 2 0 R", "first 3 0 D"])

    def test_no_span_is_made_for_a_task_that_was_not_traced(self):
        events = [switch(2 * S + 10 * i + 5 * back, 0, *(pair[::-1] if back else pair))
                  for i, pair in enumerate([(1, "S", 2), (1, "S", 3), (1, "S", 2), (1, "S", 3)]) for back in (0, 1)]
        birth = k.NEW_TASK(S + 200, 0, 1, pid=3)
        for follows, expected in ("only 1", {1}), ("families 1", {1, 3}), ("all_but 3", {1, 2}), ("processes 1", {1}):
            trace = self.covered([birth, *events], f"{TIMES}# follows {follows}\n")
            for source in trace, self.open(trace / "trace.dat"):
                self.assertEqual({pid for pid, in fields(source / "span=offcpu", "pid")}, expected, follows)

    def test_a_narrowed_export_follows_no_more_and_no_fewer_than_its_source(self):
        events = [k.NEW_TASK(2 * S, 0, 1, pid=3), switch(3 * S, 0, 1, "S", 3), switch(3 * S + 5, 0, 3, "S", 2)]
        trace = self.covered(events, f"{TIMES}# follows families 1\n")
        for view, expected in {"since=4.0": "families 1 3", "pid=2,3": "only 3", "tgid=1,2": "processes 1"}.items():
            notes = notes_of(trace / view / "trace.dat")
            self.assertEqual((notes[1], [note for note in notes if "first 2" in note]), (f"follows {expected}", []), view)

    def test_a_damaged_line_costs_only_itself(self):
        for line in ["first 2 0 D call 1 0x1", "first 2 9999999 D call 1 0 0 0 0 0 0", "first 2 77 D call 1 0 0 0 0 0 0",
                     "first -2 0 D", "first 0 0 D call 1 0 0 0 0 0 0", "first 2 0", "first", "follows only x", "follows",
                     "first 2 0 D call 1 0 0 0 0 0 0 stack" + " 0x1" * 65,
                     "first 2 0 D call 99999999999999999999999 0 0 0 0 0 0"]:
            self.assertEqual(stuck(self.covered([], f"{TIMES}# {line}\n{STUCK}")), [(1, "read", S, 8 * S, 1)], line)
        for times in "5 5 1", "x", f"{2**64} 0 0", "0 0 0":
            trace = self.covered([], f"# covers {times}\n{STUCK}")
            self.assertEqual((stuck(trace), len(records(trace / "history.jsonl"))), ([], 1), times)

    def test_no_notes_can_hide_a_whole_span_or_hang_a_reader(self):
        rng, text = random.Random(1), TIMES + "# follows all_but 7\n" + STUCK + OTHER
        words = [*text.split(), str(2**63 - 1), "1", "\n"]
        for _ in range(25):
            notes = re.sub(r"\S+", lambda word: rng.choice(words) if rng.random() < .1 else word[0], text)
            trace = self.covered([k.RAW_ENTER(2 * S, 0, 5, id=READ), k.RAW_EXIT(3 * S, 0, 5, id=READ)], notes)
            rows = records(trace / "span=syscall/every=1s/summary.jsonl")
            self.assertEqual([row["sum"] for row in rows if "keys" in row], [S], notes)
