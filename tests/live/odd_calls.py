# SPDX-License-Identifier: LGPL-2.1-or-later
"""The running kernel's events for system calls that do not come in plain pairs."""

import json

import case
import rig


@case.tagged("kernel")
class OddCalls(case.LiveCase):
    def calls(self, test, *arguments):
        """Text takes each call's own event too, where the kernel has those, and a summary takes only the raw ones."""
        command, view = ["--", rig.TOOLS / "odd-calls", *arguments], f"span=syscall/filter={test}"
        spans = [json.loads(line)["fields"] for line in case.run(rig.TFV, f"{view}/history.jsonl", *command).splitlines()]
        summary = case.run(rig.TFV, f"{view}/summary.jsonl", *command).splitlines()
        self.assertEqual(json.loads(summary[0]).get("count"), len(spans))
        return spans

    @case.tagged("waits")
    def test_calls_that_seccomp_refuses_are_spans(self):
        spans = self.calls("name==getpriority", "refused", 25)
        self.assertEqual([(span["duration"], span["errno"]) for span in spans], [(0, "EPERM")] * 50)

    @case.tagged("waits")
    def test_execveat_is_one_span(self):
        self.assertEqual([span["ret"] for span in self.calls("name==execveat", "execveat")], [0])
