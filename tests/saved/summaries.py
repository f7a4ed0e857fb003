# SPDX-License-Identifier: LGPL-2.1-or-later
"""summary and histogram, in each form, against Python's own arithmetic."""

import json
import random
import unicodedata
from collections import Counter, defaultdict
from typing import Any, Callable, Iterable

import case
import traces
from case import csv_rows, tsv_rows
from rig import records
from traces import SECOND, Gap, address, kernel_stack

TICK = traces.Type("test:tick", ["int key", "long n", "u64 big"])
TOCK = traces.Type("test:tock", ["int key"])
NAMED = traces.Type("test:named", ["int n", "__data_loc char[] name"])
TASKS = {1: "init", 2: "twin", 3: "twin", 4: "cat"}
FIGURES = ["count", "sum", "min", "p50", "p90", "p99", "max"]
MAX_GROUPS = 100_000


def random_ticks(seed: int, count: int) -> list[traces.Event]:
    rng = random.Random(seed)
    return [TICK(SECOND + 10**6 * i, rng.randrange(4), rng.choice(list(TASKS)), key=rng.randrange(-2, 3),
                 n=rng.choice([1, 1, 1, -1]) * rng.getrandbits(rng.randrange(64)), big=rng.getrandbits(64))
            for i in range(count)]


def grouped(events: Iterable[traces.Event], key: Callable[[traces.Event], Any], field: str) -> dict[Any, list[int]]:
    groups = defaultdict(list)
    for event in events:
        groups[key(event)].append(event.values[field])
    return groups


def comm_and_key(event: traces.Event) -> tuple[str, int]:
    return TASKS[event.values["common_pid"]], event.values["key"]


def width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)


class Summaries(case.SavedCase):
    def assert_figures(self, row: dict[str, Any], values: list[int]) -> None:
        self.assertEqual([row[name] for name in ("count", "sum", "min", "max")],
                         [len(values), sum(values), min(values), max(values)])
        for percent in 50, 90, 99:
            exact, given = sorted(values)[-(-len(values) * percent // 100) - 1], row[f"p{percent}"]
            self.assertIn(given, values)
            self.assertLessEqual(abs(given - exact) * 256, abs(exact) if abs(exact) >= 512 else 0)

    def test_figures_are_those_of_the_events(self):
        events = random_ticks(1, 12000)
        trace = self.open_trace(events, tasks=TASKS)
        for field in "n", "big":
            groups = grouped(events, comm_and_key, field)
            rows = records(trace / f"by=comm,key/value={field}/summary.jsonl")
            self.assertEqual([tuple(row["keys"].values()) for row in rows],
                             sorted(groups, key=lambda key: -sum(groups[key])))
            for row in rows:
                self.assert_figures(row, groups[tuple(row["keys"].values())])

    def test_percentiles_of_small_groups_and_small_values(self):
        rng = random.Random(2)
        events = [TICK(SECOND, key=size, n=rng.randrange(-600, 1100)) for size in range(1, 110) for _ in range(size)]
        groups = grouped(events, lambda event: event.values["key"], "n")
        rows = records(self.open_trace(events) / "by=key/value=n/summary.jsonl")
        self.assertEqual(len(rows), len(groups))
        for row in rows:
            self.assert_figures(row, groups[row["keys"]["key"]])

    def test_every_form_has_the_same_table(self):
        view = self.open_trace(random_ticks(3, 500), tasks=TASKS) / "by=comm,key/value=n"
        table = [["comm", "key", *FIGURES]]
        table += [[*map(str, row["keys"].values()), *(str(row[name]) for name in FIGURES)]
                  for row in records(view / "summary.jsonl")]
        self.assertEqual(csv_rows(view / "summary.csv"), table)
        self.assertEqual(tsv_rows(view / "summary.tsv"), table)
        self.assertEqual([line.split() for line in (view / "summary").read_text().splitlines()], table)

    def test_defaults_ties_and_top(self):
        trace = self.open_trace([*(TOCK(SECOND, key=key) for key in (10, 9, -3, 7, -20, 7)), NAMED(SECOND, n=4, name="x")])
        self.assertEqual((trace / "summary").read_text(), "event  count\ntock       6\nnamed      1\n")
        self.assertEqual((trace / "top=1/summary.jsonl").read_text(), '{"keys":{"event":"tock"},"count":6}\n')
        self.assertEqual((trace / "by=key/summary").read_text(),
                         "key  count\n  7      2\n-20      1\n -3      1\n  9      1\n 10      1\n")
        self.assertEqual(tsv_rows(trace / "value=n/summary.tsv")[1:], [["named", "1", *"444444"]])
        self.assertEqual((trace / "by=cpu/by=event,cpu/top=1/summary.csv").read_bytes(), b"cpu,event,count\r\n0,tock,6\r\n")
        self.assertEqual((trace / "pid=99/summary").read_text(), "event  count\n")
        self.assert_refused(trace, "by=kee/summary", "kee", "key")
        self.assert_refused(trace, "value=name/summary", "name")
        self.assert_refused(trace, "histogram", "value=")
        self.assert_refused(trace, f"by={','.join(f'key.buckets={n}' for n in range(1, 34))}/summary", "32")

    def test_a_stack_is_a_key_and_not_an_event(self):
        events = []
        for i, frames in enumerate([(1, 0), (2, 1, 0), (1, 0)]):
            events += [TOCK(SECOND + 10 * i)]
            events += [kernel_stack(events[-1], [address(frame) for frame in frames])]
        trace = self.open_trace(events, symbols=["main", "work", "leaf"])
        self.assertEqual(records(trace / "by=stack/summary.jsonl"),
                         [{"keys": {"stack": ["work", "main"]}, "count": 2},
                          {"keys": {"stack": ["leaf", "work", "main"]}, "count": 1}])
        self.assertEqual((trace / "by=event,stack/top=1/summary").read_text(),
                         "event  stack   count\ntock   work        2\n         main\n")

    def test_hostile_names_stay_text(self):
        names = ["a,b", 'say "x"', "two\nlines", "\ttab", "=1+1", "\x1b[2J", "\u65e5\u672c\u8a9e", "e\u0301", "", "12",
                 "[other]", "[lost]", b"\xff\xfe"]
        view = self.open_trace(NAMED(SECOND, n=100 - i, name=name) for i, name in enumerate(names)) / "by=name/value=n"
        rows = records(view / "summary.jsonl")
        self.assertEqual([row["keys"]["name"] for row in rows], [*names[:-1], "\ufffd\ufffd"])
        self.assertFalse([row for row in rows if "other" in row])
        self.assertEqual([row[0] for row in csv_rows(view / "summary.csv")[1:]],
                         [*names[:3], "'\ttab", "'=1+1", r"\x1b[2J", *names[6:10], "'[other]", "'[lost]", r"\xff\xfe"])
        escaped = [*names[:2], r"two\nlines", r"\ttab", "=1+1", r"\x1b[2J", *names[6:10], r"\x5bother]", r"\x5blost]",
                   r"\xff\xfe"]
        self.assertEqual([row[0] for row in tsv_rows(view / "summary.tsv")[1:]], escaped)
        lines = (view / "summary").read_text().splitlines()
        self.assertEqual([line[:len(name)] for line, name in zip(lines[1:], escaped, strict=True)], escaped)
        self.assertEqual({width(line) for line in lines}, {len(lines[0])})

    def test_every_form_ends_with_the_losses(self):
        trace = self.open_trace([TICK(SECOND, n=1), Gap(0, 5), TICK(SECOND + 1, n=1), Gap(0, 7), TICK(SECOND + 2, n=1),
                                 TICK(SECOND, 1, n=1), Gap(1, None), TICK(SECOND + 3, 1, n=1)])
        for view, count, words in (("cpu=0", 12, "12 events"), ("cpu=1", None, "an unknown number of events"),
                                   ("cpu=0-1", None, "at least 12 events")):
            for name in "summary", "histogram":
                path = trace / view / "value=n" / name
                self.assertEqual(path.read_text().splitlines()[-1], f"[lost] {words}")
                self.assertEqual(records(path.with_suffix(".jsonl"))[-1], {"lost": count, "unpaired": 0})
                for rows in csv_rows(path.with_suffix(".csv")), tsv_rows(path.with_suffix(".tsv")):
                    self.assertEqual(rows[-1], ["[lost]", str(count or "")] + [""] * (len(rows[0]) - 2))


class Histograms(case.SavedCase):
    def test_rows_are_powers_of_two(self):
        def bounds(value: int, least: int) -> tuple[int, int]:
            return (least, 0) if value < 0 else (1 << value.bit_length() >> 1, 1 << value.bit_length())

        events = random_ticks(4, 3000)
        trace = self.open_trace(events, tasks=TASKS)
        for field in "n", "big":
            groups = grouped(events, comm_and_key, field)
            expected = [[*key, *row, count] for key in sorted(groups, key=lambda key: -sum(groups[key]))
                        for row, count in sorted(Counter(bounds(n, min(groups[key])) for n in groups[key]).items())]
            view = trace / f"by=comm,key/value={field}"
            self.assertEqual([[*row["keys"].values(), row["from"], row["to"], row["count"]]
                              for row in records(view / "histogram.jsonl")], expected)
            table = [["comm", "key", "from", "to", "count"], *([str(cell) for cell in row] for row in expected)]
            self.assertEqual(csv_rows(view / "histogram.csv"), table)
            self.assertEqual(tsv_rows(view / "histogram.tsv"), table)

    def test_text_has_bars_and_empty_rows(self):
        trace = self.open_trace(TICK(SECOND, key=n > 8, n=n) for n in (-7, -1, 0, 4, 5, 6, 7, 1024))
        self.assertEqual((trace / "by=key/value=n/histogram").read_text().splitlines(), [
            "key: 1", "from    to  count  n", f"1024  2048      1  |{'#' * 40}|", "",
            "key: 0", "from  to  count  n",
            *(f"{low:4}  {high:2}  {count:5}  |{'#' * 10 * count:40}|"
              for low, high, count in [(-7, 0, 2), (0, 1, 1), (1, 2, 0), (2, 4, 0), (4, 8, 4)])])
        self.assertEqual((trace / "filter=n>8/value=n/histogram.jsonl").read_text(),
                         '{"keys":{},"from":1024,"to":2048,"count":1}\n')


class Intervals(case.SavedCase):
    def test_each_interval_has_its_own_events(self):
        events = [event for event in random_ticks(5, 9000) if not 3 * SECOND < event.time < 5 * SECOND]
        period = 700 * 10**6
        counts = Counter((event.time // period * period, event.values["key"]) for event in events)
        expected = [[f"{time // SECOND}.{time % SECOND:09}", key, count]
                    for (time, key), count in sorted(counts.items(), key=lambda item: (item[0][0], -item[1], item[0][1]))]
        view = self.open_trace(events) / "every=700ms/by=key"
        self.assertEqual([[row["time"], row["keys"]["key"], row["count"]] for row in records(view / "summary.jsonl")],
                         expected)
        self.assertEqual(csv_rows(view / "summary.csv"),
                         [["time", "key", "count"], *([str(cell) for cell in row] for row in expected)])

    def test_losses_and_a_step_back(self):
        view = self.open_trace([TICK(SECOND, n=1), TICK(2 * SECOND, n=2), TICK(2 * SECOND - 5, n=3), Gap(0, 9),
                                TOCK(4 * SECOND)]) / "event=tick/every=1s"
        self.assertEqual((view / "summary").read_text(),
                         "time: 1.000000000\nevent  count\ntick       1\n\n"
                         "time: 2.000000000\nevent  count\ntick       2\n\n"
                         "time: 4.000000000\nevent  count\n[lost] 9 events\n\n")
        self.assertEqual(tsv_rows(view / "value=n/histogram.tsv"),
                         [["time", "from", "to", "count"], ["1.000000000", "1", "2", "1"], ["2.000000000", "2", "4", "2"],
                          ["[lost]", "9", "4.000000000", ""]])
        self.assertEqual(records(view / "summary.jsonl")[-1], {"time": "4.000000000", "lost": 9, "unpaired": 0})


class Limits(case.SavedCase):
    def test_past_the_limit_the_smaller_groups_are_one_row(self):
        early, late = -1, -2
        keys = [early] * 3 + list(range(MAX_GROUPS - 1)) + [MAX_GROUPS] + list(range(0, MAX_GROUPS, 50)) + [late] * 4
        trace = self.open_trace(TOCK(SECOND + i, i % 2, key=key) for i, key in enumerate(keys))
        within = (trace / f"filter=key<{MAX_GROUPS} && key!={late}/by=key/summary.tsv").read_text()
        self.assertEqual(within.count("\n"), 1 + MAX_GROUPS)
        self.assertNotIn("[other]", within)

        text = (trace / "by=key/value=cpu/summary.jsonl").read_text()
        self.assertEqual((trace / "by=key/value=cpu/summary.jsonl").read_text(), text)
        other = json.loads(text.splitlines()[-1])
        self.assertEqual((other["keys"], other["other"]), ({"key": "[other]"}, True))

        *rows, (name, rest), inexact = tsv_rows(trace / "by=key/summary.tsv")[1:]
        shown, counts = {int(key): int(count) for key, count in rows}, Counter(keys)
        self.assertEqual(list(shown)[:2], [late, early])
        self.assertEqual((inexact, {counts[key] - count for key, count in shown.items()}), (["[inexact]", "1"], {0, 1}))
        self.assertEqual((name, int(rest)), ("[other]", len(keys) - sum(shown.values())))

    def test_long_keys_count_against_the_bytes(self):
        count, names = 800, ",".join(["fields.name", "name", "text", "name.raw"])
        wide = traces.Type("test:wide", ["int n", "__data_loc char[] name"],
                           f'"{"%s" * 24}"' + ", __get_str(name)" * 24)
        trace = self.open_trace(wide(SECOND + n, n=n, name=f"{n:3900}") for n in range(count))
        rows = records(trace / f"by=n,{names}/value=n/summary.jsonl")
        self.assertEqual([row["keys"]["n"] for row in rows[:2]], [count - 1, count - 2])
        self.assertTrue(rows[-1]["other"])
        self.assertEqual([sum(row[name] for row in rows) for name in ("count", "sum")], [count, sum(range(count))])
        self.assertEqual(rows[-1]["min"], 0)
