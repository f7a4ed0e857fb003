# SPDX-License-Identifier: LGPL-2.1-or-later
"""Thread groups: from /proc and record-tgid, and through recordings."""

import json
import subprocess
import sys

import case
import rig
from rig import records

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


class Live(case.LiveCase):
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
        mount = self.mount(rig.TRACEFS, f"enable=syscalls:sys_enter_vhangup,follow={self.hold_family().pid}")
        instance = rig.Instance(rig.TRACEFS / "instances" / f"tracefs-view.{mount.daemon.pid}")
        self.assertEqual((instance.path / "options/record-tgid").read_text(), "1\n")
        instance.enable(["syscalls:sys_enter_write"])
        script = f"import threading; threading.Thread(target=lambda: open('{self.scratch}/x', 'w').write('x')).start()"
        process = instance.start([sys.executable, "-c", script], 0)
        process.wait()
        pid, tgid = groups_in(mount)[-1]
        self.assertEqual((pid != tgid, tgid), (True, process.pid))
