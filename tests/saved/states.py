# SPDX-License-Identifier: LGPL-2.1-or-later
"""The state machine under span=state, oncpu, offcpu and runqueue, on traces in which every time is known."""

from collections import Counter

import case
import kernel_events as k
from kernel_events import switch
from rig import records
from traces import HARDIRQ, SECOND as S, SOFTIRQ, Gap, Type, address, kernel_stack

MS = S // 1000
THREAD = 0x10000
EXIT = Type("sched:sched_process_exit", ["pid_t pid"])
TICK = Type("test:tick", ["int n"])


def wake(time, cpu, waker, pid, context=0):
    return [k.WAKING(time - 1, cpu, waker, context, pid=pid), k.WAKEUP(time, cpu, waker, context, pid=pid)]


def covers(begin, end, *lines):
    return "".join(f"# {line}\n" for line in (f"covers {begin} {begin} {end}", *lines))


class StateCase(case.SavedCase):
    def timeline(self, trace, pid, *names, view="span=state"):
        """The start, the end and the state of each of the task's spans, in times from S."""
        spans = sorted(self.spans(trace, f"{view}/pid={pid}", "start", "duration", "state", *names)[0])
        return [(start - S, start + duration - S, *rest) for start, duration, *rest in spans]

    def unpaired(self, trace, view):
        return sum(row.get("unpaired", 0) for row in records(trace / view / "summary.jsonl"))

    def sums(self, trace, view):
        """By interval, in seconds."""
        return {float(row["time"]): row["sum"] for row in records(trace / view / "summary.jsonl") if "sum" in row}


class States(StateCase):
    def test_a_life_is_divided_with_no_overlap_and_no_hole(self):
        trace = self.open_trace([
            TICK(S, 1, 9), k.NEW_TASK(S + 10, 1, 9, pid=2), k.WAKEUP_NEW(S + 12, 1, 9, pid=2), switch(S + 20, 0, 0, "R", 2),
            switch(S + 30, 0, 2, "S", 0), *wake(S + 40, 1, 9, 2), switch(S + 45, 0, 0, "R", 2),
            switch(S + 50, 0, 2, "R+", 3), switch(S + 60, 0, 3, "S", 2), switch(S + 65, 0, 2, "D", 0),
            *wake(S + 70, 0, 0, 2, HARDIRQ), switch(S + 72, 0, 0, "R", 2), EXIT(S + 80, 0, 2, pid=2),
            switch(S + 90, 0, 2, "Z", 0), TICK(S + 100, 1, 9)])
        self.assertEqual(self.timeline(trace, 2, "waker", "cut"), [
            (10, 20, "runnable", 9, 0), (20, 30, "running", 0, 0), (30, 40, "sleeping", 9, 0), (40, 45, "runnable", 9, 0),
            (45, 50, "running", 0, 0), (50, 60, "runnable", 0, 0), (60, 65, "running", 0, 0), (65, 70, "blocked", 0, 0),
            (70, 72, "runnable", 0, 0), (72, 90, "running", 0, 0)])
        self.assertEqual(self.timeline(trace, 3, "waker", "cut"),
                         [(0, 50, "unknown", -1, 1), (50, 60, "running", 0, 0), (60, 100, "sleeping", -1, 1)])
        self.assertEqual(self.timeline(trace, 9, "cut"), [(0, 100, "running", 1)])
        self.assertEqual(self.timeline(trace, 2, "waker", view="span=offcpu"),
                         [(30, 45, "S", 9), (50, 60, "R+", 0), (65, 72, "D", 0)])
        self.assertEqual(self.spans(trace, "span=runqueue/pid=2", "duration"), ([(8,), (5,), (10,), (2,)], 0))
        self.assertRegex((trace / "span=state/pid=3/last=1/history").read_text(),
                         " state=sleeping waker=-1 cut=1 <40 ns>\n$")
        self.assertEqual(case.counts((trace / "span=state/pid=3/by=cut/summary.tsv").read_bytes()), {"0": 1, "1": 2})

    def test_each_of_the_kernels_letters_has_its_state(self):
        for letter, state in [("S", "sleeping"), ("I", "sleeping"), ("P", "sleeping"), ("D", "blocked"), ("T", "stopped"),
                              ("t", "stopped"), ("R", "runnable"), ("R+", "runnable")]:
            trace = self.open_trace([switch(S, 0, 2, letter, 0), TICK(S + 9, 0, 0)])
            self.assertEqual(self.timeline(trace, 2), [(0, 9, state)], letter)

    def test_a_pid_that_comes_round_again_is_another_task(self):
        trace = self.open_trace([switch(S, 0, 0, "R", 2), switch(S + 10, 0, 2, "X", 0), switch(S + 50, 0, 0, "R", 2),
                                 switch(S + 60, 0, 2, "S", 0)])
        self.assertEqual(self.timeline(trace, 2), [(0, 10, "running"), (50, 60, "running")])
        self.assertEqual(self.timeline(trace, 2, view="span=offcpu"), [])

    def test_what_trails_a_switch_is_no_sign_of_another(self):
        out = switch(S + 10, 0, 2, "S", 3)
        trace = self.open_trace([switch(S, 0, 0, "R", 2), out, kernel_stack(out, [address(0)]), TICK(S + 12, 0, 2, 1),
                                 switch(S + 20, 0, 3, "S", 0)], symbols=["schedule"])
        self.assertEqual(self.spans(trace, "span=oncpu", "pid", "duration", "cut"), ([(2, 10, 0), (3, 10, 0)], 0))

    def test_a_sleep_has_the_stack_of_its_switch_out(self):
        out, (waking, wakeup) = switch(S, 0, 2, "S", 3), wake(S + 10, 0, 3, 2)
        trace = self.open_trace([out, kernel_stack(out, [address(0)]), waking, wakeup, kernel_stack(wakeup, [address(1)]),
                                 switch(S + 20, 0, 3, "S", 2)], symbols=["sleeper", "waker"])
        self.assertEqual(self.timeline(trace, 2, "stack"),
                         [(0, 10, "sleeping", ["sleeper"]), (10, 20, "runnable", ["sleeper"])])
        self.assertEqual(self.timeline(trace, 3, "stack"), [(0, 20, "running", None)])

    def test_a_trace_with_no_switches_has_no_runs(self):
        events = [TICK(S, 0, 2), TICK(S + 10, 0, 2)]
        for trace in self.open_trace(events), self.open_trace(events, unused=[k.SWITCH]):
            self.assertEqual(self.spans(trace, "span=oncpu", "pid"), ([], 0))
            self.assertEqual(self.spans(trace, "span=state/filter=state!=unknown", "pid"), ([], 0))
            self.assertIn("sched_switch", trace.messages()[-1])


class Wakers(StateCase):
    def test_an_interrupt_is_no_task(self):
        for context, waker in (0, 7), (HARDIRQ, 0), (SOFTIRQ, 0):
            for kinds in [k.WAKING], [k.WAKEUP], [k.WAKING, k.WAKEUP]:
                trace = self.open_trace([switch(S, 0, 2, "S", 7), *(kind(S + 10, 0, 7, context, pid=2) for kind in kinds),
                                         switch(S + 20, 0, 7, "S", 2)])
                for view in "runqueue", "offcpu", "state/filter=state==sleeping":
                    self.assertEqual(self.spans(trace, f"span={view}/pid=2", "waker")[0], [(waker,)], view)

    def test_a_wake_up_just_before_the_switch_out_begins_a_wait_there(self):
        start = [switch(S, 0, 0, "R", 2), k.WAKING(S + 9, 1, 7, pid=2), switch(S + 10, 0, 2, "S", 0)]
        for more, wait in [([], (20, 7)), ([k.WAKEUP(S + 12, 1, 7, pid=2)], (18, 7)),
                           ([k.WAKING(S + 25, 2, 8, pid=2)], (5, 8))]:
            trace = self.open_trace([*start, *more, switch(S + 30, 0, 0, "R", 2)])
            self.assertEqual(self.spans(trace, "span=runqueue", "duration", "waker"), ([wait], 0))

    def test_a_sleep_whose_wake_up_is_missing_is_unknown(self):
        sleep = [switch(S + 10, 0, 2, "S", 0), switch(S + 30, 0, 0, "R", 2)]
        trace = self.open_trace([*wake(S + 1, 1, 7, 8), *sleep])
        self.assertIn((10, 30, "unknown"), self.timeline(trace, 2))
        self.assertEqual(self.timeline(trace, 2, "waker", view="span=offcpu"), [(10, 30, "S", -1)])
        self.assertEqual(self.timeline(self.open_trace(sleep), 2), [(10, 30, "sleeping")])


class Edges(StateCase):
    def setUp(self):
        super().setUp()
        self.trace = self.open_trace([switch(S + 500 * MS, 0, 0, "R", 2), switch(4 * S + 500 * MS, 0, 2, "S", 0),
                                      TICK(6 * S + 250 * MS, 0, 0)])

    def test_every_interval_has_its_share(self):
        self.assertEqual(self.sums(self.trace, "span=oncpu/every=1s"), {1: 500 * MS, 2: S, 3: S, 4: 500 * MS})
        self.assertEqual(self.sums(self.trace, "span=state/every=1s"), {1: 500 * MS, 2: S, 3: S, 4: S, 5: S, 6: 250 * MS})
        self.assertEqual(self.sums(self.trace, "span=state/since=2/until=4/every=1s"), {2: S, 3: S})

    def test_a_view_cuts_at_the_times_as_they_are_written(self):
        for view, spans in [
            ("since=2/until=3", [(S, 2 * S, "running", 1)]),
            ("since=2/for=500ms", [(S, 1500 * MS, "running", 1)]),
            ("until=+1s", [(500 * MS, 1500 * MS, "running", 1)]),
            ("last=2s", [(3250 * MS, 3500 * MS, "running", 1), (3500 * MS, 5250 * MS, "sleeping", 1)]),
            ("since=0.5/until=5", [(500 * MS, 3500 * MS, "running", 0), (3500 * MS, 4 * S, "sleeping", 1)]),
            ("since=6/until=9", [(5 * S, 5250 * MS, "sleeping", 1)]),
            ("since=7", []), ("until=1", []),
        ]:
            self.assertEqual(self.timeline(self.trace, 2, "cut", view=f"span=state/{view}"), spans, view)

    def test_a_gap_before_the_view_is_not_in_it(self):
        trace = self.open_trace([switch(S, 0, 0, "R", 2), Gap(0, 5), switch(2 * S, 0, 0, "R", 3), TICK(5 * S, 0, 3)])
        self.assertEqual([row.get("sum") for row in records(trace / "span=oncpu/since=3/summary.jsonl")], [2 * S])
        self.assertEqual(records(trace / "span=oncpu/since=1.5/summary.jsonl")[-1]["lost"], 5)

    def test_a_cpus_first_task_has_run_since_the_latest_edge(self):
        trace = self.open_trace([TICK(S, 0, 0), switch(5 * S + 500 * MS, 1, 2, "S", 3)])
        self.assertEqual(self.timeline(trace, 2, "cut", view="span=oncpu"), [(0, 4500 * MS, "S", 1)])
        self.assertEqual(self.sums(trace, "span=oncpu/every=1s"), {5: 500 * MS})

    def test_ended_no_has_each_tasks_last_state(self):
        self.assertEqual(self.timeline(self.trace, 2, view="span=state/ended=no"), [(3500 * MS, 5250 * MS, "sleeping")])


class Losses(StateCase):
    def test_a_gap_hides_every_task_that_is_not_on_another_cpu(self):
        trace = self.open_trace([
            switch(S, 0, 0, "R", 2), switch(S, 1, 4, "S", 3), TICK(S + 10, 1, 3), *wake(S + 20, 0, 2, 5), Gap(1, 9),
            switch(S + 30, 1, 0, "R", 4), *wake(S + 40, 0, 2, 3), switch(S + 50, 0, 2, "S", 3)])
        self.assertEqual(self.timeline(trace, 2), [(0, 50, "running")])
        self.assertEqual(self.timeline(trace, 3), [(0, 10, "running"), (10, 40, "unknown"), (40, 50, "runnable")])
        self.assertEqual(self.timeline(trace, 4), [(0, 10, "sleeping"), (10, 30, "unknown"), (30, 50, "running")])
        self.assertEqual(self.timeline(trace, 5), [(0, 50, "unknown")])
        self.assertEqual([self.unpaired(trace, f"span={kind}") for kind in ("state", "oncpu", "offcpu", "runqueue")],
                         [0, 1, 1, 1])

    def test_any_event_of_a_task_shows_a_missing_switch(self):
        trace = self.open_trace([switch(S, 0, 3, "R+", 2), TICK(S + 10, 0, 2), TICK(S + 30, 0, 3),
                                 switch(S + 40, 0, 3, "S", 2)])
        self.assertEqual(self.timeline(trace, 2), [(0, 10, "running"), (10, 40, "unknown")])
        self.assertEqual(self.timeline(trace, 3), [(0, 30, "unknown"), (30, 40, "running")])
        self.assertEqual(self.spans(trace, "span=oncpu", "pid"), ([], 2))

    def test_missing_switches_cost_the_spans_that_they_touch_and_no_others(self):
        for tasks in [2, 3], [2, 0], [2, 3, 4], [2, 3, 4, 0]:
            turns = [(S + 10 * i, tasks[i % len(tasks)], tasks[(i + 1) % len(tasks)]) for i in range(200)]
            switches = [switch(time, 0, prev, "R+" if prev else "R", after) for time, prev, after in turns]
            missing = {turns[i][0] for i in (3, 8, 50, 57, 120)}
            whole, holed = self.open_trace(switches), self.open_trace(e for e in switches if e.time not in missing)
            for view in "oncpu", "offcpu", "runqueue", "state/filter=state!=unknown":
                before, after = (self.spans(t, f"span={view}", "pid", "start", "duration")[0] for t in (whole, holed))
                untouched = [(pid, start, length) for pid, start, length in before if not missing & {start, start + length}]
                self.assertEqual(after, untouched, (tasks, view))

    def test_a_task_whose_last_switch_is_missing_ends_where_it_was_last_seen(self):
        trace = self.open_trace([switch(S, 0, 0, "R", 2), EXIT(S + 10, 0, 2, pid=2), switch(S + 50, 0, 0, "R", 3)])
        self.assertEqual(self.timeline(trace, 2), [(0, 10, "running")])

    def test_a_switch_in_that_is_merged_before_the_switch_out_keeps_its_run(self):
        trace = self.open_trace([switch(S, 1, 0, "R", 2), switch(S + 10, 0, 0, "R", 2), switch(S + 10, 1, 2, "R+", 3),
                                 switch(S + 30, 0, 2, "S", 0)])
        self.assertIn((10, 30, "S", 0), self.timeline(trace, 2, "cut", view="span=oncpu"))


class Limits(StateCase):
    @case.tagged("slow")
    def test_past_the_limit_the_oldest_tasks_are_forgotten_and_counted(self):
        count = 262144 + 100
        trace = self.open_trace([switch(S, 0, 0, "R", 1), *(k.WAKEUP(S + i, 0, 1, pid=2 + i) for i in range(count))])
        totals = records(trace / "span=runqueue/summary.jsonl")[-1]
        self.assertEqual((totals["open"], totals["unpaired"]), (262143, 101))
        self.assert_told(trace, "262144 tasks")


class ExecFromAThread(StateCase):
    """Task 11 takes pid 10. The kernel says so only at the end, and by then both may have had events."""

    def check(self, middle, old_leader):
        trace = self.open_trace([
            switch(S, 0, 0, "R", 10), k.NEW_TASK(S + 1, 0, 10, pid=11, clone_flags=THREAD), switch(S + 5, 1, 0, "R", 11),
            EXIT(S + 10, 0, 10, pid=10), *middle, k.EXEC(S + 50, 1, 10, pid=10, old_pid=11), switch(S + 60, 1, 10, "S", 0),
            *wake(S + 70, 1, 0, 10), switch(S + 75, 1, 0, "R", 10), switch(S + 80, 1, 10, "Z", 0)])
        spans, unpaired = self.spans(trace, "span=oncpu", "cpu", "duration", "cut")
        self.assertEqual(([span for span in spans if span[0] == 1], unpaired), ([(1, 55, 0), (1, 5, 0)], 0))
        self.assertEqual([duration for cpu, duration, _ in spans if cpu == 0], old_leader)
        self.assertEqual(self.spans(trace, "span=state/filter=state==unknown", "pid")[0], [])
        self.assertIn((60, 75, "S"), self.timeline(trace, 10, view="span=offcpu"))

    def test_the_leader_has_gone(self):
        self.check([switch(S + 20, 0, 10, "Z", 0)], [20])
        self.check([switch(S + 20, 0, 10, "Z", 0), TICK(S + 30, 1, 10)], [20])

    def test_the_leader_leaves_with_the_threads_pid(self):
        self.check([switch(S + 20, 0, 11, "X", 0)], [20])
        self.check([TICK(S + 15, 1, 10), switch(S + 20, 0, 11, "X", 0)], [20])

    def test_the_leader_is_preempted_as_it_exits(self):
        self.check([switch(S + 20, 0, 10, "R+", 0), switch(S + 30, 0, 0, "R", 11), switch(S + 33, 0, 11, "X", 0)], [20, 3])


class Coverage(StateCase):
    def under_a_filter(self):
        """Only task 2 is traced. The others wake, run and sleep unseen between their meetings with it."""
        events = []
        for turn in range(20):
            time = S + 1000 * turn
            events += [switch(time, 0, 5 + turn % 3, "S", 2), *wake(time + 10, 0, 2, 5 + (turn + 1) % 3),
                       switch(time + 20, 0, 2, "R+", 5 + (turn + 2) % 3)]
        return [TICK(S - 500, 1, 0), *events]

    def test_no_span_is_of_a_task_that_the_trace_did_not_follow(self):
        trace = self.open_trace(self.under_a_filter(), notes=covers(S - 500, S + 20000, "follows families 2"))
        for kind in "state", "oncpu", "offcpu", "runqueue":
            self.assertEqual(set(self.spans(trace, f"span={kind}", "pid")[0]), {(2,)}, kind)
            self.assertEqual(self.unpaired(trace, f"span={kind}"), 0)

    def test_a_trace_that_does_not_say_whom_it_followed_gives_that_away(self):
        trace = self.open_trace(self.under_a_filter())
        self.assertEqual(Counter(self.spans(trace, "span=oncpu", "pid", "duration")[0]), {(2, 20): 20})
        for view in "offcpu", "runqueue", "state/filter=state!=unknown":
            late = Counter(pid for pid, start in self.spans(trace, f"span={view}", "pid", "start")[0] if start > S + 3000)
            self.assertEqual(list(late), [2], view)

    def test_descendants_are_followed_but_not_a_stranger_that_gets_a_pid_of_theirs(self):
        trace = self.open_trace([
            k.NEW_TASK(S + 1, 0, 2, pid=3), switch(S + 10, 0, 2, "S", 3), EXIT(S + 15, 0, 3, pid=3),
            switch(S + 20, 0, 3, "Z", 2), switch(S + 30, 0, 2, "R+", 3), switch(S + 90, 0, 3, "S", 2)],
            notes=covers(S, S + 100, "follows families 2"))
        self.assertEqual(self.timeline(trace, 3), [(1, 10, "runnable"), (10, 20, "running")])

    def test_a_followed_task_that_gets_a_pid_of_theirs_is_followed(self):
        def life(time):
            return [k.NEW_TASK(time, 0, 2, pid=3), switch(time + 10, 0, 2, "R+", 3), switch(time + 20, 0, 3, "Z", 2)]

        trace = self.open_trace([*life(S), *life(S + 50)], notes=covers(S, S + 100, "follows families 2"))
        self.assertEqual(self.timeline(trace, 3, view="span=oncpu"), [(10, 20, "Z"), (60, 70, "Z")])

    def test_a_task_with_no_event_keeps_its_first_state(self):
        trace = self.open_trace([TICK(S + 5, 3, 0)], unused=[k.SWITCH], symbols=["nap"], notes=covers(
            S, 3 * S, "follows families 2 3 4", "first 2 0 R on_cpu", f"first 3 1 D stack {address(0):#x}", "first 4 2 R"))
        self.assertEqual([self.timeline(trace, pid, "stack", "cut") for pid in (2, 3, 4)],
                         [[(0, 2 * S, state, stack, 1)] for state, stack in
                          (("running", None), ("blocked", ["nap"]), ("unknown", None))])
        self.assertEqual(self.sums(trace, "span=oncpu/every=1s"), {1: S, 2: S})
        self.assertEqual(self.timeline(trace, 3, "cut", view="span=offcpu/ended=no"), [(0, 2 * S, "D", 1)])
        self.assertEqual(trace.messages(), [])

    def test_the_first_switch_tells_whether_a_ready_task_ran_or_waited(self):
        trace = self.open_trace([switch(S + 10, 0, 2, "S", 3)],
                                notes=covers(S, S + 20, "follows families 2 3", "first 2 0 R", "first 3 0 R"))
        self.assertEqual(self.timeline(trace, 2), [(0, 10, "running"), (10, 20, "sleeping")])
        self.assertEqual(self.timeline(trace, 3), [(0, 10, "runnable"), (10, 20, "running")])

    def test_a_first_state_that_may_have_been_read_after_a_switch_does_not_count(self):
        notes = f"# covers {S} {S + 15} {S + 20}\n# follows families 2 3\n# first 2 0 S\n# first 3 0 R on_cpu\n"
        trace = self.open_trace([switch(S + 10, 0, 2, "S", 3)], notes=notes)
        self.assertEqual(self.timeline(trace, 2), [(0, 10, "running"), (10, 20, "sleeping")])
        self.assertEqual(self.timeline(trace, 3), [(0, 10, "unknown"), (10, 20, "running")])
        self.assertEqual(self.unpaired(trace, "span=oncpu"), 0)
