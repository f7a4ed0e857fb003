# SPDX-License-Identifier: LGPL-2.1-or-later
"""Text that does not fit in frozen_max= goes to a temporary file, and says so where that runs out too."""

import shutil

import case
import kernel_events as k
import rig
from small_disk import SmallDisk
from traces import SECOND

MIB = 2**20
SPANS = 30000
PATHS = "span=syscall/history", "span=syscall/backward", "span=syscall/last=25000/history", "graph"


class LongAnswers(case.MountCase):
    def start(self, disk_options, options=""):
        kinds = [k.RAW_ENTER, k.RAW_EXIT] * SPANS
        self.source = self.write_trace(kind(SECOND + 1000 * step) for step, kind in enumerate(kinds))
        self.disk = SmallDisk(self, disk_options)
        return self.mount(self.source, f"frozen_max=512K,{options}", helper=self.disk.helper)

    def whole(self, path):
        return case.run(rig.TFV, "-i", self.source, path)

    def test_they_are_whole_and_their_files_go_when_they_are_closed(self):
        mount = self.start("size=64M")
        for path in PATHS:
            whole = self.whole(path)
            with (mount / path).open("rb", 0) as file:
                self.assertGreater(self.disk.used(), MIB, path)
                self.assertLessEqual(shutil.disk_usage(mount.path).used, MIB // 2, path)
                self.assertTrue(file.read() == whole, path)
                file.seek(MIB + 7)
                self.assertEqual(file.read(1000), whole[MIB + 7:MIB + 1007], path)
            rig.wait_for(lambda: not self.disk.used(), "the temporary file to go")
        self.assertEqual(mount.messages(), [])

    def check_truncated(self, mount, cause):
        path = "span=syscall/history.jsonl"
        records = rig.records(mount / path)
        spans = [record for record in records if "lost" not in record]
        self.assertGreater(len(spans), 1000)
        self.assertEqual([span["ts"] for span in spans], [SECOND + 1000 + 2000 * i for i in range(len(spans))])
        self.assertEqual({(loss["lost"], loss["cause"], loss["ts"]) for loss in records[len(spans):]},
                         {(None, "truncated", spans[-1]["ts"])})
        self.assert_told(mount, cause, str(self.disk.path), "TMPDIR")

    def test_they_take_half_the_free_space_and_then_end_with_a_loss(self):
        mount = self.start("size=4M")
        with (mount / "span=syscall/history.jsonl").open("rb"):
            self.assertTrue(0 < self.disk.used() <= 2 * MIB, self.disk.used())
        rig.wait_for(lambda: not self.disk.used(), "the temporary file to go")
        self.check_truncated(mount, "half the free space")

    def test_with_no_disk_they_have_what_fits_in_memory(self):
        self.check_truncated(self.start("ro"), "Read-only file system")

    def test_another_user_stays_within_frozen_max(self):
        self.scratch.chmod(0o755)
        mount = self.start("size=64M", f"allow_other,gid={case.NOBODY['group']}")
        for path in PATHS:
            self.assertIn(b"Cannot allocate memory", case.run("cat", mount / path, status=1, **case.NOBODY))
            self.assertIn("frozen_max=", "".join(mount.messages()))
            rig.wait_for(lambda: not shutil.disk_usage(mount.path).used, "the memory to be given back")
        self.assertEqual(len(case.run("cat", mount / "span=syscall/last=3/backward", **case.NOBODY).splitlines()), 3)
