# SPDX-License-Identifier: LGPL-2.1-or-later
"""span=oncpu against the kernel's own accounts.

On a quiet machine, TFV_CPU_ROUNDS=N measures each workload N times, and allows nothing for the switches to other tasks.
"""

import os
import shutil
from pathlib import Path

import case
import rig
from case import run

ROUNDS = int(os.environ.get("TFV_CPU_ROUNDS", 1))
TOLERANCE = 0.03
# After a wake-up that preempts, the kernel charges the time until the switch to the next task, which may be a stranger.
NS_PER_SWITCH = 0 if "TFV_CPU_ROUNDS" in os.environ else 20000
TICK = 10**9 // os.sysconf("SC_CLK_TCK")


def stolen():
    """The ns that interrupts and a host have taken from the CPUs. The kernel may charge no task for them."""
    irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[6:9])
    return (irq + softirq + steal) * TICK


@case.tagged("slow")
class CpuTime(case.LiveCase):
    def trace(self, path, command):
        """The answer, what the kernel charged the command, and what it may have left out of that."""
        answer, before = self.new_path("answer"), stolen()
        charged = int(run(rig.TFV, "-o", answer, path, "--", rig.TOOLS / "cpu-time", *command))
        return answer, charged, stolen() - before

    def assert_agrees(self, how, summary, charged, uncharged):
        [(total, runs)] = ((row["sum"], row["count"]) for row in rig.records(summary) if "sum" in row)
        margin = charged * TOLERANCE + runs * NS_PER_SWITCH
        print(f"{how}: {total / charged - 1:+.2%} of {charged / 10**6:.0f} ms; {uncharged // 10**6} ms stolen")
        self.assertGreater(total, charged - margin, how)
        self.assertLess(total, charged + margin + uncharged + TICK, how)

    def check(self, *command):
        for _ in range(ROUNDS):
            self.assert_agrees("live", *self.trace("span=oncpu/summary.jsonl", command))
            export, *figures = self.trace("span=oncpu/trace.dat", command)
            self.assert_agrees("export", self.open(export) / "span=oncpu/summary.jsonl", *figures)

    def test_a_build(self):
        if not shutil.which("cc"):
            self.skipTest("needs cc")
        script = 'for name in family server cpu-time; do cc -D_GNU_SOURCE -O2 -pthread -o $name "$0/$name.c" & done; wait'
        self.check("sh", "-ec", script, rig.ROOT / "tests/tools")

    def test_a_pipeline_of_short_processes(self):
        self.check("sh", "-ec", "for i in $(seq 60); do seq 2000 | sort -r | cksum >/dev/null; done")

    def test_a_threaded_server(self):
        self.check(rig.TOOLS / "server", 200)
