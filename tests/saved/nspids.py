# SPDX-License-Identifier: LGPL-2.1-or-later
"""task.nspid, from a trace's events and from its stored history: it is right, or it is unknown."""

import case
from traces import Gap, Type

CLONE_NEWPID = 0x20000000
NEW_TASK = Type("task:task_newtask", ["pid_t pid", "char comm[16]", "unsigned long clone_flags"])
OWN_PID = Type("syscalls:sys_exit_set_tid_address", ["int __syscall_nr", "long ret"])
CLONE_RESULT = Type("syscalls:sys_exit_clone", ["int __syscall_nr", "long ret"])
TICK = Type("test:tick", ["int n"])

# A history's flags and values.
HAS_CLONES, OF_TASKS = 1024, 19
PROCESS, THREAD = 1, 2
UNDER_WAY = 2**31 - 1
SHARES = "looked 10 0 0 children 1"


def born(time, pid, creator=10, kind=PROCESS):
    return [f"birth {pid} {time} {kind} {creator}", f"seen {creator} {time} 0 clone {UNDER_WAY}"]


def returned(time, result, creator=10):
    return f"seen {creator} {time} 0 clone {result}"


def unshared(time, pid=10):
    return f"seen {pid} {time} 0 children 2"


# What the history has, and the nspid of task 20 at the time 500.
HISTORIES = {
    "its clone's result": ([SHARES, *born(100, 20), returned(110, 7)], 7),
    "one that comes after its event, as vfork's": ([SHARES, *born(100, 20), returned(900, 7)], 7),
    "a creator that was born in the trace": ([*born(50, 10, creator=9), *born(100, 20), returned(110, 7)], 7),
    "a creator that was looked up later": (["looked 10 600 0 children 1", *born(100, 20), returned(110, 7)], 7),
    "a thread, whatever its creator": ([*born(100, 20, kind=THREAD), returned(110, 7)], 7),
    "an unshare after its birth": ([SHARES, *born(100, 20), returned(110, 7), unshared(120)], 7),
    "a look after a gap": (["looked 20 100 0 nspid 3", "gap 200 300", "looked 20 600 0 nspid 7"], 7),
    "equal looks across gaps": (["looked 20 100 0 nspid 7", "gap 200 300", "gap 600 700", "looked 20 800 0 nspid 7"], 7),
    "the pid that it took in an exec": (["looked 20 0 0 nspid 7", "looked 21 0 0 nspid 8", "exec 20 300 0 21 x"], 7),
    "an unknown creator": ([*born(100, 20), returned(110, 7)], None),
    "an unshare before its birth": ([SHARES, unshared(90), *born(100, 20), returned(110, 7)], None),
    "a setns between its birth and the look": (["looked 10 600 0 children 1", *born(100, 20), returned(110, 7),
                                                unshared(120)], None),
    "a gap that may hide an unshare": ([SHARES, "gap 50 60", *born(100, 20), returned(110, 7)], None),
    "a gap that may hide its result": ([SHARES, *born(100, 20), "gap 600 700", returned(800, 8)], None),
    "a gap that may hide its end": ([SHARES, *born(100, 20), returned(110, 7), "gap 200 300"], None),
    "only the next child's result": ([SHARES, *born(100, 20), *born(200, 21), returned(210, 8)], None),
    "a coarse clock": ([SHARES, *born(100, 20), returned(100, 7), *born(100, 21), returned(200, 8)], None),
    "the pid's last owner": (["looked 20 0 0 nspid 3", "exit 20 50 0 0", *born(100, 20)], None),
    "a look long after its exit": (["exit 20 600 0 0", "looked 20 5000000000 0 nspid 3"], None),
}


class Nspids(case.SavedCase):
    def nspids(self, trace, view=""):
        rows = case.tsv_rows(trace / f"event=tick/{view}/fields=task.nspid/history.tsv")[1:]
        return [None if cell == "[unknown]" else int(cell) for cell, *_ in rows if cell != "[lost]"]

    def open_history(self, lines, flags=OF_TASKS | HAS_CLONES):
        return self.open_trace([TICK(500, 0, 20, n=1)],
                               notes="".join(f"# task {line}\n" for line in [f"history 0 0 {flags}", *lines]))

    def test_a_history_gives_it_only_where_it_is_certain_and_so_does_its_export(self):
        for name, (lines, expected) in HISTORIES.items():
            with self.subTest(name):
                trace = self.open_history(lines)
                self.assertEqual(self.nspids(trace), [expected])
                self.assertEqual(self.nspids(self.open(trace / "since=0.000000400/trace.dat")), [expected])

    def test_a_result_does_not_count_in_a_trace_that_may_lack_an_unshare(self):
        self.assertEqual(self.nspids(self.open_history(HISTORIES["its clone's result"][0], OF_TASKS)), [None])

    def test_any_traces_events_give_it_for_a_new_program_and_for_a_namespaces_first_task(self):
        trace = self.open_trace([
            NEW_TASK(10, 0, 10, pid=20, comm="a", clone_flags=CLONE_NEWPID), TICK(20, 0, 20, n=1),
            NEW_TASK(30, 0, 20, pid=21, comm="a", clone_flags=0), TICK(40, 0, 21, n=2), OWN_PID(50, 0, 21, ret=2),
            NEW_TASK(60, 0, 20, pid=22, comm="a", clone_flags=0), CLONE_RESULT(70, 0, 20, ret=3), TICK(80, 0, 22, n=3),
            Gap(0, 5), TICK(90, 0, 21, n=4)])
        self.assertEqual(self.nspids(trace), [1, 2, None, None])
        self.assertEqual(self.nspids(trace, "filter=nspid>1"), [2])
        # It is no pid of the trace, so it has no task's name.
        self.assert_refused(trace, "by=nspid.comm/summary", "comm")
