# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names in filters: those that a print format shows, and those of system calls, signals and errors."""

import errno
import fcntl
import mmap
import os
import platform
import signal
import socket

import case
from kernel_events import ENTER_OPENAT, EXIT_OPENAT, RAW_EXIT, SOFTIRQ_ENTRY, SOFTIRQ_EXIT, STATES, switch
from traces import Type

ALLOC = Type("test:alloc", ["unsigned long gfp"],
             '"gfp=%s", REC->gfp ? __print_flags(REC->gfp, "|", { 7, "GFP_KERNEL" }, { 1, "__GFP_IO" }, { 2, "__GFP_FS" }, '
             '{ 4, "__GFP_RECLAIM" }, { 8, "__GFP_ZERO" }) : "none"')
VM_EXIT = Type("test:vm_exit", ["unsigned int reason", "unsigned int isa"],
               '"reason %s", REC->isa == 1 ? __print_symbolic(REC->reason & 0xffff, { 12, "HLT" }, { 1, "Not Ready" }) : '
               '__print_symbolic(REC->reason, { 0x78, "hlt" }, { 12, "read_cr" })')
ACCESS = Type("test:access", ["int mode", "int write", "int error"],
              "\"%c%c%c %s\", REC->mode & 4 ? 'r' : '-', REC->mode & 2 ? 'w' : '-', REC->mode & 1 ? 'x' : '-', "
              'REC->write ? " WRITE" : " READ"')
SIGNAL = Type("signal:signal_generate", ["int sig"])


def entry(name, *arguments):
    return Type(f"syscalls:sys_enter_{name}", ["int __syscall_nr", *arguments])


MMAP = entry("mmap", *(f"unsigned long {name}" for name in ("addr", "len", "prot", "flags", "fd", "off")))
KILL = entry("kill", "pid_t pid", "int sig")
FCNTL = entry("fcntl", "unsigned int fd", "unsigned int cmd", "unsigned long arg")
SETSOCKOPT = entry("setsockopt", "int fd", "int level", "int optname", "char * optval", "int optlen")
# These two have the same fields, and other names for them.
EPOLL, INOTIFY = entry("epoll_create1", "int flags"), entry("inotify_init1", "int flags")


class Names(case.SavedCase):
    def check(self, events, cases, view="", **trace):
        """Each case is a filter, and the places in the list of the events that it keeps."""
        source = self.open_trace(events, **trace)
        for text, expected in cases.items():
            rows = case.tsv_rows(source / f"{view}filter={text}/fields=pid/history.tsv")[1:]
            self.assertEqual([int(row[0]) - 1 for row in rows], expected, text)
        return source


def each(kind, field, values, **others):
    return [kind(n, task=n, **{field: value}, **others) for n, value in enumerate(values, 1)]


class Formats(Names):
    def test_a_state_is_its_whole_text(self):
        events = [switch(n, 0, n, state, 99) for n, state in enumerate(["R", "R+", "S", "D", "T", "t"], 1)]
        self.check(events, {"prev_state==R": [0], "prev_state==R+": [1], "prev_state==S": [2],
                            "prev_state!=S": [0, 1, 3, 4, 5],
                            "prev_state==T": [4], "prev_state==t": [5], "prev_state&R": [0, 1], "prev_state==R|R+": [0, 1],
                            "prev_state&S|D": [2, 3], "prev_state & (s | d)": [2, 3], "prev_state = 'r+'": [1],
                            "prev_state==S||prev_state==D": [2, 3], f"prev_state=={STATES['D']}": [3]})

    def test_the_numbers_are_those_of_the_traces_own_kernel(self):
        old = Type("sched:sched_switch", ["long prev_state"],
                   '"prev_state=%s%s", REC->prev_state & (2048-1) ? __print_flags(REC->prev_state & (2048-1), "|", '
                   '{ 1, "S"} , { 2, "D" }, { 128, "K" }) : "R", REC->prev_state & 2048 ? "+" : ""')
        self.check(each(old, "prev_state", [0x100, 2048, 2, 130]),
                   {"prev_state==R+": [1], "prev_state==D": [2], "prev_state&D": [2, 3], "prev_state==K|D": [3]})

    def test_a_flag_needs_all_its_bits(self):
        self.check(each(ALLOC, "gfp", [0, 1, 7, 15, 8, 0x48]),
                   {"gfp&__GFP_ZERO": [3, 4, 5], "gfp&GFP_KERNEL": [2, 3], "gfp&__GFP_IO": [1, 2, 3], "gfp==GFP_KERNEL": [2],
                    "gfp==__GFP_ZERO|GFP_KERNEL": [3], "gfp&GFP_KERNEL|__GFP_ZERO": [2, 3, 4, 5], "gfp==none": [0],
                    "!(gfp&__GFP_FS)": [0, 1, 4, 5], "gfp==__GFP_ZERO|0x40": [5]})

    def test_another_field_may_choose_the_table(self):
        events = [VM_EXIT(n, task=n, isa=isa, reason=reason)
                  for n, (isa, reason) in enumerate([(1, 12), (1, 0x1000c), (2, 12), (2, 0x78), (1, 1)], 1)]
        self.check(events, {"reason==HLT": [0, 1], "reason==hlt": [3], "reason==read_cr": [2], "reason==HLT|hlt": [0, 1, 3],
                            'reason=="Not Ready"': [4]})

    def test_a_condition_gives_names_too(self):
        events = [ACCESS(n, task=n, mode=mode, write=mode & 2) for n, mode in enumerate([4, 6, 7, 5], 1)]
        self.check(events, {"write==WRITE": [1, 2], "write==READ": [0, 3], "mode==rw-": [1], "mode==r": [0],
                            "mode==r-x": [3], "mode&x": [2, 3], "mode&wx": [2]})

    def test_spans_and_triggers_take_them(self):
        events = [kind(10 * n + end, task=n, vec=vec)
                  for n, vec in enumerate([1, 3, 1], 1) for end, kind in enumerate([SOFTIRQ_ENTRY, SOFTIRQ_EXIT])]
        source = self.check(events, {"vec==NET_RX": [1], "end_vec!=net_rx": [0, 2]}, "span=softirq_entry,softirq_exit/")
        self.assertEqual(len(case.lines_of(source / "when=softirq_exit if vec==NET_RX/history")), 4)
        self.assert_refused(source, "when=softirq_exit if vec==NET_TX/history", "it has TIMER, NET_RX")

    def test_what_is_no_name_is_refused(self):
        source = self.open_trace([switch(1, 0, 1, "S", 2), ALLOC(2)])
        for text, words in [("prev_state==Q", "has no name Q: it has S, D, T, t, X, Z, P, I, R, +"),
                            ("gfp&GFP_KERNEL|ZERO", "has no name ZERO"), ("prev_state>S", "goes with ==, != or &"),
                            ("prev_comm==a|b", "prev_comm==A || prev_comm==B"), ("prev_state==S|", "expected a value"),
                            ("prev_comm~a|b", "expected && or ||"), ("prev_state&(S|D", "a closing parenthesis")]:
            self.assert_refused(source, f"filter={text}/history", words)

    def test_text_is_still_compared_as_text(self):
        text = Type("test:text", ["char gfp[16]"])
        self.check([text(1, task=1, gfp="none"), text(2, task=2, gfp="a|b"), ALLOC(3, task=3)],
                   {"gfp=='a|b'": [1], "gfp!=other": [0, 1], "gfp==none": [0, 2]})

    def test_each_value_that_a_real_kernel_shows_picks_its_own_events(self):
        tour = self.open(case.TOUR)
        for event, field in ("sched_switch", "prev_state"), ("kmalloc", "gfp_flags"):
            shown = case.counts((tour / f"event={event}/by={field}/summary.tsv").read_bytes())
            self.assertGreater(len(shown), 3)
            for name, count in shown.items():
                path = f"event={event}/filter={field}=={name}/by={field}/summary.tsv"
                self.assertEqual(case.counts((tour / path).read_bytes()), {name: count})


class Calls(Names):
    def check_both(self, entries, cases):
        """As events, and as spans."""
        machine = platform.machine()
        self.check(entries, cases, machine=machine)
        calls = [event for n, event in enumerate(entries, 1) for event in (event, RAW_EXIT(n, task=n))]
        return self.check(calls, cases, "span=syscall/", machine=machine)

    def test_an_argument_has_a_value_and_flags(self):
        flags = [os.O_RDONLY, os.O_RDONLY | os.O_CLOEXEC, os.O_WRONLY | os.O_CREAT, os.O_RDWR | os.O_DSYNC, os.O_SYNC]
        source = self.check_both(
            each(ENTER_OPENAT, "flags", flags, dfd=-100),
            {"flags&O_CREAT": [2], "flags&O_RDONLY": [0, 1, 4], "flags==O_RDONLY": [0], "flags==O_CLOEXEC|O_RDONLY": [1],
             "flags&(o_wronly|o_rdwr)": [2, 3], "flags&O_SYNC": [4], "flags&O_DSYNC": [3, 4], "dfd!=AT_FDCWD": []})
        self.assert_refused(source, "span=syscall/filter=flags&O_CREATE/history", "did you mean O_CREAT")

    def test_a_name_is_for_the_calls_that_take_it(self):
        events = [MMAP(1, task=1, prot=mmap.PROT_READ | mmap.PROT_EXEC, flags=os.O_CREAT),
                  MMAP(2, task=2, flags=mmap.MAP_PRIVATE),
                  ENTER_OPENAT(3, task=3, flags=os.O_CREAT | mmap.MAP_PRIVATE), EPOLL(4, task=4, flags=os.O_CLOEXEC),
                  INOTIFY(5, task=5, flags=os.O_CLOEXEC)]
        self.check_both(events, {"prot&PROT_EXEC": [0], "prot==PROT_NONE": [1], "prot&PROT_NONE": [1], "flags&O_CREAT": [2],
                                 "flags&MAP_PRIVATE": [1], "flags&EPOLL_CLOEXEC": [3], "flags&IN_CLOEXEC": [4]})

    def test_one_argument_may_decide_anothers_names(self):
        events = [FCNTL(1, task=1, cmd=fcntl.F_SETFL, arg=os.O_NONBLOCK),
                  FCNTL(2, task=2, cmd=fcntl.F_DUPFD, arg=os.O_NONBLOCK),
                  SETSOCKOPT(3, task=3, level=socket.IPPROTO_TCP, optname=socket.TCP_NODELAY),
                  SETSOCKOPT(4, task=4, level=socket.SOL_SOCKET, optname=socket.TCP_NODELAY)]
        self.check_both(events, {"cmd==F_DUPFD": [1], "arg&O_NONBLOCK": [0], "optname==TCP_NODELAY": [2]})

    def test_signals(self):
        signals = [signal.SIGKILL, signal.SIGTERM, 0]
        cases = {"sig==SIGKILL": [0], "sig==kill|term": [0, 1], "sig!=SIGTERM": [0, 2]}
        self.check_both(each(KILL, "sig", signals), cases)
        self.check(each(SIGNAL, "sig", signals), cases, machine=platform.machine())

    def test_errors(self):
        results = [-errno.ENOENT, errno.ENOENT, -errno.EACCES]
        cases = {"ret==-ENOENT": [0], "ret==ENOENT": [0], "ret!=-ENOENT": [1, 2], "ret==-ENOENT|-EACCES": [0, 2]}
        self.check(each(EXIT_OPENAT, "ret", results), cases)
        self.check([event for end in each(EXIT_OPENAT, "ret", results)
                    for event in (ENTER_OPENAT(end.time, task=end.time), end)], cases, "span=syscall/")
        source = self.check(each(ACCESS, "error", results), {"error==ENOENT": [0, 1], "error==-ENOENT": [0]})
        self.assert_refused(source, "filter=error==-ENOENTT/history", "did you mean ENOENT")

    def test_another_architectures_own_numbers_are_not_guessed(self):
        other = "aarch64" if platform.machine() != "aarch64" else "x86_64"
        events = [ENTER_OPENAT(1, task=1, dfd=-100, flags=os.O_DIRECTORY), RAW_EXIT(2, task=1)]
        source = self.check(events, {"dfd==AT_FDCWD": [0]}, "span=syscall/", machine=other)
        self.assert_refused(source, "span=syscall/filter=flags&O_DIRECTORY/history", "flags is a number")
