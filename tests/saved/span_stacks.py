# SPDX-License-Identifier: LGPL-2.1-or-later
"""A span's stack is its own task's, whoever was running when it began."""

import case
import kernel_events as k
from kernel_events import mark, switch
from traces import SECOND as S, Gap, address, kernel_stack, user_stack

SYMBOLS = [f"in_t{task}" for task in range(5)]


def with_stacks(*events):
    """Each stack tells whose it is, and the user's also tells when it was taken."""
    for event in events:
        yield event
        if not isinstance(event, Gap):
            yield kernel_stack(event, [address(event.values["common_pid"])])
            yield user_stack(event, [0x1000 + event.time - S])


def stack_of(task, time):
    return [f"in_t{task}", f"<{0x1000 + time:016x}>"]


class SpanStacks(case.SavedCase):
    def stacks(self, kind, *events):
        return self.spans(self.open_trace(with_stacks(*events), symbols=SYMBOLS), f"span={kind}", "pid", "stack")

    def test_a_task_resumes_where_it_last_left_a_cpu(self):
        events = [switch(S, 0, 1, "S", 2), k.WAKING(S + 10, 0, 2, pid=1), k.WAKEUP(S + 20, 0, 2, pid=1),
                  switch(S + 30, 0, 2, "R+", 1), k.WAKEUP_NEW(S + 40, 0, 1, pid=3), switch(S + 50, 0, 1, "S", 2),
                  switch(S + 60, 0, 2, "S", 3)]
        self.assertEqual(self.stacks("oncpu", *events),
                         ([(2, None), (1, stack_of(1, 0)), (2, stack_of(2, 30)), (3, None)], 0))
        self.assertEqual(self.stacks("state/pid=1", *events)[0], [(1, stack_of(1, 0))] * 3 + [(1, stack_of(1, 50))])
        self.assertEqual(self.stacks("runqueue", *events), ([(1, stack_of(1, 0)), (2, stack_of(2, 30)), (3, None)], 0))
        self.assertEqual(self.stacks("offcpu", *events), ([(1, stack_of(1, 0)), (2, stack_of(2, 30))], 2))

    def test_a_pid_that_comes_round_again_inherits_no_stack(self):
        events = [switch(S, 0, 1, "S", 0), switch(S + 10, 0, 0, "R", 1), switch(S + 20, 0, 1, "X", 0),
                  k.WAKEUP_NEW(S + 30, 1, 2, pid=1), switch(S + 40, 0, 0, "R", 1), switch(S + 50, 0, 1, "S", 0)]
        self.assertEqual(self.stacks("oncpu", *events), ([(1, stack_of(1, 0)), (1, None), (2, None)], 0))
        self.assertEqual(self.stacks("runqueue", *events), ([(1, None)], 0))

    def test_no_stack_is_kept_across_a_gap_on_any_cpu(self):
        events = [switch(S, 0, 1, "S", 0), mark(S + 10, "", 1, 4), Gap(1, 9), mark(S + 20, "", 1, 4),
                  k.WAKEUP(S + 30, 1, 4, pid=1), switch(S + 40, 0, 0, "R", 1), switch(S + 50, 0, 1, "S", 0)]
        for kind in "oncpu", "runqueue":
            self.assertEqual(self.stacks(f"{kind}/pid=1", *events), ([(1, None)], 0), kind)

    def test_every_other_kind_has_the_task_and_the_stack_of_its_beginning(self):
        request, end = {"dev": 1, "sector": 8, "nr_sector": 8, "rwbs": "R"}, S + 10
        for kind, events in {
            "block": [k.ISSUE(S, 0, 1, **request), k.COMPLETE(end, 1, 2, **request)],
            "block_rq_issue.sector,block_rq_complete.sector": [k.ISSUE(S, 0, 1), k.COMPLETE(end, 1, 2)],
            "irq": [k.IRQ_ENTRY(S, 0, 1, name="a"), k.IRQ_EXIT(end, 0, 2)],
            "softirq": [k.SOFTIRQ_ENTRY(S, 0, 1), k.SOFTIRQ_EXIT(end, 0, 2)],
            "work": [k.WORK_START(S, 0, 1), k.WORK_START(S + 5, 0, 2), k.WORK_END(end, 1, 1)],
            "syscall": [k.RAW_ENTER(S, 0, 1), k.RAW_ENTER(S + 5, 0, 2), k.RAW_EXIT(end, 1, 1)],
            "function": [k.CALL(S, 0, 1), k.CALL(S + 5, 0, 2), k.RETURN(end, 1, 1)],
            "marker": [mark(S, "B|1|a"), mark(S + 5, "B|1|b", task=2), mark(end, "E", 1)],
        }.items():
            self.assertEqual(self.stacks(kind, *events)[0], [(1, stack_of(1, 0))], kind)
