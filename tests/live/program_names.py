# SPDX-License-Identifier: LGPL-2.1-or-later
"""The names of code that is really sampled."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import rig
from case import LiveCase, counts, run, tagged, tsv_rows
from perf_tool import perf
from rig import TFV

SCRIPT = """
function innerLoop(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) % 1000003; return s }
function outerWork() { return innerLoop(20000) + 1 }
require("fs").writeFileSync("pid", `${process.pid}`)
const start = process.cpuUsage()
while (process.cpuUsage(start).user < 400000) outerWork()
"""

# With an argument, it prints its pid at the end and waits for a byte.
SPINNER = """#include <stdio.h>
#include <time.h>
#include <unistd.h>
static __attribute__((noinline)) void NAME(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(int argc, char **argv)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        NAME();
    return argc > 1 && (dprintf(1, "%d\\n", getpid()) < 0 || read(0, argv[1], 1) != 1);
}
"""


def innermost(stacks: dict[str, int], pattern: str) -> int:
    return sum(count for stack, count in stacks.items() if re.match(pattern, stack))


def holds(pid: int, file: os.stat_result) -> bool:
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if os.path.samestat(link.stat(), file):
                return True
    return False


class Sampled(LiveCase):
    def build_two(self) -> None:
        Path("spinner.c").write_text(SPINNER)
        for path, name in ("job", "earlier"), ("second", "later"):
            run("gcc", "-O1", f"-DNAME={name}", "-o", path, "spinner.c")

    @tagged("slow")
    def test_node_has_its_javascript_functions_named(self) -> None:
        Path("job.js").write_text(SCRIPT)
        run(TFV, "-o", "trace.dat", "sample=499/stack=user/trace.dat", "--", "node", "--perf-basic-prof",
            "--no-turbo-inlining", "--interpreted-frames-native-stack", "job.js")
        Path(f"/tmp/perf-{Path('pid').read_text()}.map").unlink()
        stacks = counts(run(TFV, "-i", "trace.dat", "by=stack/summary.tsv"))
        self.assertGreater(innermost(stacks, r"\w+:.?innerLoop \S*job.js:2\S*outerWork \S*job.js:3"), 20, stacks)

    @tagged("slow")
    def test_two_programs_with_one_path_each_have_their_own_names(self) -> None:
        self.build_two()
        script = "./job hold; mv second job; ./job hold; rm job"
        process = self.spawn(TFV, "-o", "out", "sample=999/stack=user/fields=pid,function/history.tsv", "--",
                             "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        pids = {}
        for name in "earlier", "later":
            pids[name] = process.stdout.readline().decode().strip()
            program = Path("job").stat()
            rig.wait_for(lambda: holds(process.pid, program), "tfv to find the program")
            process.stdin.write(b"x")
            process.stdin.flush()
        self.assertEqual(process.wait(), 0)
        self.assertEqual({(name, pid) for pid, name in tsv_rows(Path("out")) if name in pids}, set(pids.items()))

    @tagged("slow")
    def test_a_program_that_is_replaced_under_perf_record_is_not_named(self) -> None:
        self.build_two()
        perf("record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", "--", "sh", "-c",
             "./job && mv second job")
        stacks = counts(run(TFV, "-i", "perf.data", "by=stack/summary.tsv"))
        self.assertGreater(innermost(stacks, r"job\+0x"), 50, stacks)
        self.assertEqual(innermost(stacks, "later"), 0)
