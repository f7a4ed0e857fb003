# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of questions share. Whatever one mounts or makes is gone when it ends."""

import csv
import errno
import io
import os
import tempfile
import unittest
from pathlib import Path
from typing import Any, Iterable

import rig
import traces

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def csv_rows(path: Path) -> list[list[str]]:
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), strict=True))


def tsv_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()]


class MountCase(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        if not os.access("/dev/fuse", os.W_OK):
            self.skipTest("needs /dev/fuse")
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def mount(self, source: object, options: str = "") -> rig.Mount:
        return self.enterContext(rig.mounted(source, options))

    def mount_trace(self, entries: Iterable[traces.Event | traces.Gap], options: str = "", **trace: Any) -> rig.Mount:
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / "trace.dat"
        traces.write_trace(path, entries, **trace)
        return self.mount(path, options)

    def new_instance(self) -> rig.Instance:
        if not os.access(rig.TRACEFS / "instances", os.W_OK):
            self.skipTest("needs root and tracefs")
        return self.enterContext(rig.new_instance("test"))

    def spans(self, mount: rig.Mount, view: str, *names: str) -> tuple[list[tuple[Any, ...]], int]:
        """These keys or fields of each span, and how many were unpaired."""
        records = [record for record in rig.records(mount / view / "history.jsonl") if "lost" not in record]
        totals = rig.records(mount / view / "summary.jsonl")
        return ([tuple({**record["fields"], **record}.get(name) for name in names) for record in records],
                totals[-1].get("unpaired", 0) if totals else 0)

    def assert_refused(self, mount: rig.Mount, path: str, *words: str) -> None:
        """With EINVAL, and a last line in error_log that has each of the words."""
        with self.assertRaises(OSError, msg=path) as caught:
            (mount / path).open().close()
        self.assertEqual(caught.exception.errno, errno.EINVAL, path)
        for word in words:
            self.assertIn(word, (mount / "error_log").read_text().splitlines()[-1])
