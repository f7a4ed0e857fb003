# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random starts and kills, and the soak. scripts/stress runs many more of both."""

import os
import random
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import case
import rig
from case import run
from markers import account

STARTS = int(os.environ.get("TFV_STARTS", 24))
SOAK_ROUNDS = int(os.environ.get("TFV_SOAK_ROUNDS", 16))
# QEMU's parallel CPUs can die where the kernel patches its own code, so there nothing may make it do that.
IS_PARALLEL = bool(os.environ.get("TFV_PARALLEL"))

RECORDING = "a recording"
PATHS = [
    "span=runqueue/for=200ms/histogram", "span=syscall/by=name/every=1s/summary", "span=block/stack=kernel/events",
    "when=sched_process_exec/last=1s/history", "follow={pid}/event=sched:*/clock=mono/buffer=2M/backward",
    "event=sched_switch/buffer=48M/for=500ms/trace.dat", *["event=print/events"] * (rig.LINUX >= (6, 17)),
]
PATCHING_PATHS = [
    "span=syscall/events", "kprobe=vfs_read n=$arg3/for=100ms/trace.dat", "uprobe=libc:getppid/events",
    "kprobe=vfs_write/span=function/stack=kernel/for=1m/summary", "kprobe=vfs_read/kretprobe=vfs_read x=%zz/events",
    "span=syscall/by=path/by=address/by=argv/every=1s/summary",
]
READING_PATHS = [
    "follow={pid}/span=syscall/strace", "follow={pid}/span=syscall/by=argv/every=1s/summary",
    "follow={pid}/span=syscall/filter=name==chdir/by=path/for=200ms/summary",
    "follow={pid}/span=syscall/by=address/every=1s/summary", "span=syscall/filter=name==chdir/by=path/every=1s/summary",
]


def names_of_processes():
    return [name for pid in os.listdir("/proc") if pid.isdigit() and rig.task_state(pid) not in "Z"
            for name in rig.threads_of(pid).values()]


@case.tagged("huge")
class Churn(case.GuestCase):
    def setUp(self):
        super().setUp()
        # A tracepoint that two others use takes a third, or loses it, with no patch.
        for _ in range(2 * IS_PARALLEL):
            self.new_instance("sched:*", "task:*", "raw_syscalls:*", "block:*")

    def start_and_kill(self, rng, path):
        if path == RECORDING:
            return self.record_and_kill(rng)
        path = f"start/{path.format(pid=os.getpid())}"
        command = ["cat", self.trace / path] if rng.randrange(4) else [rig.TFV, path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as reader:
            # The moment is what is random: in the setup, in the trace, or after its end.
            time.sleep(rng.uniform(0, 3))
            self.top.markers(0, 100, rng.randrange(rig.LAST_CPU + 1))
            reader.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM]))

    def record_and_kill(self, rng):
        """The ring is mapped, copied and recorded under a writer, until the daemon ends one way or the other."""
        instance, recording = self.new_instance(kib=rng.choice([16, 1400, 32000])), self.new_path("r")
        mount = self.mount_instance(instance, f"record={recording},record_max=4M")
        with instance.start_markers(0, 0, rng.randrange(rig.LAST_CPU + 1)) as writer:
            rig.wait_for(lambda: int(mount.status("record_events")), "the recording to begin")
            account(mount / "last=1000/history")
            time.sleep(rng.uniform(0, 1))
            rng.choice([mount.kill, mount.unmount])()
            writer.kill()
        self.assertGreater(account(run(rig.TFV, "-i", recording, "last=1000/history"))[0], 0)
        instance.remove()
        run("rm", "-r", recording)

    def churn(self, paths, seed):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.start_and_kill, (random.Random(seed + n) for n in range(len(paths))), paths))
        self.await_state(self.before)
        self.trace.await_status("readers", 0)

    def test_random_starts_and_kills_four_at_a_time_leave_the_kernel_and_the_daemon_as_they_were(self):
        self.addCleanup(self.top.set, "trace", "")
        self.before, self.trace = self.kernel_state(), self.mount("none")
        paths = PATHS + PATCHING_PATHS * (not IS_PARALLEL)
        # The first readers load symbols, formats and BTF, and give each worker its buffers, which stay.
        for path in paths:
            if "when=" not in path:
                rig.succeeds("cat", self.trace / "start/for=300ms" / path.format(pid=os.getpid()))
        self.churn(paths, 0)
        descriptors, memory = self.trace.descriptors(), self.trace.memory()
        self.churn(random.Random(1).choices(paths + [RECORDING] * 3, k=STARTS), 100)
        print(f"{STARTS} starts; {descriptors} descriptors; {memory >> 20} MiB before, {self.trace.memory() >> 20} after")
        rig.wait_for(lambda: self.trace.descriptors() <= descriptors, "the descriptors to be closed")
        rig.wait_for(lambda: self.trace.memory() <= memory + (8 << 20), "the memory to go back")
        rig.wait_for(lambda: [name for name in names_of_processes() if name in ("tfv", "tfv-guard")] == ["tfv-guard"],
                     "every guard but the daemon's to end")

    def start_reading_and_kill(self, rng):
        """The moment is in the setup, the trace or the removal, however slow the machine is."""
        def has_definitions():
            return f"tracefs_view_{tfv.pid}_" in self.top.get("dynamic_events")

        path = "start/buffer=256K/" + rng.choice(READING_PATHS).format(pid=self.caller.pid)
        with subprocess.Popen([rig.TFV, path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tfv:
            while tfv.poll() is None and not has_definitions():
                time.sleep(0.05)
            time.sleep(rng.uniform(0, 1) ** 2 * 2)
            if rng.randrange(2):
                tfv.terminate()
                time.sleep(rng.uniform(0, 1))
            tfv.kill()
        self.assertIn(tfv.returncode, (0, 128 + signal.SIGTERM, -signal.SIGTERM, -signal.SIGKILL), path)

    @unittest.skipIf(IS_PARALLEL, "the probes would have the kernel patch its code")
    def test_random_starts_and_kills_of_traces_that_read_memory_leave_nothing_in_the_kernel(self):
        before = self.kernel_state()
        self.caller = self.spawn("bash", "-c", "while :; do cd /; read -t 0.05; done", stdin=subprocess.PIPE)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.start_reading_and_kill, map(random.Random, range(STARTS // 2))))
        self.await_state(before)
        print(f"{STARTS // 2} starts")

    def test_the_soak_accounts_for_every_marker(self):
        for seed, options in (1, ""), (2, "nommap"):
            report = run(rig.ROOT / "scripts/soak", "--rounds", SOAK_ROUNDS, "--seed", seed, "--options", options,
                         *["--no-patching"] * IS_PARALLEL).decode()
            print(report)
            self.assertRegex(report, rf"^\d+ markers in {SOAK_ROUNDS} rounds, [1-9]\d* counted exactly")
