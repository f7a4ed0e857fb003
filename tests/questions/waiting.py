# SPDX-License-Identifier: LGPL-2.1-or-later
"""for= and when=."""

import errno
import json
import random
import select
import signal
import subprocess

import case
import rig
import traces
from rig import records
from traces import MARKER, SECOND, Gap

TICK = traces.Type("test:tick", ["int n"])
ALARM = traces.Type("test:alarm", ["int n"])
MILLISECOND = SECOND // 1000


def numbers(path):
    return [record["fields"]["n"] for record in records(path) if "lost" not in record]


class Saved(case.MountCase):
    def setUp(self):
        super().setUp()
        # Event n is n ms after the first. Those at 30 and 70 are alarms, on CPUs 0 and 1.
        events = [(ALARM if n in (30, 70) else TICK)(SECOND + n * MILLISECOND, n % 3, 1 + n % 7, n=n) for n in range(100)]
        self.trace = self.mount_trace([*events[:10], Gap(1, 5), *events[10:]])

    def test_each_way_to_bound_a_file(self):
        for view, first, last in [
            ("for=10ms", 0, 10), ("since=1.02/for=5ms", 20, 24), ("since=1.020000000/for=5ms", 20, 25), ("for=1m", 0, 99),
            ("for=20ms/for=10ms", 0, 10), ("last=9ms/for=2ms", 90, 92), ("for=10ms/last=3", 8, 10),
            ("when=alarm", 0, 30), ("when=alarm/last=5ms", 25, 30), ("when=alarm/last=2", 29, 30),
            ("when=alarm/for=4ms", 30, 34), ("for=4ms/last=5ms/when=alarm", 25, 34), ("when=alarm/for=9ms/last=2", 38, 39),
            ("when=test:alarm if n>30/last=1ms", 69, 70), ("when= alarm,tick  if(n == 0x11) /last=1", 17, 17),
            ("when=alarm/since=1.05", 50, 70), ("when=alarm/since=now", 30, 30), ("when=tick if n>=10/last=1", 10, 10),
        ]:
            expected = list(range(first, last + 1))
            self.assertEqual(numbers(self.trace / view / "history.jsonl"), expected, view)
            self.assertEqual(numbers(self.trace / view / "backward.jsonl"), expected[::-1], view)
            self.assertEqual(sum(row.get("count", 0) for row in records(self.trace / view / "summary.jsonl")), len(expected))

    def test_a_stream_goes_on_from_the_moment(self):
        for view, first in ("last=2", 29), ("last=0", 31), ("last=3ms", 27), ("since=now", 30), (".", 0):
            self.assertEqual(numbers(self.trace / "when=alarm" / view / "events.jsonl"), list(range(first, 100)), view)

    def test_when_heeds_tasks_and_cpus_but_not_events_or_filters(self):
        self.assertEqual(numbers(self.trace / "cpu1/when=alarm/last=1/history.jsonl"), [70])
        self.assertEqual(numbers(self.trace / "pid=1/when=alarm/last=1/history.jsonl"), [70])
        self.assertEqual(numbers(self.trace / "event=tick/filter=n!=29/when=alarm/last=1/history.jsonl"), [28])
        self.assertEqual(numbers(self.trace / "cpu2/for=5ms/history.jsonl"), [2, 5])

    def test_a_span_sets_it_off_as_it_ends(self):
        texts = "B|1|quick", "E|1", "B|1|slow", "between", "E|1", "B|1|slow", "later", "E|1"
        mount = self.mount_trace(MARKER(SECOND + i * MILLISECOND, buf=text + "\n") for i, text in enumerate(texts))
        view = mount / "when=span:marker if duration>1.5ms"
        self.assertEqual([record["fields"]["buf"].strip() for record in records(view / "last=2ms/history.jsonl")],
                         list(texts[2:5]))
        self.assertEqual([record["text"].split()[0] for record in records(view / "span=marker/history.jsonl")],
                         ["quick", "slow"])

    def test_refusals(self):
        self.assert_refused(self.trace, "when=alarm if n>100/history", "without such an event", code=errno.ENODATA)
        for path, *words in [
            ("for=10/history", "such as 1s"), ("for=0s/history", "above 0"), ("when=alarn/history", "alarn"),
            ("when=alarm n>1/history", "if FILTER"), ("when=alarm if/history", "field's name"),
            ("when=alarm if m>1/history", "no such field"), ("when=runqueue/history", "when=span:KIND"),
            ("when=span:runque/history", "runqueue"), ("when=alarm/when=tick/history", "one when="),
            ("follow=1/history", "under start/"), ("kprobe=vfs_read/history", "under start/"),
        ]:
            self.assert_refused(self.trace, path, *words)
        self.assertFalse((self.trace / "start").exists())


class Live(case.MountCase):
    def start(self, options=""):
        self.instance = self.new_instance()
        self.trace = self.mount(rig.TRACEFS, f"instance={self.instance.name},{options}")

    def mark(self, text):
        (self.instance.path / "trace_marker").write_text(text)

    def await_readers(self, count):
        rig.wait_for(lambda: self.status("holders").count("cat-") == count, "the readers")

    def status(self, key):
        return rig.key_values((self.trace / "status").read_text())[key]

    def test_a_reader_gets_whatever_is_written_once_status_names_it_a_holder(self):
        self.instance = self.new_instance()
        for path in "since=now/events", "when=print/last=1/history", "when=print/since=now/events":
            self.trace = self.mount(rig.TRACEFS, f"instance={self.instance.name}")
            # On a new mount, these views make the open read every format first.
            reader = self.cat(self.trace / 'event=*/filter=buf~"now*"' / path)
            self.await_readers(1)
            self.mark("now")
            self.assertTrue(select.select([reader.stdout], [], [], 60)[0], path)
            self.assertTrue(reader.stdout.readline().endswith(b": now\n"))
            self.trace.daemon.terminate()
            self.trace.daemon.wait()

    def test_every_file_has_the_interval_and_nothing_else(self):
        self.start()
        writer = self.instance.start_markers(0, 10**7, pause=200)
        self.addCleanup(writer.communicate)
        self.addCleanup(writer.kill)
        rig.wait_for(lambda: self.instance.count("entries") > 10, "markers")
        names = "events.jsonl", "history.jsonl", "backward.jsonl", "last=300ms/history.jsonl", "last=5/history.jsonl"
        readers = {name: self.cat(self.trace / "for=300ms" / name) for name in (*names, "trace.dat", "perf.data")}
        found = {name: [json.loads(line) for line in readers[name].communicate()[0].splitlines()] for name in names}
        (self.scratch / "copy.dat").write_bytes(readers["trace.dat"].communicate()[0])
        found["trace.dat"] = records(self.mount(self.scratch / "copy.dat") / "history.jsonl")
        self.assertRegex(readers["perf.data"].communicate()[0], rb"(?s)^PERFILE2.*m \d+ ff")
        found["backward.jsonl"].reverse()
        everything = records(self.trace / "history.jsonl")
        for name, events in found.items():
            first = [event["ts"] for event in everything].index(events[0]["ts"])
            before, *within, after = everything[max(first - 1, 0):first + len(events) + 1]
            if name.startswith("last="):
                self.assertEqual(len(events) == 5, name.startswith("last=5/"))
                continue
            self.assertEqual([event["text"] for event in events], [event["text"] for event in within], name)
            self.assertTrue(events[-1]["ts"] - events[0]["ts"] <= 300 * MILLISECOND < after["ts"] - before["ts"], name)

    def test_a_summary_covers_more_than_the_ring_and_keep_hold(self):
        self.start("keep=256K,frozen_max=256K")
        self.instance.set("buffer_size_kb", 512)
        reader = self.cat(self.trace / "for=10s/filter=buf~m*/summary.jsonl")
        self.await_readers(1)
        for first in range(0, 100000, 10000):
            self.instance.markers(first, 10000)
            rig.wait_for(lambda: not self.instance.count("entries"), "the ring to be consumed")
        self.assertEqual(json.loads(reader.communicate()[0]), {"keys": {"event": "print"}, "count": 100000})

    def test_a_flight_recorder_hands_over_what_led_up_to_the_moment(self):
        self.start()
        self.mark("stall, but before the open")
        view = self.trace / 'when=print if buf~"stall*"'
        readers = [self.cat(view / name) for name in ("last=10/history", "last=1m/trace.dat", "last=9/for=1ms/events")]
        self.await_readers(3)
        self.instance.markers(0, 1000)
        self.assertEqual([reader.poll() for reader in readers], [None] * 3)
        self.assertEqual(self.status("holders").count("cat-"), 3)
        self.mark("stall")
        subprocess.run(["sleep", "0.01"])
        self.instance.markers(1000, 10)
        history, export, stream = (reader.communicate()[0] for reader in readers)
        (self.scratch / "copy.dat").write_bytes(export)
        *before, last = history.splitlines()
        self.assertEqual((rig.check_markers(b"\n".join(before)), before[-1].split()[-2], last[-6:]), (9, b"999", b" stall"))
        self.assertEqual((self.mount(self.scratch / "copy.dat") / "last=10/history").read_bytes(), history)
        self.assertEqual(stream.splitlines(), [last])

    def test_a_gap_does_not_set_it_off_and_a_dropped_past_is_a_loss(self):
        self.start("keep=64K")
        reader = self.cat(self.trace / 'when=print if buf~"stall*"/last=1m/history.jsonl')
        self.await_readers(1)
        self.mark("before the gap")
        rig.wait_for(lambda: not self.instance.count("entries"), "the ring to be consumed")
        self.instance.set("trace", "")
        self.instance.markers(0, 20000)
        rig.wait_for(lambda: not self.instance.count("entries"), "the ring to be consumed")
        self.assertIsNone(reader.poll())
        self.mark("stall")
        first, *_, last = map(json.loads, reader.communicate()[0].splitlines())
        self.assertEqual((first["cause"], last["fields"]["buf"]), ("slow_reader", "stall\n"))

    def test_a_slip_is_refused_before_the_wait(self):
        self.start()
        for view in "when=print", "for=10m", "for=10m/last=3":
            self.assert_refused(self.trace, f"{view}/event=print/by=bfu/summary", "buf")
        self.instance.set("trace_clock", "counter")
        self.assert_refused(self.trace, "for=1s/history", "counter")

    def test_a_signal_ends_any_wait_and_lets_go_of_the_ring(self):
        self.start()
        rng = random.Random(1)
        names = "when=sched_switch/events", "for=10m/summary", "for=10m/trace.dat", "when=span:runqueue/history"
        readers = [self.cat(self.trace / name) for name in names]
        self.await_readers(len(names))
        self.assertIn("waits for an event that is not enabled", (self.trace / "error_log").read_text())
        for reader in readers:
            number = rng.choice([signal.SIGINT, signal.SIGKILL])
            reader.send_signal(number)
            self.assertEqual(reader.wait(), -number)
        rig.wait_for(lambda: self.status("holders") == "none", "the ring to be let go")

    def test_what_is_gathered_counts_against_frozen_max(self):
        self.start("frozen_max=64K")
        readers = [self.cat(self.trace / "when=print/for=10m" / name) for name in ("trace.dat", "history")]
        self.await_readers(2)
        self.instance.markers(0, 10000)
        for reader in readers:
            self.assertIn(b"Cannot allocate memory", reader.communicate()[1])
        self.assertIn("frozen_max=", (self.trace / "error_log").read_text())
