# SPDX-License-Identifier: LGPL-2.1-or-later
"""From inside a pid namespace: traces of the whole machine, pids that are used again, and the top level's options."""

import json
import os
import subprocess

import case
import rig
from case import run

CONTAINER = "unshare", "--pid", "--kill-child", "--mount-proc"
SPIN = "while echo; do i=0; while [ $((i += 1)) -lt 20 ]; do :; done; done"


def groups(answer):
    return {tuple(row["keys"].values()): row["count"] for row in map(json.loads, answer.splitlines()) if "keys" in row}


@case.tagged("slow")
class Inside(case.GuestCase):
    def test_the_whole_machine_has_its_events_but_for_the_readers_and_only_our_tasks_have_samples(self):
        outsider = self.spawn("sh", "-c", SPIN, stdout=subprocess.DEVNULL)
        script = f'cp /bin/sh insider; ./insider -c \'{SPIN}\' >/dev/null & "$0" "$1"'
        path = "start/sample=99/event=sample,sys_enter_write,sys_enter_read/for=500ms/by=comm,event,pid,nspid/summary.jsonl"
        result = subprocess.run(rig.words([*CONTAINER, "sh", "-c", script, rig.TFV, path]), capture_output=True, check=True)
        found = groups(result.stdout)
        self.assertIn(("sh", "sys_enter_write", outsider.pid, "[unknown]"), found)
        self.assertEqual({(comm, nspid) for comm, event, _, nspid in found if event == "cpu-clock" and nspid != 1},
                         {("insider", 3)})
        self.assertEqual(len({pid for comm, _, pid, _ in found if comm == "insider"}), 1)
        self.assertEqual([key for key in found if key[0].startswith("tfv") and key[0] != "tfv-guard"], [])
        self.assertIn(b"perf sees only the tasks of this pid namespace", result.stderr)

    def test_a_local_pid_that_is_used_again_is_another_task(self):
        script = 'for i in 1 2 3; do echo 499 >/proc/sys/kernel/ns_last_pid; sh -c "sleep 1; : $i"; done'
        found = groups(run(*CONTAINER, rig.TFV, "event=sys_enter_exit_group/filter=nspid==500/by=pid,cmdline/summary.jsonl",
                           "--", "sh", "-c", script))
        self.assertEqual([cmdline for _, cmdline in sorted(found)], [f"sh -c sleep 1; : {i}" for i in (1, 2, 3)])

    def test_a_call_has_its_path(self):
        found = groups(run(*CONTAINER, rig.TFV, "span=syscall/by=name,path/summary.jsonl", "--",
                           "head", "-qc0", "/etc/passwd", "/etc/passwd"))
        self.assertEqual(found["openat", "/etc/passwd"], 2)

    def test_the_options_that_an_instance_inherits_change_nothing(self):
        for option in "hex", "bin", "latency-format", "stacktrace", "printk-msg-only", "fields":
            if os.path.exists(self.top / f"options/{option}"):
                self.set_top(f"options/{option}", 1, 0)
        self.set_top("options/markers", 0, 1)
        answer = run(*CONTAINER, rig.TFV, "event=sys_enter_getppid/by=comm/summary.jsonl", "--", rig.TOOLS / "family")
        self.assertEqual(groups(answer.removeprefix(b"done\n")), {("family",): case.FAMILY_CALLS})
