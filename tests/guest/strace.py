# SPDX-License-Identifier: LGPL-2.1-or-later
"""The file strace, beside strace itself."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import case
import rig

TOUR = rig.TOOLS / "call-tour"
LINE = re.compile(r"(\d+) +(\d+\.\d{6}) (.*)")
CALL = re.compile(r"(\w+)\((.*)\) +=(.*?)(?: <\d+\.\d{6}>)?")
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|</(?:[^<>]|<char[^>]*>)*>|.', re.S)


def split_arguments(text):
    arguments, depth = [""], 0
    for token in TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return [argument.strip() for argument in arguments]


def read_tasks(path):
    """The lines of each task from the tour's start on, by pid, with each call's halves joined."""
    tasks = {}
    lines = Path(path).read_text().splitlines()
    for line in lines[next(i for i, line in enumerate(lines) if " getppid(" in line) + 1:]:
        pid, _, text = LINE.fullmatch(line).groups()
        own = tasks.setdefault(pid, [])
        own.append(own.pop().removesuffix(" <unfinished ...>") + text.partition(" resumed>")[2] if text[0] == "<" else text)
    return tasks


def is_same_value(ours, theirs):
    """An address stands for anything, and ? for any part of what a descriptor refers to."""
    ours, theirs = (re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", text) for text in (ours, theirs))
    if ours == "ADDRESS":
        return theirs != "NULL"
    # Linux 6.1 tells strace nothing of a socket that is bound and does not yet listen.
    if ("?" in ours and "<" in ours) or re.search(r"<TCP:\[\d+\]>", theirs):
        return re.sub(r":\[.*?\]>", "", ours) == re.sub(r":\[.*?\]>", "", theirs)
    return sorted(re.split(r"[|() ]", ours)) == sorted(re.split(r"[|() ]", theirs))


def is_same_line(ours, theirs, pids):
    """Each of the pids is a pair: a task's in our run, and in theirs."""
    if not (our_call := CALL.fullmatch(ours)):
        return theirs.startswith(ours.removesuffix("} ---"))
    name, arguments, result = our_call.groups()
    their_name, their_arguments, their_result = CALL.fullmatch(theirs).groups()
    arguments, their_arguments = split_arguments(arguments), split_arguments(their_arguments)
    if name == "rt_sigreturn":
        their_arguments = [""]
    # We explain a restart in words of our own.
    if "ERESTART" in result:
        result, their_result = result.partition("(")[0], their_result.partition("(")[0]
    # A call that kills its own task still returns in the kernel, where ptrace does not see it.
    if "SIGKILL" in arguments:
        their_result = " 0"
    values = zip([*arguments, result.strip()], [*their_arguments, their_result.strip()])
    return name == their_name and len(arguments) == len(their_arguments) and \
        all(pair in pids or is_same_value(*pair) for pair in values)


class Strace(case.GuestCase):
    def run_tour(self, *tracer):
        os.mkdir("tour")
        case.run(*tracer, TOUR, status=3, cwd="tour")
        shutil.rmtree("tour")

    def test_a_tour_of_calls_reads_as_it_does_in_strace(self):
        state, began = self.kernel_state(), time.time()
        self.run_tour(rig.TFV, "-o", self.scratch / "ours", "strace", "--")
        self.assertTrue(began < float(Path("ours").read_text().split()[1]) < time.time())
        self.await_state(state)
        self.run_tour("strace", "-f", "-ttt", "-T", "-yy", "-s", 4096, "-o", self.scratch / "theirs")
        ours, theirs = read_tasks("ours"), read_tasks("theirs")
        pids = list(zip(ours, theirs, strict=True))
        pairs = [pair for our_pid, their_pid in pids for pair in zip(ours[our_pid], theirs[their_pid])]
        self.assertEqual("".join("\n%s\n%s\n" % pair for pair in pairs if not is_same_line(*pair, pids)), "")
        self.assertEqual([task[-1] for task in ours.values()],
                         ["+++ exited with 3 +++", "+++ exited with 127 +++", "+++ killed by SIGKILL +++"])
        text = Path("ours").read_text()
        for words in '["missing", "two words", ""]', '"directory", AT_REMOVEDIR', "htons(4321)", 'sun_path=@"hidden"':
            self.assertIn(words, text)
        print(f"{len(pairs)} lines are equal")

    @case.tagged("slow")
    def test_through_a_mount_it_is_a_stream(self):
        Path("file").write_text("text\n")
        shell = self.spawn("sh", "-c", "while read name; do read line <$name; done", stdin=subprocess.PIPE, bufsize=0)
        stream = self.follow(self.mount("none") / f"start/follow={shell.pid}/strace")
        shell.stdin.write(b"file\n")
        stream.await_match(rb' openat\(AT_FDCWD<%s>, "file", O_RDONLY\) = 3<%s/file> <' % (2 * (bytes(self.scratch),)))
        shell.stdin.close()
        self.assertEqual(stream.process.wait(), 0)
        self.assertRegex(stream.read_bytes(), rb" exit_group\(0\) += \?\n.* \+\+\+ exited with 0 \+\+\+\n\Z")

    @case.tagged("slow")
    def test_an_export_gives_the_same_lines(self):
        self.run_tour(rig.TFV, "-o", self.scratch / "tour.dat", "span=syscall/fields=path,fd.path,argv/trace.dat", "--")
        text = case.run(rig.TFV, "-i", "tour.dat", "strace").decode()
        for words in (f'"file", O_RDWR|O_CREAT|O_EXCL|O_CLOEXEC, 0640) = 3<{self.scratch}/tour/file>', '"two words"',
                      "--- SIGUSR1 {si_signo=SIGUSR1, si_code=SI_TKILL} ---", "+++ killed by SIGKILL +++"):
            self.assertIn(words, text)
