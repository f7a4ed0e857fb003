# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of questions share. Whatever one mounts or makes is gone when it ends."""

import csv
import errno
import io
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, Iterable

import rig
import traces

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
TOUR = FIXTURES / "tour/events.dat"
FAMILY_CALLS = 420


def tfv(*words: object, **options: Any) -> "subprocess.CompletedProcess[Any]":
    return subprocess.run([str(word) for word in (rig.TFV, *words)], capture_output=True, **options)


def csv_rows(path: Path) -> list[list[str]]:
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), strict=True))


def tsv_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()]


class MountCase(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        if not os.access("/dev/fuse", os.W_OK):
            self.skipTest("needs /dev/fuse")
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it has hung"))
        signal.alarm(int(os.environ.get("BATS_TEST_TIMEOUT", 300)))
        self.addCleanup(signal.alarm, 0)
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def mount(self, source: object, options: str = "") -> rig.Mount:
        return self.enterContext(rig.mounted(source, options))

    def mount_trace(self, entries: Iterable[traces.Event | traces.Gap], options: str = "", **trace: Any) -> rig.Mount:
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / "trace.dat"
        traces.write_trace(path, entries, **trace)
        return self.mount(path, options)

    def need_tracefs(self) -> None:
        if not os.access(rig.TRACEFS / "instances", os.W_OK):
            self.skipTest("needs root and tracefs")

    def spawn(self, *command: object, **options: Any) -> "subprocess.Popen[bytes]":
        process: "subprocess.Popen[bytes]" = self.enterContext(subprocess.Popen(list(map(str, command)), **options))
        self.addCleanup(process.kill)
        return process

    def cat(self, path: Path) -> "subprocess.Popen[bytes]":
        return self.spawn("cat", path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def hold_family(self) -> "subprocess.Popen[bytes]":
        """Its threads have started. With communicate(), it and its children call getppid() FAMILY_CALLS times."""
        family = self.spawn(rig.TOOLS / "family", "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert family.stdout
        family.stdout.read(4)
        return family

    def new_instance(self) -> rig.Instance:
        self.need_tracefs()
        return self.enterContext(rig.new_instance("test"))

    def spans(self, mount: rig.Mount, view: str, *names: str) -> tuple[list[tuple[Any, ...]], int]:
        """These keys or fields of each span, and how many were unpaired."""
        records = [record for record in rig.records(mount / view / "history.jsonl") if "lost" not in record]
        totals = rig.records(mount / view / "summary.jsonl")
        return ([tuple({**record["fields"], **record}.get(name) for name in names) for record in records],
                totals[-1].get("unpaired", 0) if totals else 0)

    def assert_refused(self, mount: rig.Mount, path: str, *words: str, code: int = errno.EINVAL) -> None:
        """With a last line in error_log that has each of the words."""
        with self.assertRaises(OSError, msg=path) as caught:
            (mount / path).open().close()
        self.assertEqual(caught.exception.errno, code, path)
        for word in words:
            self.assertIn(word, (mount / "error_log").read_text().splitlines()[-1])
