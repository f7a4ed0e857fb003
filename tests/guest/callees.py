# SPDX-License-Identifier: LGPL-2.1-or-later
"""graph=F has F and what it calls, and says what keeps it from that."""

import re
from collections import Counter
from pathlib import Path

import rig
from case import FAMILY_CALLS, GuestCase, from_linux, run, tagged, tfv

ROOT, CALLEE = "__do_sys_getppid", "__task_pid_nr_ns"


@from_linux(6, 11)
class Callees(GuestCase):
    def trace(self, path: str, *command: object) -> str:
        """Writes the file "out", and returns the messages."""
        result = tfv("-o", "out", f"buffer=64M/{path}", "--", *command, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        return str(result.stderr)

    def assert_trees(self, source: object, root: str, count: int, callee: str) -> None:
        spans, unpaired = self.spans(source, "span=function", "name", "depth")
        self.assertEqual(([name for name, depth in spans if not depth], unpaired), ([root] * count, 0))
        self.assertGreaterEqual(sum(name == callee and depth > 0 for name, depth in spans), count)

    @tagged("slow")
    def test_a_graph_has_each_call_with_its_callees_and_nothing_else(self) -> None:
        self.assertEqual(self.trace(f"graph={ROOT}/graph", rig.TOOLS / "family"), "")
        calls = re.findall(r"(?m)^ \d\).*\|  (.*)$", Path("out").read_text())
        self.assertEqual(Counter(call for call in calls if call[:1].strip() and call[0] != "}"),
                         {f"{ROOT}() {{": FAMILY_CALLS})
        self.assertEqual(sum(call.startswith(f"  {CALLEE}(") for call in calls), FAMILY_CALLS)

    @tagged("slow")
    def test_an_export_has_the_callees_of_a_call_that_ends_on_another_cpu(self) -> None:
        self.trace("graph=__x64_sys_sched_setaffinit?/trace.dat", "taskset", "-c", "0", "taskset", "-c", "1", "true")
        trace = self.open(Path("out"))
        self.assert_trees(trace, "__x64_sys_sched_setaffinity", 2, "sched_setaffinity")
        self.assertEqual([record["cpu"] for record in rig.records(trace / "filter=depth==0/history.jsonl")][2:], [0, 1])

    @tagged("slow")
    def test_what_came_before_a_trigger_has_its_callees(self) -> None:
        self.trace("graph=__x64_sys_sched_setaffinity/when=span:function if name==__x64_sys_sched_setaffinity/trace.dat",
                   "taskset", "-c", "0", "true")
        self.assert_trees(self.open(Path("out")), "__x64_sys_sched_setaffinity", 1, "sched_setaffinity")

    def test_a_setting_that_narrows_the_graph_is_named(self) -> None:
        for file, value, usual in (("max_graph_depth", 1, 0), ("tracing_thresh", 1, 0), ("set_graph_function", ROOT, ""),
                                   ("set_graph_notrace", CALLEE, "")):
            self.set_top(file, value, usual)
        self.set_top("options/sleep-time", 0, 1)
        messages = self.trace(f"graph={ROOT}/graph", "true")
        for words in ("max_graph_depth is set", "tracing_thresh is set", "set_graph_function is set",
                      "set_graph_notrace is set", "sleep-time is 0", "not what they call"):
            self.assertIn(words, messages)

    def test_a_graph_of_every_task_says_that_it_has_no_callees(self) -> None:
        self.assertRegex(tfv(f"start/graph={ROOT}/for=1ms/graph", text=True).stderr, "not what they call.*follow=")

    def test_the_walk_of_a_stack_is_no_callee(self) -> None:
        self.assertIn("leave out stack=kernel", self.trace("graph=do_sys_openat2/stack=kernel/trace.dat", "true"))
        self.assertEqual(set(self.spans(self.open(Path("out")), "span=function", "name")[0]), {("do_sys_openat2",)})


class Tracers(GuestCase):
    def test_a_tracer_is_refused_if_ftrace_is_switched_off_and_only_then(self) -> None:
        switch = Path("/proc/sys/kernel/ftrace_enabled")
        # Linux 7.3 refuses to switch it off.
        if not rig.attempt(lambda: switch.write_text("0")):
            self.assertRegex(run(rig.TFV, f"function={ROOT}/summary", "--", rig.TOOLS / "family"), rb"(?m)^function +[1-9]")
            return
        self.addCleanup(switch.write_text, "1")
        self.assertIn(b"kernel.ftrace_enabled is 0", run(rig.TFV, f"function={ROOT}/summary", "--", "true", status=125))
