# SPDX-License-Identifier: LGPL-2.1-or-later
"""The size of the sub-buffers changes under a stream."""

import json

import case


@case.from_linux(6, 8)
class Changes(case.GuestCase):
    def test_a_stream_that_is_not_mapped_is_told_of_a_reset_and_goes_on(self):
        instance = self.new_instance()
        mount = self.mount_instance(instance, "nommap")
        with (mount / "cpu0/events.jsonl").open("rb") as stream:
            for kib in 16, 4, 64:
                with mount.paused():
                    instance.set("buffer_subbuf_size_kb", kib)
                    instance.markers(0, 3000)
                self.assertEqual(json.loads(stream.readline()).get("cause"), "reset", kib)
                for n in range(3000):
                    self.assertIn(f"m {n} ", json.loads(stream.readline()).get("text", ""), kib)
                self.assertEqual(len(case.lines_of(mount / "cpu0/history")), 3000, kib)
        self.assertEqual(mount.messages(), [])
