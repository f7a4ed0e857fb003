# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which writes to tracefs reset a ring, and which only look as if they did."""

import time

import case
import markers
import rig

CLOCK_REALTIME_COARSE = 5


def causes(path):
    return [record["cause"] for record in rig.records(path) if "lost" in record]


@case.tagged("kernel")
class Resets(case.LiveCase):
    def assert_reset_is_told(self, instance, mount, reset):
        """Nothing has been read, and more is written afterwards, so no counter falls."""
        instance.markers(0, 10)
        position = rig.records(mount / "cpu0/history.jsonl")[-1]["pos"]
        reset()
        instance.markers(10, 50)
        answer = mount / f"cpu0/after={position}/history.jsonl"
        self.assertEqual((causes(answer), len(rig.records(answer))), (["reset"], 51))

    def test_an_append_to_trace_is_no_reset(self):
        for instance, mount in self.each_access():
            instance.set("trace", "")
            instance.markers(0, 10)
            rig.wait_for(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > max(
                (instance / file).stat().st_mtime_ns for file in ("per_cpu/cpu0/trace", "trace")), "the next tick")
            (mount / "until=now/events").read_bytes()
            for file in "trace", "per_cpu/cpu0/trace":
                instance.append(file, "")
            instance.markers(10, 5)
            self.assertEqual(markers.account(mount / "history"), (15, 0))

    def test_setting_the_clock_that_was_set_is_one(self):
        instance = self.new_instance()
        self.assert_reset_is_told(instance, self.mount_instance(instance), lambda: instance.set("trace_clock", "local"))

    def test_so_is_a_truncation_while_another_has_trace_open(self):
        instance = self.new_instance()
        mount = self.mount_instance(instance)
        mount.status("clock")
        with (instance / "trace").open("wb", buffering=0) as other:
            other.write(b"\n")
            truncated = (instance / "trace").stat().st_mtime_ns
            rig.wait_for(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > truncated, "the next tick")
            self.assert_reset_is_told(instance, mount, lambda: instance.set("trace", ""))

    def test_an_overrun_is_told_though_the_ring_was_enlarged_before_the_mount(self):
        for kib in 24, 32, 64:
            instance = self.new_instance(kib=16)
            for first in range(0, 1000, 200):
                instance.markers(first, 200)
                with (instance / "per_cpu/cpu0/trace_pipe").open("rb") as pipe:
                    for _ in range(200):
                        pipe.readline()
            instance.markers(1000, 3000)
            instance.set("buffer_size_kb", kib)
            self.assertEqual(causes(self.mount_instance(instance) / "history.jsonl"), ["overrun"], kib)
