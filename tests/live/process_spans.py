# SPDX-License-Identifier: LGPL-2.1-or-later
"""span=process of real processes. wait() is the oracle. argv takes probes, so guest/process_spans has that."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import case
import rig

ENDINGS = rig.TOOLS / "endings"
COLUMNS = "span=process/fields=pid,ppid,filename,exit/history.tsv"


@case.tagged("kernel")
class Processes(case.LiveCase):
    def trace_endings(self, path, file):
        return dict(line.split() for line in case.run(rig.TFV, "-o", file, path, "--", ENDINGS).decode().splitlines())

    def check(self, rows, waited):
        *children, (parent, _, _, status) = rows[1:]
        self.assertEqual(status, "0")
        self.assertEqual({pid: how for pid, _, _, how in children if how != "exec"}, waited)
        self.assertEqual(len(children), len(waited) + 1)
        self.assertEqual({(ppid, filename) for _, ppid, filename, _ in children}, {(parent, str(ENDINGS))})

    @case.tagged("waits")
    def test_each_ends_as_wait_says(self):
        waited = self.trace_endings(COLUMNS, "out")
        self.check(case.tsv_rows(Path("out")), waited)

    @case.tagged("slow")
    def test_an_outsiders_kill_is_not_put_down_to_a_blocked_signal(self):
        script = ("import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]);"
                  "os.kill(os.getpid(), signal.SIGUSR1); print(os.getpid(), flush=True); signal.pause()")
        tfv = self.spawn(rig.TFV, "-o", "out", COLUMNS, "--", sys.executable, "-c", script, stdout=subprocess.PIPE)
        pid = int(tfv.stdout.readline())
        rig.wait_for(lambda: "State:\tS" in Path(f"/proc/{pid}/status").read_text(), "it to pause")
        os.kill(pid, signal.SIGTERM)
        tfv.communicate()
        self.assertEqual(case.tsv_rows(Path("out"))[-1][-1], "killed")

    @case.tagged("slow")
    def test_so_it_does_in_an_export(self):
        waited = self.trace_endings("span=process/trace.dat", "out.dat")
        self.check(case.tsv_rows(self.open(Path("out.dat")) / COLUMNS), waited)

    @case.tagged("slow")
    def test_pid_sees_the_thread_that_ends_its_process(self):
        trace = self.mount(rig.TRACEFS)
        shell = self.spawn("sh", "-c", f"read line; exec {ENDINGS} by-thread", stdin=subprocess.PIPE)
        reader = self.follow(trace / f"start/pid={shell.pid}/span=process/events")
        self.assertIn("[mono]", rig.await_tracing(trace.daemon.pid)[0].get("trace_clock"))
        shell.communicate()
        reader.await_match(rb"endings ppid=\S+ exit=4 ")

    @case.tagged("slow")
    def test_calls_and_signals_are_recorded_only_for_exit(self):
        trace, family = self.mount(rig.TRACEFS), self.hold_family()
        for names, has_signals in ("filename", False), ("exit", True):
            reader = self.cat(trace / f"start/follow={family.pid}/span=process/by={names}/summary")
            events = rig.await_tracing(trace.daemon.pid)[0].get("set_event")
            self.assertEqual(("signal_deliver" in events, "exit_group" in events, "raw_syscalls" in events),
                             (has_signals, has_signals, False))
            reader.kill()
            rig.wait_for(lambda: not rig.started_instances(trace.daemon.pid), "the instance to go")
