# SPDX-License-Identifier: LGPL-2.1-or-later
"""Thread groups: from a saved trace's events and files, and through exports."""

import shutil
import subprocess

import case
import kernel_events as k
import traces
from rig import records
from traces import SECOND as S

TICK = traces.Type("test:tick", ["int n"])
CLONE_THREAD = 0x10000


def groups_in(trace, view=""):
    return [(record["pid"], record.get("tgid")) for record in records(trace / view / "history.jsonl")]


class Saved(case.SavedCase):
    def test_task_events_tell_of_threads_whichever_cpu_they_run_on(self):
        trace = self.open_trace([
            k.EXEC(S, 1, 10, pid=10), k.NEW_TASK(S + 1, 1, 10, pid=11, clone_flags=CLONE_THREAD),
            k.NEW_TASK(S + 2, 2, 11, pid=12, clone_flags=CLONE_THREAD), k.NEW_TASK(S + 3, 2, 11, pid=20),
            k.NEW_TASK(S + 4, 2, 30, pid=31, clone_flags=CLONE_THREAD),
            *(TICK(S + task, 0, task) for task in (11, 12, 20, 31)), k.switch(S + 50, 0, 31, "S", 12),
            k.NEW_TASK(S + 60, 1, 20, pid=11), TICK(S + 61, 3, 11)])
        self.assertEqual(groups_in(trace, "event=tick"), [(11, 10), (12, 10), (20, 20), (31, None), (11, 11)])
        self.assertEqual(groups_in(trace, "tgid=10/cpu0"), [(11, 10), (12, 10), (31, None)])
        self.assertEqual(records(trace / "event=tick/by=tgid/top=1/summary.jsonl"), [{"keys": {"tgid": 10}, "count": 2}])

        view = trace / "event=tick/cpu0"
        shutil.copy(view / "trace.dat", self.scratch / "first.dat")
        shutil.copy(self.open(self.scratch / "first.dat") / "trace.dat", self.scratch / "second.dat")
        self.assertEqual((self.scratch / "first.dat").read_bytes(), (self.scratch / "second.dat").read_bytes())
        subprocess.run(["trace-cmd", "convert", "-i", "second.dat", "-o", "v7.dat"], cwd=self.scratch, check=True,
                       capture_output=True)
        self.assertEqual(groups_in(self.open(self.scratch / "v7.dat")), groups_in(trace, "event=tick/cpu0"))
        self.assertRegex((view / "trace.systrace").read_text(), r"-12 +\( +10\) \[000\]")
        shown = subprocess.run(["perf", "script", "-i", "-", "-F", "pid,tid"], input=(view / "perf.data").read_bytes(),
                               capture_output=True, check=True)
        self.assertEqual(shown.stdout.split(), [b"10/11", b"10/12", b"20/20", b"31/31"])

    def test_a_capture_has_saved_tgids(self):
        capture = shutil.copytree(case.FIXTURES / "capture", self.scratch / "capture")
        pid = next(pid for pid, _ in groups_in(self.open(capture)) if pid)
        (capture / "saved_tgids").write_bytes(b"nonsense\r\n%d 4242\r\n99999999999 1\r\n" % pid)
        self.assertIn((pid, 4242), groups_in(self.open(capture), "tgid=4242"))
