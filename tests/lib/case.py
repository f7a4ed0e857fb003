# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of questions share. Whatever one mounts or makes is gone when it ends."""

import errno
import os
import tempfile
import unittest
from pathlib import Path
from typing import Any, Iterable

import rig
import traces

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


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

    def assert_refused(self, mount: rig.Mount, path: str, *words: str) -> None:
        """With EINVAL, and a last line in error_log that has each of the words."""
        with self.assertRaises(OSError, msg=path) as caught:
            (mount / path).open().close()
        self.assertEqual(caught.exception.errno, errno.EINVAL, path)
        for word in words:
            self.assertIn(word, (mount / "error_log").read_text().splitlines()[-1])
