# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a mount of a release's recording must still do. tests/saved has the rest."""

import tarfile

import case
import rig
from case import FIXTURES


class Compatibility(case.MountCase):
    def test_segments_are_numbered_as_they_were_so_one_that_goes_is_a_gap(self):
        for release in "0.1.0", "0.2.0":
            with tarfile.open(FIXTURES / release / "rolled.tar.xz") as archive:
                archive.extractall(release)
            segments = sorted(self.scratch.glob(f"{release}/rolled/segment-*"))
            mount = self.mount(segments[0].parent)
            position = rig.records(mount / "history.jsonl")[0]["pos"]
            segments[0].unlink()
            self.assertEqual(rig.records(mount / f"after={position}/history.jsonl")[0]["cause"], "slow_reader")
            self.assertNotIn(b"LOST", (mount / "history").read_bytes())
            segments[3].unlink()
            self.assertIn(b'"cause":"damaged"', (mount / "history.jsonl").read_bytes())

    def test_status_has_the_limits_that_it_had(self):
        for release in FIXTURES / "0.1.0", FIXTURES / "0.2.0":
            for name in "recording", "trace.dat":
                released = rig.key_values((release / f"{name}.status").read_text())
                today = rig.status_of(self.mount(release / name).path)
                self.assertLessEqual(released.keys(), today.keys())
                for key in "holders", "keep", "kept", "frozen_max", "frozen":
                    self.assertEqual(today.get(key), released.get(key), key)
