# SPDX-License-Identifier: LGPL-2.1-or-later
"""A 32-bit program's system calls have their own names."""

import signal
import struct
import subprocess

import case
import rig

EXIT, FORK, READ, WRITE, WAITPID, GETPID, UMASK = 1, 2, 3, 4, 7, 20, 60
BASE = 0x8048000


def call(number, *arguments):
    """It loads eax, ebx, ecx and edx, and runs int 0x80."""
    moves = zip(b"\xb8\xbb\xb9\xba", [number, *arguments])
    return b"".join(struct.pack("<Bi", opcode, value) for opcode, value in moves) + b"\xcd\x80"


def program(code):
    header = b"\x7fELF\1\1\1".ljust(16, b"\0")
    header += struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, BASE + 84, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    return header + struct.pack("<8I", 1, 0, BASE, BASE, 84 + len(code), 84 + len(code), 7, 4096) + code


# It writes a byte, waits for the end of stdin, and forks. Then each process makes the same calls.
CODE = (call(WRITE, 1, BASE, 1) + call(READ, 0, BASE, 1) + call(FORK) + 5 * call(GETPID) + call(UMASK, 0)
        + call(WAITPID, -1, 0, 0) + call(EXIT, 0))
AFTER_THE_READ = {"fork": 1, "getpid": 10, "umask": 2, "waitpid": 2}


class Abis(case.GuestCase):
    def setUp(self):
        super().setUp()
        self.program = self.scratch / "old"
        self.program.write_bytes(program(CODE))
        self.program.chmod(0o755)

    def counts(self, source):
        rows = case.tsv_rows(source)[1:]
        return {row[0]: int(row[1]) for row in rows if not row[0].startswith("[")}

    def hold(self):
        process = self.spawn(self.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.read(1)
        rig.wait_for(lambda: rig.task_state(process.pid) == "S", "it to read")
        return process

    def test_a_command_has_them_live_and_in_its_export(self):
        expected = {"execve": 1, "write": 1, "read": 1, **AFTER_THE_READ}
        summary, export = self.scratch / "summary", self.scratch / "trace.dat"
        case.run(rig.TFV, "-o", summary, "span=syscall/by=name/summary.tsv", "--", self.program, input=b"")
        self.assertEqual(self.counts(summary), expected)
        case.run(rig.TFV, "-o", export, "span=syscall/trace.dat", "--", self.program, input=b"")
        self.assertEqual(self.counts(self.open(export) / "span=syscall/by=name/summary.tsv"), expected)
        self.assertIn("umask(0x0, ", (self.open(export) / "span=syscall/history").read_text())

    def test_one_that_is_older_than_the_trace_has_them(self):
        for file in "by=name/summary.tsv", "trace.dat":
            process, answer = self.hold(), self.new_path("answer")
            reader = self.spawn(rig.TFV, "-o", answer, f"start/follow={process.pid}/span=syscall/{file}")
            rig.wait_for(lambda: rig.reads_rings(reader.pid), "the trace to be read")
            process.communicate()
            self.assertEqual(reader.wait(), 0)
            if file == "trace.dat":
                answer = self.open(answer) / "span=syscall/by=name/summary.tsv"
            self.assertEqual(self.counts(answer), AFTER_THE_READ, file)

    def test_an_instance_that_has_only_the_calls_has_them(self):
        instance = self.new_instance("raw_syscalls:*")
        mount = self.mount_instance(instance)
        process = self.spawn("sh", "-c", f"read go && exec {self.program}",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        process.stdin.write(b"\n")
        process.stdout.read(1)
        rig.wait_for(lambda: rig.task_state(process.pid) == "S", "it to read")
        instance.append("set_event_pid", process.pid)
        process.send_signal(signal.SIGSTOP)
        rig.wait_for(lambda: rig.task_state(process.pid) == "T", "it to stop")
        process.send_signal(signal.SIGCONT)
        rig.wait_for(lambda: b"NR 3 (" in instance.kernel_text(), "it to read again")
        self.assertEqual(self.counts(mount / "event=sys_enter/by=id.syscall/summary.tsv"), {"read": 1})

    def test_so_has_a_call_from_before_the_trace(self):
        process = self.hold()
        rig.wait_for(lambda: rig.task_state(process.pid) == "S", "it to read")
        view = f"start/follow={process.pid}/span=syscall/for=100ms"
        case.run(rig.TFV, "-o", "live", f"{view}/ended=no/history.jsonl")
        case.run(rig.TFV, "-o", "export", f"{view}/trace.dat")
        for path in self.scratch / "live", self.open("export") / "span=syscall/ended=no/history.jsonl":
            self.assertEqual([call["fields"]["name"] for call in rig.records(path)], ["read"])
