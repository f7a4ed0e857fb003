# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tools that ask for a file's size before they open it: each gets the whole file, or fails."""

import contextlib
import os
import shutil
import tarfile
from pathlib import Path

import case
import rig
import traces
from case import run, shell

PLACEHOLDER = 16 << 20
NOTE = traces.Type("test:note", ["char text[]"])


class Sizes(case.MountCase):
    def mount_notes(self, count):
        return self.mount_trace([NOTE(n + 1, text=f"{n:04000}") for n in range(count)])

    def assert_archivers_fail(self, path):
        with self.assertRaises(OSError, msg=path), tarfile.open("python.tar", "w") as archive:
            archive.add(path)
        run("busybox", "tar", "cf", "busybox.tar", "-C", path.parent, path.name, status=1)

    def assert_others_get_it_whole(self, path):
        whole = path.read_bytes()
        Path("whole").write_bytes(whole)
        shell('''cp "$1" copy; cmp copy whole
                 tar cf - -C "${1%/*}" "${1##*/}" | tar xOf - | cmp - whole
                 busybox cat "$1" | cmp - whole
                 cmp <(tail -c 100 "$1") <(tail -c 100 whole)''', path)
        self.assertTrue(Path(shutil.copy(path, "copy")).read_bytes() == whole)
        return len(whole)

    def test_a_file_that_is_smaller_than_it_seems(self):
        mount = self.mount_notes(10)
        for name in "trace.dat", "trace.perf", "history":
            self.assert_archivers_fail(mount / name)
            size = self.assert_others_get_it_whole(mount / name)
            self.assertEqual(int(run("wc", "-c", mount / name, "whole").split()[0]), size)
        run("diff", mount / "history", "whole")

    def test_a_file_that_is_larger_than_it_seems(self):
        mount = self.mount_notes(5000)
        for name in "trace.perf", "trace.dat", "history":
            self.assert_archivers_fail(mount / name)
            self.assert_told(mount, name, "stopped at 16 MiB")
            size = self.assert_others_get_it_whole(mount / name)
            self.assertGreater(size, PLACEHOLDER)
        self.assertEqual(int(run("wc", "-c", mount / "history", "whole").split()[0]), size)
        run("diff", mount / "history", "whole")

    def test_only_a_reader_that_stops_at_the_size_it_was_given_is_failed(self):
        path = self.mount_notes(5000) / "history"
        whole = path.read_bytes()
        self.assertEqual(len(run("head", "-c", PLACEHOLDER, path)), PLACEHOLDER)
        path.stat()
        with path.open("rb") as file:
            self.assertEqual(file.read(100), whole[:100])
        path.stat()
        file = os.open(path, os.O_RDONLY)
        self.assertTrue(b"".join(iter(lambda: os.read(file, 4096), b"")) == whole)
        os.close(file)

    def test_what_is_at_hand_has_its_true_size(self):
        mount = self.mount_notes(1)
        self.assert_refused(mount, "by=nope/summary", "nope")
        run("busybox", "tar", "cf", "both.tar", "-C", mount.path, "README", "error_log")
        with tarfile.open("both.tar") as archive:
            for name in "README", "error_log":
                self.assertEqual(archive.extractfile(name).read(), (mount / name).read_bytes())


class Descriptors(case.MountCase):
    def test_the_helper_mounts_whichever_descriptors_are_closed(self):
        trace = self.write_trace([NOTE(1, text="here")])
        for closed in "<&-", "<&- >&-", ">&- 2>&-", "<&- >&- 2>&-":
            path = self.mount_point()
            shell(f'"$1" -v "$2" "$3" {closed}', rig.HELPER, trace, path)
            self.assertIn("text=here", (path / "history").read_text(), closed)
            helper = self.spawn("bash", "-c", f'exec "$0" -v -o foreground "$1" "$2" {closed}', rig.HELPER, trace,
                                path := self.mount_point())
            rig.wait_for(lambda: case.is_mounted(path) or helper.poll() is not None, "the mount")
            with contextlib.suppress(OSError):
                (path / "by=nope/summary").read_bytes()
            self.assertIn("text=here", (path / "history").read_text(), closed)
