# SPDX-License-Identifier: LGPL-2.1-or-later
"""docs/questions.md has what its commands print. With TFV_REWRITE=1, this makes it so."""

import os
import re
import subprocess
from pathlib import Path

import case

DOCS = Path(__file__).resolve().parents[2] / "docs"
TOUR = case.FIXTURES / "tour"


class Manual(case.MountCase):
    def assert_holds(self, path: Path, text: str) -> None:
        if os.environ.get("TFV_REWRITE"):
            path.write_text(text)
        self.assertEqual(path.read_text(), text)

    def test_each_command_prints_what_follows_it(self):
        mounts = {"/mnt/t": self.mount(TOUR / "events.dat").path, "/mnt/g": self.mount(TOUR / "graph.dat").path}
        visited = []

        def run(match: re.Match) -> str:
            if match[1].startswith("cd "):
                visited.append(mounts[match[1].split()[1]])
                return f"$ {match[1]}\n"
            output = subprocess.check_output(["bash", "-c", match[1]], cwd=visited[-1], stderr=subprocess.STDOUT,
                                             env={"PATH": os.environ["PATH"], "LC_ALL": "C"}, text=True)
            self.assertTrue(output, match[1])
            return f"$ {match[1]}\n{output}"

        text, count = re.subn(r"(?ms)^\$ ([^\n]*)\n.*?(?=^\$ |^```)", run, (DOCS / "questions.md").read_text())
        self.assertGreater(count, 20)
        self.assert_holds(DOCS / "questions.md", text)
        self.assert_holds(DOCS / "offcpu.svg", (mounts["/mnt/t"] / "span=offcpu/flamegraph.svg").read_text())

    def test_graph_is_what_the_kernel_printed(self):
        self.assertEqual((self.mount(TOUR / "graph.dat") / "graph").read_text(), (TOUR / "graph.txt").read_text())
