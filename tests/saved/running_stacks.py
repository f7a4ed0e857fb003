# SPDX-License-Identifier: LGPL-2.1-or-later
"""Running time gets the stack of its task's next sample, under span=state and span=oncpu."""

import random
from collections import Counter

import case
import kernel_events as k
from kernel_events import switch
from rig import records
from traces import SECOND as S, Frame, Gap, Programs, Type, address, kernel_stack, sample_type

US, MS = 1000, 1000000
NOT_SAMPLED = "[not sampled]"
EXIT = Type("sched:sched_process_exit", ["pid_t pid"])
TICK = Type("test:tick", ["int n"])


def covers(begin, end, *lines):
    return "".join(f"# {line}\n" for line in (f"covers {begin} {begin} {end}", *lines))


class SampledCase(case.SavedCase):
    def setUp(self):
        super().setUp()
        self.programs = Programs()

    def sample(self, time, name, cpu=0, task=2, **more):
        return self.programs.sample(S + time, cpu, task, user=name.split(), **more)

    def run_of(self, start, end, *within, cpu=0, task=2, state="S"):
        """The task then waits in nap()."""
        out = switch(S + end, cpu, task, state, 0)
        return [switch(S + start, cpu, 0, "R", task), *within, out, self.programs.user_stack(out, ["nap"])]

    def trace(self, entries, notes="", **more):
        return self.open_trace(entries, notes=notes + self.programs.notes(), **more)

    def parts(self, trace, view="span=oncpu/stack=user"):
        """The start, the end and the frames of each span, in times from S."""
        return [(start - S, start + duration - S, " ".join(stack or []))
                for start, duration, stack in self.spans(trace, view, "start", "duration", "stack")[0]]

    def folded(self, path):
        lines = (line.rpartition(" ") for line in path.read_text().splitlines() if not line.startswith("#"))
        return {frames: int(weight) for frames, _, weight in lines}


class Carrying(SampledCase):
    def two_runs(self):
        return self.trace([*self.run_of(0, 100, *self.sample(30, "a main"), *self.sample(70, "b main")),
                           k.WAKEUP(S + 190, 0, 0, pid=2), *self.run_of(200, 300, *self.sample(220, "c main")),
                           TICK(S + 400, 0, 0)])

    def test_a_run_is_divided_and_its_end_is_carried_by_a_later_run(self):
        trace = self.two_runs()
        parts = [(0, 30, "a main"), (30, 70, "b main"), (70, 100, "c main"), (100, 190, "nap"), (190, 200, "nap"),
                 (200, 220, "c main"), (220, 300, NOT_SAMPLED), (300, 400, "nap")]
        self.assertEqual(self.parts(trace, "span=state/stack=user"), parts)
        self.assertEqual(self.parts(trace), [part for part in parts if part[2] != "nap"])
        backward = records(trace / "span=state/stack=user/last=3/backward.jsonl")
        self.assertEqual([row["fields"]["start"] - S for row in backward], [300, 220, 200])
        self.assertRegex((trace / "span=oncpu/stack=user/top=1/history").read_text(), r"<80 ns>\n.*\n => +\[not sampled]\n$")

    def test_an_answer_with_stacks_in_it_needs_no_stack_view(self):
        trace = self.two_runs()
        expected = {"t2;running;main;a": 30, "t2;running;main;b": 40, "t2;running;main;c": 50,
                    f"t2;running;{NOT_SAMPLED}": 80, "t2;sleeping;nap": 190, "t2;runnable;nap": 10}
        for view in "span=state/stack=user", "span=state", "span=state/by=comm,state,stack":
            self.assertEqual(self.folded(trace / view / "folded"), expected, view)
        self.assertEqual(self.folded(trace / "span=oncpu/by=function/folded"), {"a": 30, "b": 40, "c": 50, NOT_SAMPLED: 80})
        self.assertEqual(self.folded(trace / "span=oncpu/filter=function==c/by=comm/folded"), {"t2": 50})
        self.assertEqual(case.counts((trace / "span=oncpu/summary.tsv").read_bytes()), {"oncpu": 2})

    def test_with_no_samples_only_the_stack_view_changes_an_answer(self):
        trace = self.trace([*self.run_of(0, 100), *self.run_of(200, 300)])
        for stacks in "user", "kernel", "kernel,user":
            self.assertEqual(self.folded(trace / f"span=oncpu/stack={stacks}/folded"), {f"t2;{NOT_SAMPLED}": 200})
        self.assertEqual(self.folded(trace / "span=oncpu/folded"), {"t2": 100, "t2;nap": 100})

    def test_a_sample_in_user_code_has_no_kernel_stack_and_is_sampled_all_the_same(self):
        trace = self.trace(self.run_of(0, 100, *self.sample(30, "a"), *self.sample(90, "b", kernel=[address(0)])),
                           symbols=["vfs_read"])
        self.assertEqual(self.folded(trace / "span=oncpu/stack=kernel/folded"),
                         {"t2": 30, "t2;vfs_read": 60, f"t2;{NOT_SAMPLED}": 10})

    def test_a_sample_in_the_middle_of_a_switch_carries_the_run_that_it_ends(self):
        trace = self.trace([switch(S, 0, 0, "R", 2), switch(S + 100, 0, 2, "S", 3), *self.sample(105, "schedule"),
                            switch(S + 200, 0, 3, "S", 0)])
        self.assertEqual(self.parts(trace), [(0, 100, "schedule"), (100, 200, NOT_SAMPLED)])

    def test_samples_do_not_move_the_ends_of_a_trace(self):
        trace = self.trace([*self.sample(0, "a"), TICK(S + 100, 0, 2), *self.sample(150, "b"), TICK(S + 200, 0, 2),
                            switch(S + 200, 1, 0, "R", 3), *self.sample(300, "c")])
        self.assertEqual(self.parts(trace, "span=state/pid=2/stack=user"), [(100, 150, "b"), (150, 200, NOT_SAMPLED)])

    def test_a_task_that_spins_needs_no_event_but_its_samples(self):
        trace = self.trace([*self.sample(40, "a"), *self.sample(80, "b")],
                           covers(S, S + 100, "follows families 2", "first 2 0 R on_cpu"), unused=[k.SWITCH])
        self.assertEqual(self.parts(trace), [(0, 40, "a"), (40, 80, "b"), (80, 100, NOT_SAMPLED)])
        self.assertEqual(self.parts(trace, "span=state/stack=user/ended=no"), [(0, 100, "b")])

    def test_the_counter_that_is_nearest_to_time_is_used(self):
        def carrier(*names):
            samples = [event for at, name in enumerate(names)
                       for event in self.sample(90 + at, name, kind=sample_type(name))]
            return {frames for _, _, frames in self.parts(self.trace(self.run_of(0, 100, *samples)))} - {NOT_SAMPLED}

        self.assertEqual(carrier("page-faults", "cycles", "cpu-clock", "instructions"), {"cpu-clock"})
        self.assertEqual(carrier("instructions", "cpu_core_cycles", "cpu_atom_cycles"),
                         {"cpu_core_cycles", "cpu_atom_cycles"})
        self.assertEqual(carrier("cache-misses", "stalled-cycles-frontend"), set())


class NotCarrying(SampledCase):
    def test_across_an_exec(self):
        trace = self.trace([*self.run_of(0, 100), *self.run_of(200, 300, k.EXEC(S + 240, 0, 2, pid=2, old_pid=2),
                                                               *self.sample(300 - 1, "new"))])
        self.assertEqual(self.parts(trace)[:3], [(0, 100, NOT_SAMPLED), (200, 240, NOT_SAMPLED), (240, 299, "new")])

    def test_to_another_task_with_the_pid(self):
        for birth in [], [k.NEW_TASK(S + 150, 0, 0, pid=2)]:
            trace = self.trace([*self.run_of(0, 100, state="X"), *birth, *self.run_of(200, 300, *self.sample(250, "other"))])
            self.assertEqual(self.parts(trace)[:2], [(0, 100, NOT_SAMPLED), (200, 250, "other")])

    def test_across_a_loss_of_samples(self):
        for cause in "samples", "throttled":
            trace = self.trace([*self.run_of(0, 100), *self.run_of(
                200, 300, *self.sample(210, "a"), Gap(0, 5, cause, S + 260), *self.sample(270, "b"))])
            self.assertEqual(self.parts(trace), [(0, 100, "a"), (200, 210, "a"), (210, 260, NOT_SAMPLED), (260, 270, "b"),
                                                 (270, 300, NOT_SAMPLED)])
            self.assertIn("[lost]", (trace / "span=oncpu/stack=user/summary").read_text())
            self.assertNotIn("[lost]", (trace / "span=oncpu/summary").read_text())

    def test_from_a_cpu_that_has_yet_to_tell_of_its_loss(self):
        for length, frame in (2 * MS, "a"), (20 * MS, NOT_SAMPLED):
            trace = self.trace([*self.run_of(0, length),
                                *self.run_of(30 * MS, 32 * MS, *self.sample(31 * MS, "a", cpu=1), cpu=1)])
            self.assertEqual(self.parts(trace)[:2], [(0, length, frame), (30 * MS, 31 * MS, "a")])

    def test_across_a_gap_in_the_ring(self):
        trace = self.trace([*self.run_of(0, 100), Gap(0, 9), *self.run_of(200, 300, *self.sample(250, "a"))])
        self.assertEqual(self.parts(trace)[:2], [(0, 100, NOT_SAMPLED), (200, 250, "a")])

    def test_past_an_interval_or_the_view(self):
        trace = self.trace([*self.run_of(0, 400 * US), *self.run_of(
            800 * US, 2500 * US, *self.sample(1200 * US, "a"), *self.sample(2100 * US, "b"))])
        rows = records(trace / "span=oncpu/stack=user/every=1ms/by=function/summary.jsonl")
        self.assertEqual({(float(row["time"]), row["keys"]["function"]): row["sum"] // US for row in rows}, {
            (1, NOT_SAMPLED): 600, (1.001, "a"): 200, (1.001, NOT_SAMPLED): 800, (1.002, "b"): 100,
            (1.002, NOT_SAMPLED): 400})
        self.assertEqual(self.parts(trace, "span=oncpu/stack=user/since=1.001/until=1.002"),
                         [(1000 * US, 1200 * US, "a"), (1200 * US, 2000 * US, NOT_SAMPLED)])


class Shares(SampledCase):
    def test_brief_runs_are_spread_over_their_real_stacks(self):
        """The task runs for 50 us ten times a second, and spends a quarter of that in rare()."""
        dice, entries = random.Random(1), []
        for start in range(0, 400 * S, 100 * MS):
            at = dice.randrange(1, MS)
            sample = self.sample(start + at, "rare" if at < 12500 else "usual") if at < 50 * US else []
            entries += [switch(S + start, 0, 0, "R", 2), *sample, switch(S + start + 50 * US, 0, 2, "S", 0)]
        weights = self.folded(self.trace(entries) / "span=oncpu/stack=user/by=stack/folded")
        self.assertEqual(sum(weights.values()), 200 * MS)
        self.assertLess(weights.get(NOT_SAMPLED, 0), 4 * MS)
        self.assertAlmostEqual(weights["rare"] / (200 * MS), 0.25, delta=0.08)

    @case.tagged("slow")
    def test_a_run_with_more_samples_than_are_held_keeps_its_time_and_its_shares(self):
        dice, callers = random.Random(1), " caller" * 399
        stacks = {name: self.sample(0, name + callers) for name in ("early", "late", "rare")}
        names = ["rare" if dice.random() < 0.2 else "early" if at < 6000 else "late" for at in range(12000)]
        samples = [event._replace(time=S + (at + 1) * MS) for at, name in enumerate(names) for event in stacks[name]]
        trace = self.trace(self.run_of(0, 12 * S, *samples))
        rows = records(trace / "span=oncpu/stack=user/by=function/summary.jsonl")
        self.assertEqual(sum(row["sum"] for row in rows), 12 * S)
        self.assertLess(sum(row["count"] for row in rows), 6000)
        shares = {row["keys"]["function"]: row["sum"] / (12 * S) for row in rows}
        for name, count in Counter(names).items():
            self.assertAlmostEqual(shares[name], count / 12000, delta=0.03)

    @case.tagged("slow")
    def test_more_runs_than_can_wait_lose_no_time(self):
        runs = [switch(S + at * US, 0, 2 + at % 2, "R", 3 - at % 2) for at in range(150001)]
        trace = self.trace([*runs, *self.sample(150 * MS + 1, "a"), *self.sample(150 * MS + 2, "b", task=3)])
        self.assertEqual(self.folded(trace / "span=oncpu/stack=user/by=comm/folded"), {"t2": 75 * MS, "t3": 75 * MS})
        self.assertEqual(self.folded(trace / "span=oncpu/stack=user/by=stack/folded").keys(), {"a", "b", NOT_SAMPLED})
        self.assertEqual(len((trace / "span=oncpu/stack=user/fields=start/history.csv").read_bytes().splitlines()), 150001)


class DeepStacks(SampledCase):
    def test_every_kind_of_span_keeps_a_whole_user_stack(self):
        frames = [Frame(f"f{depth}", f"/lib/{depth % 20}.so") for depth in range(400)]
        names = ["schedule", *(frame.function for frame in frames), "[truncated]"]
        request = {"dev": 1, "sector": 8, "nr_sector": 8, "rwbs": "R"}
        for kind, beginning, end in [
            ("syscall", k.RAW_ENTER(S, 0, 2, id=0), k.RAW_EXIT(S + 90, 0, 2, id=0)),
            ("block", k.ISSUE(S, 0, 2, **request), k.COMPLETE(S + 90, 0, 2, **request)),
            ("work", k.WORK_START(S, 0, 2, work=1), k.WORK_END(S + 90, 0, 2, work=1)),
            ("marker", k.mark(S, "B|2|x", task=2), k.mark(S + 90, "E|2", task=2)),
            ("test:tick,sched:sched_process_exit", TICK(S, 0, 2), EXIT(S + 90, 0, 2)),
            *((kind, switch(S, 0, 2, "R+", 0), switch(S + 90, 0, 0, "R", 2))
              for kind in ("offcpu", "runqueue", "state/filter=state==runnable")),
        ]:
            trace = self.trace([beginning, kernel_stack(beginning, [address(0)]),
                                self.programs.user_stack(beginning, frames, truncated=True), end], symbols=["schedule"])
            for view in "", "/last=1", "/top=1":
                self.assertEqual(self.spans(trace, f"span={kind}/stack=kernel,user{view}", "stack")[0], [(names,)],
                                 kind + view)
            trace = self.trace([beginning, kernel_stack(beginning, [address(0)]),
                                self.programs.user_stack(beginning, frames, truncated=True)], symbols=["schedule"],
                               unused=[end.type] if end.type is not beginning.type else [])
            self.assertEqual(self.spans(trace, f"span={kind}/stack=kernel,user/ended=no", "stack")[0], [(names,)], kind)

    @case.tagged("slow")
    def test_the_stacks_of_known_tasks_count_against_the_limit(self):
        pids = range(2, 22000)
        stack = self.programs.user_stack(switch(S, 0, 2, "S", 0), ["deep"] * 400)
        entries = [k.WAKEUP(S, 0, 0, pid=pid) for pid in pids]
        for pid in pids:
            entries += [switch(S + pid * US, 0, 0, "R", pid), switch(S + pid * US + 10, 0, pid, "S", 0),
                        stack._replace(time=S + pid * US + 11, values={**stack.values, "common_pid": pid})]
        trace = self.trace(entries)
        [open_spans] = records(trace / "span=offcpu/ended=no/by=function/summary.jsonl")[:1]
        self.assertTrue(19000 < open_spans["count"] < 21000, open_spans)
        self.assert_told(trace, "64 MiB of their stacks")
