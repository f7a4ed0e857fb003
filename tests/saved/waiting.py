# SPDX-License-Identifier: LGPL-2.1-or-later
"""for= and when=."""

import errno

import case
import traces
from rig import records
from traces import MARKER, SECOND, Gap

TICK = traces.Type("test:tick", ["int n"])
ALARM = traces.Type("test:alarm", ["int n"])
MILLISECOND = SECOND // 1000


def numbers(path):
    return [record["fields"]["n"] for record in records(path) if "lost" not in record]


class Saved(case.SavedCase):
    def setUp(self):
        super().setUp()
        # Event n is n ms after the first. Those at 30 and 70 are alarms, on CPUs 0 and 1.
        events = [(ALARM if n in (30, 70) else TICK)(SECOND + n * MILLISECOND, n % 3, 1 + n % 7, n=n) for n in range(100)]
        self.trace = self.open_trace([*events[:10], Gap(1, 5), *events[10:]])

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
        trace = self.open_trace(MARKER(SECOND + i * MILLISECOND, buf=text + "\n") for i, text in enumerate(texts))
        view = trace / "when=span:marker if duration>1.5ms"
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
