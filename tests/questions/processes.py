# SPDX-License-Identifier: LGPL-2.1-or-later
"""Thread groups: from each place that tells of them, and through recordings and exports."""

import json
import shutil
import subprocess
import sys

import case
import kernel_events as k
import rig
import traces
from rig import records
from traces import SECOND as S

TICK = traces.Type("test:tick", ["int n"])
CLONE_THREAD = 0x10000

# It says who it is, and its second thread writes a marker and then waits for stdin to end.
THREADED = """
import os, sys, threading
def mark():
    with open(sys.argv[1], "w") as marker:
        marker.write("hello")
    print(os.getpid(), threading.get_native_id(), flush=True)
    sys.stdin.read()
threading.Thread(target=mark).start()
"""


def groups_in(mount, view=""):
    return [(record["pid"], record.get("tgid")) for record in records(mount / view / "history.jsonl")]


class Saved(case.MountCase):
    def test_task_events_tell_of_threads_whichever_cpu_they_run_on(self):
        mount = self.mount_trace([
            k.EXEC(S, 1, 10, pid=10), k.NEW_TASK(S + 1, 1, 10, pid=11, clone_flags=CLONE_THREAD),
            k.NEW_TASK(S + 2, 2, 11, pid=12, clone_flags=CLONE_THREAD), k.NEW_TASK(S + 3, 2, 11, pid=20),
            k.NEW_TASK(S + 4, 2, 30, pid=31, clone_flags=CLONE_THREAD),
            *(TICK(S + task, 0, task) for task in (11, 12, 20, 31)), k.switch(S + 50, 0, 31, "S", 12),
            k.NEW_TASK(S + 60, 1, 20, pid=11), TICK(S + 61, 3, 11)])
        self.assertEqual(groups_in(mount, "event=tick"), [(11, 10), (12, 10), (20, 20), (31, None), (11, 11)])
        self.assertEqual(groups_in(mount, "tgid=10/cpu0"), [(11, 10), (12, 10), (31, None)])
        self.assertEqual(records(mount / "event=tick/by=tgid/top=1/summary.jsonl"), [{"keys": {"tgid": 10}, "count": 2}])

        view = mount / "event=tick/cpu0"
        shutil.copy(view / "trace.dat", self.scratch / "first.dat")
        shutil.copy(self.mount(self.scratch / "first.dat") / "trace.dat", self.scratch / "second.dat")
        self.assertEqual((self.scratch / "first.dat").read_bytes(), (self.scratch / "second.dat").read_bytes())
        subprocess.run(["trace-cmd", "convert", "-i", "second.dat", "-o", "v7.dat"], cwd=self.scratch, check=True,
                       capture_output=True)
        self.assertEqual(groups_in(self.mount(self.scratch / "v7.dat")), groups_in(mount, "event=tick/cpu0"))
        self.assertRegex((view / "trace.systrace").read_text(), r"-12 +\( +10\) \[000\]")
        shown = subprocess.run(["perf", "script", "-i", "-", "-F", "pid,tid"], input=(view / "perf.data").read_bytes(),
                               capture_output=True, check=True)
        self.assertEqual(shown.stdout.split(), [b"10/11", b"10/12", b"20/20", b"31/31"])

    def test_a_capture_has_saved_tgids(self):
        capture = shutil.copytree(case.FIXTURES / "capture", self.scratch / "capture")
        pid = next(pid for pid, _ in groups_in(self.mount(capture)) if pid)
        (capture / "saved_tgids").write_bytes(b"nonsense\r\n%d 4242\r\n99999999999 1\r\n" % pid)
        self.assertIn((pid, 4242), groups_in(self.mount(capture), "tgid=4242"))


class Live(case.MountCase):
    def start_thread(self, marker):
        process = self.enterContext(subprocess.Popen([sys.executable, "-c", THREADED, marker], stdin=subprocess.PIPE,
                                                     stdout=subprocess.PIPE))
        tgid, pid = map(int, process.stdout.readline().split())
        return process, pid, tgid

    def test_proc_tells_of_a_live_thread_and_a_recording_keeps_that(self):
        instance, recording = self.new_instance(), self.scratch / "recording"
        with rig.mounted(rig.TRACEFS, f"instance={instance.name},record={recording}") as mount:
            process, pid, tgid = self.start_thread(instance.path / "trace_marker")
            with (mount / f"tgid={tgid}/events.jsonl").open() as events:
                self.assertEqual(json.loads(events.readline())["pid"], pid)
            process.communicate()
            self.assertEqual(groups_in(mount), [(pid, tgid)])
        self.assertEqual(groups_in(self.mount(recording), f"tgid={tgid}"), [(pid, tgid)])
        self.assertIn("\nmachine: ", (recording / "version").read_text())

    def test_a_private_instance_records_them_for_tasks_that_have_gone(self):
        self.new_instance()
        mount = self.mount(rig.TRACEFS, "enable=syscalls:sys_enter_vhangup")
        instance = rig.Instance(rig.TRACEFS / "instances" / f"tracefs-view.{mount.daemon.pid}")
        self.assertEqual((instance.path / "options/record-tgid").read_text(), "1\n")
        instance.enable(["syscalls:sys_enter_write"])
        script = f"import threading; threading.Thread(target=lambda: open('{self.scratch}/x', 'w').write('x')).start()"
        process = instance.start([sys.executable, "-c", script], 0)
        process.wait()
        pid, tgid = groups_in(mount)[-1]
        self.assertEqual((pid != tgid, tgid), (True, process.pid))
