# SPDX-License-Identifier: LGPL-2.1-or-later
"""The file strace."""

import ast
import os
import random
import re
import signal
import struct

import calls
import case
import kernel_events as k
from calls import AT_FDCWD, Address, Call, Pair, Text, inet, new, unix
from traces import SECOND as S, Gap, Type, address, kernel_stack

DELIVER = Type("signal:signal_deliver", ["int sig", "int errno", "int code", "unsigned long sa_handler"])
GENERATE = Type("signal:signal_generate", ["int sig", "pid_t pid", "int result"])
EXIT = Type("sched:sched_process_exit", ["char comm[16]", "pid_t pid"])
SOME_CALLS = [*Call(S, "openat", AT_FDCWD, "/etc/passwd", os.O_CLOEXEC, ret=3, duration=12_000),
              *Call(S + 20_000, "close", 3, ret=-9, duration=1_500_000_000, task=123456)]


def raw_call(time, number, *arguments, ret=0, task=1):
    return [k.RAW_ENTER(time, 0, task, id=number, args=[argument % 2**64 for argument in arguments] or [0]),
            k.RAW_EXIT(time + 1, 0, task, id=number, ret=ret)]


def dies(time, task=1):
    return EXIT(time, 0, task, pid=task, comm="sh")


class Case(case.SavedCase):
    def trace_of(self, entries, **trace):
        return self.open_trace(entries, unused=calls.READINGS, **trace)

    def lines(self, entries, view="", **trace):
        """With no pid, times or padding."""
        text = (self.trace_of(entries, **trace) / view / "strace").read_text()
        return [re.sub(r"^\d+ +[\d.]+ | +(?= = )| <[\d.]+>$", "", line) for line in text.splitlines()]

    def assert_calls(self, *rows, **trace):
        """Each row has a call's number or name, its arguments, its result, and its line."""
        entries = [event for index, (call, arguments, ret, _) in enumerate(rows, 1)
                   for event in (Call if isinstance(call, str) else raw_call)(100 * index, call, *arguments, ret=ret)]
        self.assertEqual(self.lines(entries, **trace), [row[-1] for row in rows])


class Layout(Case):
    def test_a_line_has_the_pid_the_start_and_the_duration(self):
        trace = self.trace_of(SOME_CALLS)
        for path in "span=syscall/strace", "strace":
            self.assertEqual((trace / path).read_text(),
                             '1     1.000000 openat(AT_FDCWD, "/etc/passwd", O_RDONLY|O_CLOEXEC) = 3 <0.000012>\n'
                             "123456 1.000020 close(3)                = -1 EBADF (Bad file descriptor) <1.500000>\n")

    def test_the_time_is_since_1970_if_the_trace_knows_that(self):
        os.environ["TZ"] = "UTC"
        trace = self.trace_of(SOME_CALLS, notes=f"# wall 0 {S} {1798220870 * S}\n")
        self.assertEqual((trace / "strace").read_text().split()[1], "1798220871.000000")
        self.assertEqual((trace / "time=wall/strace").read_text().split()[1], "2026-12-25T17:47:51.000000+00:00")

    def test_it_takes_the_views_of_spans(self):
        for view, names in {"filter=ret<0": "close", "filter=path~%2Fetc*": "openat", "pid=1": "openat", "last=1": "close",
                            "filter=duration>1s": "close", "top=2": "close openat", "until=2": "openat close",
                            "ended=no/until=2": "close"}.items():
            for path in view, f"span=syscall/{view}":
                self.assertEqual(" ".join(line.split("(")[0] for line in self.lines(SOME_CALLS, path)), names, path)

    def test_other_views_are_refused(self):
        trace = self.trace_of(SOME_CALLS)
        self.assert_refused(trace, "span=irq/strace", "strace shows system calls")
        self.assert_refused(trace, "by=name/strace", "by=")
        self.assert_refused(trace, "event=sys_enter/strace", "filter=name==openat")

    def test_a_stack_follows_its_call(self):
        entry, end = raw_call(S, 39, ret=7)
        entries = [entry, kernel_stack(entry, [address(0), address(1)]), end]
        self.assertEqual(self.lines(entries, "stack=kernel", symbols=["inner", "outer"]),
                         ["getpid() = 7", " > [kernel](inner)", " > [kernel](outer)"])


class Arguments(Case):
    def test_numbers_have_their_widths_signs_and_names(self):
        junk = 0xdead << 32
        self.assert_calls(
            ("openat", [AT_FDCWD % 2**32, 0x1000, junk | 0o101, 0o644], 3,
             "openat(AT_FDCWD, 0x1000, O_WRONLY|O_CREAT, 0644) = 3"),
            ("lseek", [junk | 3, -5, 2], 2**40, "lseek(3, -5, SEEK_END) = 1099511627776"),
            ("mmap", [0, 8192, 3, 0x22, -1, 0], 0x7f12 << 32,
             "mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x7f1200000000"),
            ("kill", [-1, 15], 0, "kill(-1, SIGTERM) = 0"), ("kill", [5, 34], 0, "kill(5, SIGRT_2) = 0"),
            ("kill", [5, 0], 0, "kill(5, 0) = 0"), (95, [0], 0o22, "umask(000) = 022"),
            (93, [3, -1, 2**32 - 2], 0, "fchown(3, -1, 4294967294) = 0"),
            (133, [0, 0o10600, 7], 0, "mknod(NULL, S_IFIFO|0600) = 0"),
            (400, [1, 0, 255], 0, "syscall_0x190(0x1, 0, 0xff, 0, 0, 0) = 0"))

    def test_one_argument_can_decide_the_others(self):
        self.assert_calls(
            ("fcntl", [3, 3, 99], 0x8002, "fcntl(3, F_GETFL) = 0x8002 (flags O_RDWR|O_LARGEFILE)"),
            ("fcntl", [3, 1], 0, "fcntl(3, F_GETFD) = 0"), ("fcntl", [3, 2, 1], 0, "fcntl(3, F_SETFD, FD_CLOEXEC) = 0"),
            (202, [0x10, 129, 1, 7, 8, 9], 0, "futex(0x10, FUTEX_WAKE_PRIVATE, 1) = 0"),
            (54, [3, 6, 1, 0x10, 4], 0, "setsockopt(3, SOL_TCP, TCP_NODELAY, 0x10, 4) = 0"),
            ("socket", [2, 0x80001, 6], 3, "socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC, IPPROTO_TCP) = 3"),
            ("clone", [0x1200011, 0, 0, 0x10, 0], 5,
             "clone(child_stack=NULL, flags=CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID|SIGCHLD, child_tidptr=0x10) = 5"))

    def test_errors(self):
        self.assert_calls(("getpid", [], -2, "getpid() = -1 ENOENT (No such file or directory)"),
                          ("getpid", [], -514, "getpid() = ? ERESTARTNOHAND (Restarts, unless a handler runs)"),
                          ("getpid", [], -524, "getpid() = -1 ENOTSUPP (Unknown error 524)"),
                          ("getpid", [], -4095, "getpid() = -1 (errno 4095)"), ("getpid", [], -4096, "getpid() = -4096"),
                          ("getpid", [], -2**63, f"getpid() = {-2**63}"))

    def test_what_pointers_point_to(self):
        self.assert_calls(
            ("rename", ['a"b\\', "\n\x011\x01x\xe9"], 0, r'rename("a\"b\\", "\n\0011\1x\303\251") = 0'),
            ("unlink", [Text(None, pointer=0x1000)], 0, "unlink(0x1000) = 0"),
            ("execve", ["/bin/ls", ["ls", "", "a b"], 0x10], -2,
             'execve("/bin/ls", ["ls", "", "a b"], 0x10) = -1 ENOENT (No such file or directory)'),
            ("pipe2", [Pair(3, 4), os.O_CLOEXEC], 0, "pipe2([3, 4], O_CLOEXEC) = 0"))

    def test_a_filter_sees_what_descriptors_refer_to(self):
        entries = [*Call(S, "fsync", 3), *Call(S + 10, "fsync", 4)]
        notes = calls.all_calls(calls.files(S - 10, [1], {3: "/a>1", 4: "/b"}))
        self.assertEqual(self.lines(entries, notes=notes), [r"fsync(3</a\0761>) = 0", "fsync(4</b>) = 0"])
        self.assertEqual(self.lines(entries, "filter=fd.path==%2Fb", notes=notes), ["fsync(4</b>) = 0"])

    def test_addresses(self):
        texts = [
            (inet("10.0.0.1", 80), 'AF_INET, sin_port=htons(80), sin_addr=inet_addr("10.0.0.1")'),
            (inet("fe80::1", 53, 2), 'AF_INET6, sin6_port=htons(53), sin6_flowinfo=htonl(0), '
             'inet_pton(AF_INET6, "fe80::1", &sin6_addr), sin6_scope_id=2'),
            (unix(b"/run/x\0junk"), 'AF_UNIX, sun_path="/run/x"'), (unix(b"\0a\0b"), r'AF_UNIX, sun_path=@"a\0b"'),
            (unix(b""), "AF_UNIX"), (Address(struct.pack("<HHII", 16, 0, 7, 1)), "AF_NETLINK, nl_pid=7, nl_groups=0x000001"),
            (Address(b"\2\0\1"), r'AF_INET, sa_data="\1"')]
        self.assert_calls(*(("bind", [3, given], 0, f"bind(3, {{sa_family={text}}}, {len(given.data)}) = 0")
                            for given, text in texts))
        self.assertRegex(self.lines(Call(S, "accept", 3, new(inet("10.0.0.2", 9)), ret=4))[0],
                         r'^accept\(3, {sa_family=AF_INET, sin_port=htons\(9\), .*"10.0.0.2"\)}, 0x\w+\) = 4')

    def test_any_path_reads_back_from_one_line_of_ascii(self):
        dice = random.Random(1)
        paths = [bytes(dice.choices([*range(1, 256), *b"01234567" * 20], k=dice.randrange(40))) for _ in range(200)]
        paths.append(b"\xff" * 4000)
        lines = self.lines(event for index, path in enumerate(paths, 1) for event in Call(100 * index, "unlink", path))
        self.assertEqual([ast.literal_eval("b" + line[len("unlink("):-len(") = 0")]) for line in lines], paths)
        self.assertRegex("".join(lines), r"\A[ -~]*\Z")

    def test_any_registers_make_one_line_for_each_call(self):
        dice = random.Random(2)
        entries = [event for index in range(2048) for event in raw_call(
            10 * index + 1, index % 512, *(dice.getrandbits(dice.choice([2, 4, 11, 32, 64])) for _ in range(6)),
            ret=dice.getrandbits(8) + 1, task=index + 1) if event.type is k.RAW_ENTER or index % 512 not in (60, 231)]
        for machine in "x86_64", "aarch64", "":
            lines = [line for line in self.lines(entries, machine=machine) if not re.match(r"exit(_group)?\(\?", line)]
            self.assertEqual(len(lines), 2048)
            self.assertEqual([line for line in lines if not re.fullmatch(r"\w+\([ -~]*\) = [ -~]+", line)], [])


class Architectures(Case):
    def test_another_architecture_has_numbers_where_ours_may_differ(self):
        self.assert_calls((56, [AT_FDCWD, 0x10, 0o40000], 3, "openat(AT_FDCWD, 0x10, 0x4000) = 3"),
                          (129, [5, 9], 0, "kill(5, SIGKILL) = 0"), (29, [1, 0x5401, 0], 0, "ioctl(1, 0x5401, 0) = 0"),
                          (220, [0x80000, 1, 2, 3, 4], 5, "clone(child_stack=0x1, flags=CLONE_SETTLS, tls=0x3) = 5"),
                          machine="aarch64")

    def test_an_unknown_architecture_has_no_names(self):
        entries = [k.ENTER_OPENAT(S, **{"__syscall_nr": 5}, dfd=AT_FDCWD, filename=16, flags=1, mode=0),
                   k.EXIT_OPENAT(S + 1, **{"__syscall_nr": 5}, ret=-40), DELIVER(S + 2, sig=10, code=0, sa_handler=16)]
        self.assertEqual(self.lines(entries, machine="mips64"),
                         ["openat(-100, 0x10, 0x1, 000) = -1 (errno 40)", "--- 10 {si_signo=10, si_code=0} ---"])

    def test_a_32_bit_program_has_its_own_widths_and_arguments(self):
        entries = [k.RAW_ENTER(1, id=59), k.EXEC(2, pid=1, old_pid=1), k.RAW_EXIT(3, id=11),
                   *raw_call(10, 5, 0x10, 0o100000, ret=3), *raw_call(20, 19, 3, 2**32 - 2, 1, ret=8),
                   *raw_call(30, 90, 0xffd0_0000, 1, 2, 3, 4, ret=0xf700_0000), *raw_call(40, 180, 3, 0x10, 9, 1, 2, ret=9)]
        self.assertEqual(self.lines(entries)[1:], ["open(0x10, 0x8000) = 3", "lseek(3, -2, SEEK_CUR) = 8",
                                                   "mmap(0xffd00000) = 0xf7000000", "pread64(3, 0x10, 9, 0x1, 0x2, 0) = 9"])


class Endings(Case):
    def test_an_exit_is_one_line_even_if_its_entry_comes_twice(self):
        named = Type("syscalls:sys_enter_exit_group", ["int __syscall_nr", "int error_code"])
        twins = [*Call(S, "exit_group", 258, ret=None), named(S, **{"__syscall_nr": 231}, error_code=258)]
        for entries in twins, twins[::-1], twins[:1], twins[1:]:
            self.assertEqual(self.lines([*entries, dies(S + 1)]), ["exit_group(258) = ?", "+++ exited with 2 +++"])

    def test_signals(self):
        entries = [DELIVER(S, sig=signal.SIGCHLD, code=1, sa_handler=16), DELIVER(S + 1, sig=signal.SIGSEGV, code=2),
                   dies(S + 2), *Call(S + 3, "read", 0, 16, 1, ret=None, task=2),
                   GENERATE(S + 4, 0, 3, sig=signal.SIGTERM, pid=2), DELIVER(S + 5, 0, 2, sig=signal.SIGKILL),
                   dies(S + 6, 2)]
        everyone = f"# covers {S} 0 {2 * S}\n# follows all_but\n"
        self.assertEqual(self.lines(entries, notes=everyone), [
            "--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED} ---",
            "--- SIGSEGV {si_signo=SIGSEGV, si_code=SEGV_ACCERR} ---",
            "+++ killed by SIGSEGV +++", "read(0, 0x10, 1) = ?", "+++ killed by SIGTERM +++"])
        self.assertEqual(self.lines(entries, "pid=2", notes=everyone), ["read(0, 0x10, 1) = ?", "+++ killed by SIGTERM +++"])
        self.assertEqual(self.lines(entries)[-1], "+++ exited with ? +++")
        self.assertEqual(self.spans(self.trace_of(entries), "span=syscall", "name"), ([], 0))

    def test_a_status_is_not_guessed(self):
        self.assertEqual(self.lines([*Call(S, "getpid", ret=1), dies(S + 10), dies(S + 11, task=2)]),
                         ["getpid() = 1", "+++ exited with ? +++"])
        self.assertEqual(self.lines([*Call(S, "exit_group", 0, ret=None), Gap(0, 3), dies(S + 10)])[1:],
                         ["CPU:0 [LOST 3 EVENTS]", "+++ exited with ? +++"])

    def test_calls_that_the_trace_has_only_half_of(self):
        self.assertEqual(self.lines([k.RAW_EXIT(S, id=0, ret=5), k.RAW_EXIT(S + 1, 0, 2, id=56, ret=0),
                                     *Call(S + 2, "wait4", -1, 0, 0, 0, ret=None), *Call(S + 3, "getpid", ret=2, task=2)]),
                         ["read(?) = 5", "getpid() = 2", "wait4(-1, NULL, 0, NULL) = ? <unfinished ...>"])

    def test_a_loss_is_shown_and_joins_no_halves(self):
        entries = [*Call(S, "read", 3, 16, 1, ret=None), Gap(0, 2), k.RAW_EXIT(S + 10, id=0, ret=9),
                   *Call(S + 20, "getpid", ret=1)]
        self.assertEqual(self.lines(entries),
                         ["CPU:0 [LOST 2 EVENTS]", "read(3, 0x10, 1) = ? <unavailable>", "read(?) = 9", "getpid() = 1"])
