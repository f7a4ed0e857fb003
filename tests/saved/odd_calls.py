# SPDX-License-Identifier: LGPL-2.1-or-later
"""System calls that lack an entry, leave under another number, or are newer than libseccomp."""

import case
import kernel_events as k
import traces
from case import tsv_rows
from traces import SECOND as S, Gap

READ, CLONE, EXECVE, GETPRIORITY, OPENAT, EXIT_GROUP, EXECVEAT = 0, 56, 59, 140, 257, 231, 322
EPERM = -1
ENTER_EXECVEAT = traces.Type("syscalls:sys_enter_execveat", ["int __syscall_nr", "int fd"])
EXIT_EXECVE = traces.Type("syscalls:sys_exit_execve", ["int __syscall_nr", "long ret"])
ENTER_NOVEL = traces.Type("syscalls:sys_enter_novel", ["int __syscall_nr"])


def enter(time, number, cpu=0, task=1):
    return k.RAW_ENTER(S + time, cpu, task, id=number)


def leave(time, number, ret=0, cpu=0, task=1):
    return k.RAW_EXIT(S + time, cpu, task, id=number, ret=ret)


def named(kind, time, number, **values):
    return kind(S + time, **{"__syscall_nr": number}, **values)


class Calls(case.SavedCase):
    def calls(self, entries, **trace):
        return self.spans(self.open_trace(entries, **trace), "span=syscall", "name", "errno", "duration")


class Refused(Calls):
    A_READ, READ_SPAN = [enter(0, READ), leave(5, READ)], ("read", "", 5)
    REFUSAL = ("getpriority", "EPERM", 0)

    def test_each_is_a_span_of_no_duration(self):
        entries = [*self.A_READ, leave(10, GETPRIORITY, EPERM), leave(20, GETPRIORITY, EPERM)]
        self.assertEqual(self.calls(entries), ([self.READ_SPAN, self.REFUSAL, self.REFUSAL], 0))
        self.assertRegex((self.open_trace(entries) / "span=syscall/filter=errno==EPERM/last=1/history").read_text(),
                         r"syscall: getpriority\(\?\) = -1 EPERM <0 ns>\n$")

    def test_twin_exits_count_once_in_either_order(self):
        def exits(time, step):
            return [leave(time, OPENAT, EPERM), named(k.EXIT_OPENAT, time, OPENAT, ret=EPERM)][::step]

        for step in 1, -1:
            self.assertEqual(self.calls([enter(0, OPENAT), *exits(5, step), *exits(10, step), *exits(20, step)]),
                             ([("openat", "EPERM", 5), ("openat", "EPERM", 0), ("openat", "EPERM", 0)], 0))

    def test_a_task_whose_entries_were_filtered_has_none(self):
        entries = [*self.A_READ, leave(10, OPENAT, 3), enter(20, READ), leave(25, READ), leave(30, OPENAT, -2),
                   leave(40, READ, task=2), leave(50, GETPRIORITY, EPERM, task=2)]
        self.assertEqual(self.calls(entries), ([self.READ_SPAN, self.READ_SPAN, self.REFUSAL], 1))

    def test_a_call_that_began_before_the_trace_is_none(self):
        entries = [*self.A_READ, leave(10, READ, -4, task=2), leave(20, GETPRIORITY, EPERM, task=2)]
        self.assertEqual(self.calls(entries), ([self.READ_SPAN, self.REFUSAL], 0))

    def test_a_call_whose_entry_a_gap_on_any_cpu_hid_is_none(self):
        for cpu in 0, 1:
            entries = [*self.A_READ, leave(6, READ, cpu=1, task=9), Gap(cpu, 1), leave(9, READ, cpu=cpu, task=8),
                       leave(10, READ, -4), leave(20, GETPRIORITY, EPERM)]
            self.assertEqual(self.calls(entries), ([self.READ_SPAN, self.REFUSAL], 0))

    def test_a_return_from_fork_is_none_even_if_the_pid_was_another_tasks(self):
        entries = [*self.A_READ, leave(10, CLONE), leave(11, CLONE, task=2), leave(20, GETPRIORITY, EPERM, task=2)]
        self.assertEqual(self.calls(entries), ([self.READ_SPAN, self.REFUSAL], 0))

    def test_a_trace_of_exits_alone_has_none(self):
        self.assertEqual(self.calls([leave(time, READ, -4) for time in range(3)]), ([], 0))
        self.assertEqual(self.calls([leave(0, READ), enter(1, EXIT_GROUP, task=2), leave(2, READ, -4)]), ([], 0))

    def test_without_raw_entries_the_calls_own_entry_must_be_traced(self):
        entries = [named(k.ENTER_MPROTECT, 0, 10), named(k.EXIT_MPROTECT, 5, 10), named(k.EXIT_OPENAT, 9, OPENAT, ret=EPERM)]
        mprotect = ("mprotect", "", 5)
        self.assertEqual(self.calls(entries, unused=[k.ENTER_OPENAT]), ([mprotect, ("openat", "EPERM", 0)], 0))
        self.assertEqual(self.calls(entries), ([mprotect], 1))
        self.assertEqual(self.calls(entries, unused=[k.ENTER_OPENAT, k.RAW_ENTER]), ([mprotect], 1))


class Execs(Calls):
    def test_one_that_succeeds_is_one_span_under_any_number(self):
        for entered, name, left in (EXECVEAT, "execveat", EXECVE), (EXECVEAT, "execveat", 11), (EXECVE, "execve", 11):
            self.assertEqual(self.calls([enter(0, entered), leave(7, left)]), ([(name, "", 7)], 0))
        entry, end = named(ENTER_EXECVEAT, 1, EXECVEAT), named(EXIT_EXECVE, 8, EXECVE)
        self.assertEqual(self.calls([entry, end]), ([("execveat", "", 7)], 0))
        self.assertEqual(self.calls([enter(0, EXECVEAT), entry, leave(8, EXECVE), end]), ([("execveat", "", 7)], 0))

    def test_no_other_exit_ends_it(self):
        self.assertEqual(self.calls([enter(0, EXECVEAT), leave(7, EXECVE, -2)]), ([], 1))
        self.assertEqual(self.calls([enter(0, EXECVEAT), leave(7, READ)]), ([], 1))
        self.assertEqual(self.calls([enter(0, 59), leave(7, 11)], machine="aarch64"), ([], 1))


class Names(Calls):
    def test_recent_calls_have_names_on_every_architecture(self):
        entries = [event for i, number in enumerate([457, 462, 335]) for event in (enter(i, number), leave(i, number))]
        for machine, last in ("x86_64", "uretprobe"), ("aarch64", "335"):
            trace = self.open_trace(entries, machine=machine)
            self.assertEqual(self.spans(trace, "span=syscall", "name")[0], [("statmount",), ("mseal",), (last,)])
            self.assertEqual(tsv_rows(trace / "event=sys_exit/fields=id.syscall/history.tsv")[1:3],
                             [["statmount"], ["mseal"]])

    def test_a_newer_one_has_the_name_of_its_own_event(self):
        self.assertEqual(self.calls([enter(0, 900), named(ENTER_NOVEL, 1, 900), leave(5, 900)]), ([("novel", "", 4)], 0))
