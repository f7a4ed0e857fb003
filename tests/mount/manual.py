# SPDX-License-Identifier: LGPL-2.1-or-later
"""The reference has what its commands print. With TFV_REWRITE=1, this makes it so."""

import os
import re
import subprocess

import case
import rig

DOCS = rig.ROOT / "docs"
TOUR = case.FIXTURES / "tour"


class Manual(case.MountCase):
    def test_each_command_prints_what_follows_it(self):
        mount, graph = self.mount(TOUR / "events.dat"), self.mount(TOUR / "graph.dat")

        def run(match: re.Match) -> str:
            output = subprocess.check_output(
                ["bash", "-c", match[1].replace("../g/", f"{graph.path}/")], cwd=mount.path, stderr=subprocess.STDOUT,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"}, text=True)
            self.assertTrue(output, match[1])
            return f"$ {match[1]}\n{output}"

        page = DOCS / "tracefs-view.5.md"
        text, count = re.subn(r"(?ms)^\$ ([^\n]*)\n.*?(?=^\$ |^```)", run, page.read_text())
        self.assertGreater(count, 20)
        if os.environ.get("TFV_REWRITE"):
            page.write_text(text)
        self.assertEqual(page.read_text(), text)
        for name in os.listdir(mount / "cpu0"):
            self.assertIn(name.removesuffix(".jsonl"), text)
