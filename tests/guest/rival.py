# SPDX-License-Identifier: LGPL-2.1-or-later
"""Another consumer of a ring that we hold. That is hard on a kernel, so these run only in a guest."""

import subprocess

import case
import rig
from case import run
from markers import account, read_through
from pollers import Poller

# It says when it has begun, and then takes a little now and then.
RIVAL = """
import os, sys, time
pipe = open(os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK), "rb", 0)
print(flush=True)
while True:
    pipe.read(4096)
    time.sleep(0.002)
"""


def consume(instance, pages):
    run("dd", f"if={instance / 'trace_pipe'}", "of=/dev/null", "bs=4k", f"count={pages}")


class Races(case.GuestCase):
    def check_beside(self, options, file):
        instance = self.new_instance(kib=16)
        preload = ["env", f"LD_PRELOAD={rig.TOOLS}/pause-after-ioctl.so", "ASAN_OPTIONS=verify_asan_link_order=0"]
        mount = self.mount_instance(instance, options, helper=[*preload, rig.HELPER])
        reader, written = self.follow(mount / "cpu0/events"), instance.markers(0, 1)
        reader.await_marker(0)
        rival = self.spawn("/usr/bin/python3", "-Sc", RIVAL, instance / file, stdout=subprocess.PIPE)
        rival.stdout.readline()
        # In bursts, or an emulated reader would fall behind without limit.
        while int(mount.status("lost_other_consumer")) < 300:
            self.assertLess(written, 1000000)
            written = instance.markers(written, 4000)
        rival.kill()
        rival.wait()
        reader.finish_at(instance, written)
        self.assert_total(reader, written + 1)

    def test_beside_a_reader_of_trace_pipe_raw_a_stream_repeats_nothing_and_marks_every_gap(self):
        self.check_beside("", "per_cpu/cpu0/trace_pipe_raw")

    def test_so_it_does_beside_a_reader_of_trace_pipe(self):
        self.check_beside("", "trace_pipe")

    @case.from_linux(6, 10)
    def test_so_it_does_with_nommap(self):
        self.check_beside("nommap", "per_cpu/cpu0/trace_pipe_raw")


class Turns(case.GuestCase):
    def test_beside_another_consumer_delivered_and_lost_add_up_to_written(self):
        for instance, mount in self.each_access(kib=1000):
            reader = self.follow(mount / "cpu0/events")
            instance.markers(0, 10)
            reader.await_marker(9)
            with mount.paused():
                instance.markers(10, 5000)
                run("head", "-n", 3000, instance / "trace_pipe")
            reader.finish_at(instance, 5010)
            self.assert_total(reader, 5011)
            self.assertIn(b'"cause":"other_consumer"', (mount / "history.jsonl").read_bytes())

    def test_another_consumer_between_two_readers_leaves_a_gap_in_history(self):
        instance = self.new_instance()
        mount = self.mount_instance(instance)
        instance.markers(0, 10)
        (mount / "until=now/events").read_bytes()
        instance.markers(10, 1000)
        run("head", "-n", 500, instance / "trace_pipe")
        self.assert_total(mount / "history", 1010)

    def test_a_reset_is_told_even_if_another_consumer_has_brought_the_counters_back_up(self):
        for instance, mount in self.each_access(kib=400):
            reader = self.follow(mount / "cpu0/events.jsonl")
            instance.markers(0, 10)
            reader.await_marker(9)
            with mount.paused():
                instance.markers(10, 100)
                instance.set("trace", "")
                instance.markers(110, 3000)
                consume(instance, 20)
            reader.await_marker(3109)
            reader.await_match(b'"cause":"reset"')
            reader.finish_at(instance, 3110)
            self.assertEqual(reader.read_bytes().count(b'"cause":"reset"'), 1)
            self.assertLessEqual(reader.read_bytes().count(b"other_consumer"), 1)

    def test_its_loss_stands_after_the_events_that_came_before_it_and_passes_the_views_that_it_touches(self):
        instance = self.new_instance(kib=100)
        instance.set("options/overwrite", 0)
        mount = self.mount_instance(instance)
        with (mount / "since=now/cpu0/events").open("rb") as stream:
            with mount.paused():
                instance.markers(0, 7000)
                consume(instance, 20)
            self.assertIn(b"other_consumer", (mount / "last=1h/history.jsonl").read_bytes())
            (mount / "until=now/events").read_bytes()
            instance.markers(7000, 1)
            self.assert_total(read_through(stream, 7000), 7001)

    @case.from_linux(6, 10)
    def test_what_it_takes_of_the_events_that_a_poller_has_had_is_no_loss(self):
        instance = self.new_instance()
        poller = Poller(self.mount_instance(instance).path)
        instance.markers(0, 1000)
        poller.poll()
        self.assertEqual(account(run("head", "-n", 500, instance / "trace_pipe")), (500, 0))
        instance.markers(1000, 1)
        self.assertEqual([record.get("text") for record in poller.poll()], ["tracing_mark_write: m 1000 fffffc17"])
