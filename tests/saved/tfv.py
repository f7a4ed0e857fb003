# SPDX-License-Identifier: LGPL-2.1-or-later
"""tfv on a saved trace: its messages, its status and its output."""

import shutil
import signal
import subprocess

import case
import rig
from case import TOUR, tfv


class Saved(case.SavedCase):
    def test_errors_and_warnings_go_to_stderr_in_full(self):
        for words, status, message in [
            (["by=bytes_aloc/summary"], 1, "did you mean bytes_alloc"), (["sumary"], 1, "sumary: there is no such file"),
            (["nothing=1/history"], 1, "no such key"), (["span=function/summary"], 0, "needs function_graph's entries"),
            ([], 2, "give a PATH"), (["summary", "make"], 2, "put -- before"),
            (["-u", "root", "summary"], 2, "for a command"),
            (["-u", "no one", "summary", "--", "true"], 2, "no user"), (["summary", "--", "true"], 125, "running kernel"),
            (["-o", "/dev/full", "history"], 1, "No space left"),
            (["-o", "/no/such", "history"], 1, "cannot write /no/such"),
        ]:
            result = tfv("-i", TOUR, *words, text=True)
            self.assertEqual(result.returncode, status, words)
            self.assertIn(message, result.stderr)

    def test_a_slip_costs_no_file(self):
        old, new, trace = self.scratch / "old", self.scratch / "new", shutil.copy(TOUR, self.scratch)
        old.write_text("precious\n" * 1000)
        for target, path in (old, "by=nothing/summary"), (new, "by=nothing/summary"), (trace, "trace.dat"):
            self.assertEqual(tfv("-i", trace, "-o", target, path).returncode, 1)
        self.assertEqual((old.read_text(), new.exists()), ("precious\n" * 1000, False))
        tfv("-i", trace, "top=1/summary", "-o", old, check=True)
        self.assertEqual(old.read_bytes(), tfv("-i", TOUR, "top=1/summary").stdout)

    def test_a_closed_pipe_ends_it_quietly(self):
        process = self.spawn(rig.TFV, "-i", TOUR, "history.jsonl", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.close()
        self.assertEqual((process.stderr.read(), process.wait()), (b"", -signal.SIGPIPE))
