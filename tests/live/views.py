# SPDX-License-Identifier: LGPL-2.1-or-later
"""Views of a live ring."""

import os
import re

import case
import random_views
import rig
from markers import account, has_marker

EVENTS = "sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup", "raw_syscalls:*", "kmem:kmem_cache_alloc"
FILTERS = [
    "prev_state == 1 || prev_state & 2",
    'next_comm ~ "l?a*" && !(prev_pid & 0x1)',
    'prev_comm != "{name}" || (prev_state > 1 && next_prio <= 120) || prev_prio < -1',
    'common_pid & 1 && CPU == 0 || next_comm ~ "!lo*"',
    'COMM == "{name}" && next_pid & 1 || prev_state >= 010',
]


class Views(case.LiveCase):
    @case.tagged("slow")
    def test_random_stacks_of_views_equal_filtering_the_whole_json_of_a_ring_with_gaps_and_ties(self):
        instance = self.new_instance(*EVENTS, kib=64)
        instance.set("trace_clock", "uptime")
        instance.run(rig.TOOLS / "load", 2000)
        instance.set("tracing_on", 0)
        mount = self.mount_instance(instance)
        # Names are looked up at each open until the events are consumed.
        random_views.check(mount.path, rig.scaled(200), has_fixed_names=False)
        (mount / "until=now/events").read_bytes()
        random_views.check(mount.path, rig.scaled(200))

    def test_a_filter_agrees_with_the_kernels_own(self):
        def switches_of_load(text):
            return sorted(body for body in re.findall(" sched_switch: (.*)", text.decode()) if f"={load.name} " in body)

        # A switch to another test's workload is in the trace too, so this one has a name of its own.
        load = self.scratch / f"load{os.getpid()}"
        load.symlink_to(rig.TOOLS / "load")
        ours, theirs = self.new_instance("sched:sched_switch"), self.new_instance("sched:sched_switch")
        mount, kept, dropped = self.mount_instance(ours), 0, 0
        for text in (text.format(name=load.name) for text in FILTERS):
            theirs.set("events/sched/sched_switch/filter", text)
            for instance in ours, theirs:
                instance.set("trace", "")
            # The shell is in both instances' lists before it starts what is compared, and outlasts it.
            ours.run("sh", "-c", 'echo $$ >>"$0"; "$1" 30; sleep 0.01', theirs / "set_event_pid", load)
            expected = switches_of_load(theirs.kernel_text())
            self.assertEqual(switches_of_load((mount / f"filter={text}/history").read_bytes()), expected, text)
            kept += len(expected)
            dropped += len(switches_of_load((mount / "history").read_bytes())) - len(expected)
        self.assertTrue(kept and dropped)

    def test_pid_has_the_wake_ups_of_its_task_by_others(self):
        instance = self.new_instance(*EVENTS)
        instance.run(rig.TOOLS / "load", 50)
        mount = self.mount_instance(instance)
        waking = next(event for event in rig.records(mount / "event=sched_waking/history.jsonl")
                      if event["fields"]["comm"] == "load" and event["fields"]["pid"] != event["pid"])
        self.assertIn(waking, rig.records(mount / f"pid={waking['fields']['pid']}/history.jsonl"))

    def test_streams_honour_last_since_and_until(self):
        instance = self.new_instance()
        instance.markers(0, 1000)
        mount = self.mount_instance(instance)
        last, since = (self.follow(mount / view / "events") for view in ("last=3", "since=now"))
        instance.markers(1000, 5)
        for reader, count in (last, 8), (since, 5):
            reader.await_marker(1004)
            self.assertEqual(account(reader), (count, 0))
        time = re.search(r" ([\d.]+): .* m 1004 ", since.read_bytes().decode())[1]
        self.assertTrue(has_marker(mount / f"since={time}/until={time}/events", 1004))
        self.assertEqual(account(mount / f"until={float(time) + 0.01:.6f}/last=1M/events"), (1005, 0))

    def test_a_time_that_the_clock_cannot_honour_is_einval(self):
        instance = self.new_instance()
        instance.set("trace_clock", "counter")
        self.assert_refused(self.mount_instance(instance), "last=2s/history", "counter clock")
