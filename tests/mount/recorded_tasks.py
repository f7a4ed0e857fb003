# SPDX-License-Identifier: LGPL-2.1-or-later
"""A recording's file of tasks, which the recorder changes while the recording is mounted."""

import shutil

import case
from rig import records


class RecordedTasks(case.MountCase):
    def test_a_file_that_was_replaced_twice_is_read_from_its_start(self):
        """On ext4, the third file would get the first one's inode number."""
        recording = shutil.copytree(case.FIXTURES / "recording-v1", self.scratch / "recording")
        recording.chmod(0o755)

        def replace(name):
            (recording / "tasks.new").write_text(f"history 0 0 0\nseen 191 1 0 name {name}\n")
            (recording / "tasks.new").rename(recording / "tasks")

        def names():
            return {event["comm"] for event in records(mount / "pid=191/history.jsonl") if event.get("pid") == 191}

        replace("first")
        mount = self.mount(recording)
        self.assertEqual(names(), {"first"})
        replace("second")
        replace("and-third")
        self.assertEqual(names(), {"and-third"})
