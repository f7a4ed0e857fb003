# SPDX-License-Identifier: LGPL-2.1-or-later
"""A command's 20 million events, under the default settings. It takes 3 GB of disk."""

import os
import subprocess

import case
import rig

WRITES = 5000000
MAX_MEMORY = 300 * 10**6


@case.tagged("huge", "plain")
class TwentyMillion(case.LiveCase):
    def trace(self, path):
        """dd shares tfv's CPU and gives way to it, so that other load cannot make dd outrun it."""
        output = self.new_path("out")
        dd = "nice", "-n", 10, "dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={WRITES}", "status=none"
        tfv = self.spawn("taskset", "-c", rig.LAST_CPU, rig.TFV, "-o", output, path, "--", *dd, stderr=subprocess.PIPE)
        self.assertEqual(tfv.stderr.read(), b"")
        _, status, usage = os.wait4(tfv.pid, 0)
        tfv.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(tfv.returncode, 0)
        self.assertLess(usage.ru_maxrss * 1024, MAX_MEMORY)
        return output

    def test_an_export_and_the_spans_have_them_all(self):
        export = self.trace("event=raw_syscalls/trace.dat")
        groups = rig.records(self.open(export) / "summary.jsonl")
        self.assertEqual([group for group in groups if "lost" in group], [])
        self.assertGreater(sum(group["count"] for group in groups), 4 * WRITES)
        writes, *_ = rig.records(self.open(export) / "span=syscall/filter=name==write/summary.jsonl")
        self.assertEqual(writes["count"], WRITES)
        export.unlink()

        spans = self.trace("span=syscall/history")
        self.assertEqual(subprocess.run(["grep", "-m3", "LOST", spans], capture_output=True).stdout, b"")
        self.assertEqual(int(case.run("grep", "-cF", " write(", spans)), WRITES)
