# SPDX-License-Identifier: LGPL-2.1-or-later
"""The system calls of 32-bit programs on x86-64."""

import itertools

import case
from kernel_events import EXEC, NEW_TASK, RAW_ENTER, RAW_EXIT
from traces import Gap

# 20 is getpid there and writev here, 1 is exit and write, and 60 is umask and exit.
EXECVE_32, EXECVE_64, MUNMAP_64 = 11, 59, 11
THREAD = 0x10000


class Abis(case.SavedCase):
    def setUp(self):
        super().setUp()
        self.clock = itertools.count(100, 10)

    def call(self, pid, number, cpu=0):
        return [RAW_ENTER(next(self.clock), cpu, pid, id=number), RAW_EXIT(next(self.clock), cpu, pid, id=number)]

    def exec(self, pid, entered, left, has_event=True, cpus=(0, 0, 0)):
        events = [RAW_ENTER(next(self.clock), cpus[0], pid, id=entered),
                  EXEC(next(self.clock), cpus[1], pid, pid=pid, old_pid=pid),
                  RAW_EXIT(next(self.clock), cpus[2], pid, id=left)]
        return [event for event in events if has_event or event.type is not EXEC]

    def fork(self, parent, pid, flags=0):
        return [NEW_TASK(next(self.clock), 0, parent, pid=pid, clone_flags=flags)]

    def names(self, trace, view=""):
        return " ".join(f"{pid}:{name}" for pid, name in self.spans(trace, f"span=syscall/{view}", "pid", "name")[0])

    def test_an_execs_return_tells_the_new_abi(self):
        for has_event, cpus in itertools.product((True, False), itertools.product((0, 1), repeat=3)):
            trace = self.open_trace([
                *self.call(5, 20), *self.exec(5, EXECVE_64, EXECVE_32, has_event, cpus), *self.call(5, 20),
                *self.call(6, 20), *self.call(5, 60),
                *self.exec(5, EXECVE_32, EXECVE_32, has_event, cpus), *self.call(5, 20),
                *self.exec(5, EXECVE_32, EXECVE_64, has_event, cpus), *self.call(5, 20), *self.call(5, MUNMAP_64),
                *self.call(5, 1)])
            self.assertEqual(self.names(trace), "5:writev 5:execve 5:getpid 6:writev 5:umask 5:execve 5:getpid 5:execve "
                             "5:writev 5:munmap 5:write", (has_event, cpus))

    def test_an_exec_with_no_event_overrules_an_earlier_one(self):
        trace = self.open_trace([NEW_TASK(10, 0, 4, pid=5), *self.exec(5, EXECVE_64, EXECVE_64),
                                 *self.exec(9, EXECVE_64, EXECVE_32), *self.exec(5, EXECVE_64, EXECVE_32, False),
                                 *self.call(5, 20)])
        self.assertEqual(self.names(trace, "last=1"), "5:getpid")

    def test_children_and_threads_inherit_it_also_in_an_export_of_the_end(self):
        entries = [*self.exec(5, EXECVE_64, EXECVE_32), *self.fork(5, 6), *self.fork(6, 7, THREAD),
                   *self.exec(5, EXECVE_32, EXECVE_64), *self.fork(5, 8),
                   *self.call(6, 20), *self.call(7, 20), *self.call(8, 20)]
        trace, since = self.open_trace(entries), f"since=0.{entries[-6].time:09}"
        for source in trace, self.open(trace / since / "trace.dat"):
            self.assertEqual(self.names(source, since), "6:getpid 7:getpid 8:writev")
            self.assertEqual(case.tsv_rows(source / since / "event=sys_enter/fields=id.syscall/history.tsv")[1:],
                             [["getpid"], ["getpid"], ["writev"]])
            self.assertEqual(case.tsv_rows(source / since / "event=sys_enter/by=id.syscall/summary.tsv")[1:],
                             [["getpid", "2"], ["writev", "1"]])

    def test_after_a_gap_a_32_bit_tasks_calls_are_numbers(self):
        for has_event in True, False:
            trace = self.open_trace([*self.exec(5, EXECVE_64, EXECVE_32, has_event),
                                     *self.exec(6, EXECVE_64, EXECVE_64, has_event),
                                     Gap(0, 9), *self.call(5, 20), *self.call(6, 20)])
            self.assertEqual(self.names(trace), "5:execve 6:execve 5:20 6:writev", has_event)

    def test_a_pid_that_is_used_again_is_not_32_bit(self):
        for has_event in True, False:
            trace = self.open_trace([*self.exec(5, EXECVE_64, EXECVE_32, has_event), self.call(5, 1)[0],
                                     *(self.fork(4, 5) if has_event else []), *self.call(5, 20)])
            self.assertEqual(self.spans(trace, "span=syscall", "name"), ([("execve",), ("writev",)], 0), has_event)

    def test_a_munmap_is_no_sign_even_if_it_moves_to_another_cpu(self):
        moved = [RAW_ENTER(1000, 0, 5, id=MUNMAP_64), RAW_EXIT(1010, 1, 5, id=MUNMAP_64),
                 RAW_ENTER(1020, 1, 5, id=20), RAW_EXIT(1030, 1, 5, id=20)]
        self.assertEqual(self.names(self.open_trace([*self.fork(4, 5), *moved])), "5:munmap 5:writev")
        self.assertEqual(self.names(self.open_trace([*self.exec(5, EXECVE_64, EXECVE_64), *moved])),
                         "5:execve 5:munmap 5:writev")

    def test_those_numbers_mean_nothing_on_another_architecture(self):
        trace = self.open_trace([EXEC(10, 0, 5, pid=5, old_pid=5), RAW_ENTER(20, 1, 5, id=11), RAW_EXIT(30, 0, 5, id=11),
                                 *self.call(5, 172)], machine="aarch64")
        self.assertEqual(self.names(trace), "5:listxattr 5:getpid")
