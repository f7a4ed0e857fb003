# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random starts and kills, and a short soak. TFV_STARTS=200 is the full run of the first."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import case
import rig

PATHS = [
    "span=runqueue/for=200ms/histogram", "span=syscall/events", "kprobe=vfs_read n=$arg3/for=100ms/trace.dat",
    "kprobe=vfs_write/span=function/stack=kernel/for=1m/summary", "uprobe=libc:getppid/events",
    "span=block/stack=kernel/events", "when=sched_process_exec/last=1s/history",
    "kprobe=vfs_read/kretprobe=vfs_read x=%zz/events", "follow={pid}/event=sched:*/clock=mono/buffer=2M/backward",
]


def names_of_processes():
    return [name for pid in os.listdir("/proc") if pid.isdigit() and rig.task_state(pid) not in "Z"
            for name in rig.threads_of(pid).values()]


@case.tagged("huge")
class Churn(case.GuestCase):
    def start_and_kill(self, rng, path):
        path = f"start/{path.format(pid=os.getpid())}"
        command = ["cat", self.trace / path] if rng.randrange(4) else [rig.TFV, path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as reader:
            # The moment is what is random: in the setup, in the trace, or after its end.
            time.sleep(rng.uniform(0, 3))
            reader.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM]))

    def churn(self, paths, seed):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.start_and_kill, (random.Random(seed + n) for n in range(len(paths))), paths))
        self.await_state(self.before)
        self.trace.await_status("readers", 0)

    def test_random_starts_and_kills_four_at_a_time_leave_the_kernel_and_the_daemon_as_they_were(self):
        self.before, self.trace = self.kernel_state(), self.mount("none")
        # The first readers load symbols, formats and BTF, and give each worker its buffers, which stay.
        for path in PATHS:
            subprocess.run(["cat", self.trace / "start/for=300ms" / path.format(pid=os.getpid())], capture_output=True)
        self.churn(PATHS, 0)
        descriptors, memory = self.trace.descriptors(), self.trace.memory()
        self.churn(random.Random(1).choices(PATHS, k=int(os.environ.get("TFV_STARTS", 24))), 100)
        print(f"{descriptors} descriptors; {memory >> 10} KiB before, and {self.trace.memory() >> 10} KiB after")
        rig.wait_for(lambda: self.trace.descriptors() <= descriptors, "the descriptors to be closed")
        rig.wait_for(lambda: self.trace.memory() <= memory + (8 << 20), "the memory to go back")
        rig.wait_for(lambda: [name for name in names_of_processes() if name in ("tfv", "tfv-guard")] == ["tfv-guard"],
                     "every guard but the daemon's to end")

    def test_a_short_soak_accounts_for_every_marker(self):
        for seed, options in (1, ""), (2, "nommap"):
            report = case.run(rig.ROOT / "scripts/soak", "--rounds", 16, "--seed", seed, "--options", options)
            self.assertRegex(report, rb"^\d+ markers in 16 rounds, [1-9]\d* counted exactly")
