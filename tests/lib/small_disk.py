# SPDX-License-Identifier: LGPL-2.1-or-later
"""A daemon whose temporary files go to a small filesystem. It takes root."""

import os
import shutil
from pathlib import Path

import case
import rig


class SmallDisk:
    def __init__(self, test: case.MountCase, options: str) -> None:
        test.need_root()
        self.path: Path = test.new_path("disk")
        self.path.mkdir()
        case.run("mount", "-t", "tmpfs", "-o", options, "none", self.path)
        test.addCleanup(case.run, "umount", "-l", self.path)
        self.helper = ["env", f"TMPDIR={self.path}", rig.HELPER]

    def used(self) -> int:
        """None of it is in a file that has a name."""
        assert not os.listdir(self.path)
        return shutil.disk_usage(self.path).used
