# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tasks of the whole machine have the kernel's own names, which /proc makes longer for some."""

import json
import os
import re
import subprocess
from pathlib import Path

import case
import rig


def answer(path, *command):
    return [json.loads(line) for line in case.run(rig.TFV, path, "--", *command).splitlines()]


class Names(case.GuestCase):
    def test_a_worker_has_its_own_name_and_not_its_workqueues(self):
        """Each read of that file has every CPU's worker refresh its counts. saved_cmdlines is not asked."""
        reader = self.spawn(rig.TFV, "start/event=workqueue_execute_end/events.jsonl", stdout=subprocess.PIPE)
        rig.await_tracing(reader.pid)
        Path("/proc/sys/vm/stat_refresh").read_text()
        event = json.loads(reader.stdout.readline())
        self.assertRegex(event["comm"], r"^kworker/u?\d+:\d+H?$")
        self.assertRegex(Path(f"/proc/{event['pid']}/comm").read_text(), f"^{re.escape(event['comm'])}[-+]")

    def test_a_task_that_only_looks_like_a_worker_keeps_its_name(self):
        instance, name = self.new_instance(), "kworker/0:1-own"
        Path("/proc/self/comm").write_text(name)
        instance.set("trace_marker", "x")
        self.assertEqual([event["comm"] for event in rig.records(self.mount_instance(instance) / "history.jsonl")], [name])

    def test_a_marker_does_not_get_the_name_of_its_pids_earlier_owner(self):
        earlier = self.new_instance("sched:sched_switch")
        stale = earlier.start(["sleep", "0.01"])
        stale.wait()
        earlier.set("set_event", "")
        self.assertIn(f"{stale.pid} sleep", (rig.TRACEFS / "saved_cmdlines").read_text().splitlines())
        instance = self.new_instance()
        mount = self.mount_instance(instance)
        script = f"echo x >{instance.path}/trace_marker; echo; read -r _"
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(stale.pid - 1))
        shell = self.spawn("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        shell.stdout.readline()
        self.assertEqual([(event["comm"], event["pid"]) for event in rig.records(mount / "history.jsonl")],
                         [("sh", stale.pid)])

    def test_a_trace_of_the_whole_machine_names_brief_tasks_at_their_time(self):
        reader = self.spawn(rig.TFV, "start/event=sys_enter_getpgid/events.jsonl", stdout=subprocess.PIPE)
        rig.await_tracing(reader.pid)
        lives = self.spawn(rig.TOOLS / "lives", "rename", "20")
        events = [json.loads(reader.stdout.readline()) for _ in range(20)]
        self.assertEqual([(event["comm"], event["tgid"]) for event in events], [(f"n{n}", lives.pid) for n in range(1, 21)])

    def test_a_tracer_on_one_cpu_keeps_the_kernels_mask(self):
        if not os.access(rig.TRACEFS / "set_ftrace_pid", os.W_OK):
            self.skipTest("needs the function tracer")
        events = answer("function=*sys_getpgid/cpu=0/history.jsonl", rig.TOOLS / "lives", "rename", "1")
        self.assertLessEqual({(event["cpu"], event["comm"]) for event in events}, {(0, "n1"), (0, "<...>")})
        self.assertTrue(events)
