# SPDX-License-Identifier: LGPL-2.1-or-later
"""What cp, the archivers and mmap make of the files of a saved trace."""

import mmap
import os
import random
import shutil
import tarfile

import case
import rig
from case import CAPTURE, TOUR, run, shell


class Tools(case.MountCase):
    def test_copies_are_their_owners_to_overwrite_and_remove_though_the_mount_is_read_only(self):
        mount = self.mount(CAPTURE)
        run("cp", "-r", mount / "last=5/cpu0", "copy")
        self.assertEqual([os.stat(path).st_mode & 0o777 for path in ("copy", "copy/history")], [0o700, 0o600])
        self.assertFalse(os.access(mount / "history", os.W_OK))
        self.assertIn(b"Read-only", run("tee", mount / "history", status=1))

    def test_tools_that_trust_the_size_before_open_get_the_whole_file_from_a_pipe_or_a_descriptor(self):
        mount = self.mount(CAPTURE)
        whole = (mount / "history").read_bytes()
        self.assertGreater(len(whole), 4096)
        self.assertEqual(shell('zstd <"$1" | zstd -d', mount / "history"), whole)
        self.assertEqual(shell('tar -C "$1" -c history | tar -xO', mount.path), whole)
        with tarfile.open("out.tar", "w") as tar, (mount / "history").open("rb") as file:
            tar.addfile(tar.gettarinfo(arcname="history", fileobj=file), file)
        self.assertEqual(run("tar", "-xOf", "out.tar"), whole)

    def test_trace_perf_can_be_read_from_any_offset(self):
        path = self.mount(TOUR) / "trace.perf"
        whole, rng = path.read_bytes(), random.Random(1)
        with path.open("rb", buffering=0) as file:
            for offset in [len(whole) - 1, 0, *rng.sample(range(len(whole)), 20)]:
                file.seek(offset)
                self.assertEqual(file.read(9000), whole[offset:offset + 9000])

    def test_every_way_to_read_trace_perf_gives_all_of_it(self):
        path = self.mount(TOUR) / "trace.perf"
        whole = run(rig.TFV, "-i", TOUR, "trace.perf")
        self.assertEqual(run("head", "-c8", path), whole[:8])
        self.assertEqual(run("busybox", "cat", path), whole)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
            self.assertEqual(mapping[:], whole)
        shutil.copyfile(path, "sent")
        run("cp", path, "copied")
        self.assertEqual([(self.scratch / name).read_bytes() for name in ("sent", "copied")], [whole, whole])
