# SPDX-License-Identifier: LGPL-2.1-or-later
"""Summaries past their limits: the largest groups survive, and whatever is not exact says so."""

import os
import random
from collections import Counter

import case
import profiles
import traces
from case import csv_rows, tsv_rows
from rig import records
from traces import SECOND

MAX_GROUPS = 100_000
KEY = traces.Type("test:key", ["int key"])
# As a key, its text is so long that some 1,400 groups reach the limit on bytes.
WIDE = traces.Type("test:wide", ["int key", "int n", "__data_loc char[] pad"], f'"{"%s" * 24}"' + ", __get_str(pad)" * 24)
BY_WIDE = "by=key,text,pad/value=n"


def wide_events(samples, cpus=1):
    return [WIDE(SECOND + i, i % cpus, key=key, n=n, pad="x" * 3900) for i, (key, n) in enumerate(samples)]


def skewed_samples(seed, least):
    """Small keys keep coming, and a few larger ones begin at any time."""
    dice = random.Random(seed)
    samples = [(dice.randrange(5000), dice.randint(least, 3)) for _ in range(3000)]
    for key in range(-5, 0):
        start = dice.randrange(2500)
        for _ in range(60):
            samples.insert(dice.randrange(start, len(samples)), (key, 3))
    return samples


class ManyGroups(case.SavedCase):
    @case.tagged("slow")
    def test_keys_that_grow_after_their_merge_come_first(self):
        once = list(range(MAX_GROUPS + 1))
        keys = once + once[:40] * 100
        trace = self.open_trace(KEY(SECOND + i, key=key) for i, key in enumerate(keys))
        *rows, other, totals = records(trace / "by=key/top=40/summary.jsonl")
        self.assertCountEqual([(row["keys"]["key"], row["count"] + row.get("partial", 0)) for row in rows],
                              [(key, 101) for key in range(40)])
        self.assertEqual((other["other"], other["count"]), (True, len(keys) - sum(row["count"] for row in rows)))
        self.assertEqual(totals, {"lost": 0, "unpaired": 0, "inexact": 1})

    def test_each_figure_is_exact_or_within_the_stated_bound(self):
        for seed, least in (1, 1), (2, -3):
            samples = skewed_samples(seed, least)
            counts, sums = Counter(key for key, _ in samples), Counter()
            for key, n in samples:
                sums[key] += n
            trace = self.open_trace(wide_events(samples))
            *rows, other, totals = records(trace / BY_WIDE / "top=60/summary.jsonl")
            shown = {row["keys"]["key"]: row for row in rows}
            self.assertCountEqual(list(shown)[:5], range(-5, 0))
            self.assertEqual({"partial" in row for row in rows}, {False, True})
            for key, row in shown.items():
                self.assertEqual("partial" in row, row["count"] != counts[key], key)
                self.assertLessEqual(abs(row["sum"] - sums[key]), totals["inexact"] if "partial" in row else 0, key)
            self.assertLessEqual(max(sums[key] for key in sums.keys() - shown), rows[-1]["sum"] + totals["inexact"])
            self.assertEqual([sum(row[name] for row in [*rows, other]) for name in ("count", "sum")],
                             [len(samples), sum(sums.values())])

    @case.tagged("slow")
    def test_every_form_has_other_and_says_what_is_inexact(self):
        samples = [(0, 1), *((key, 2) for key in range(1, 1500)), (0, 5000)]
        view = self.open_trace(wide_events(samples)) / BY_WIDE / "top=1"
        words = "up to 2 of any key's sum may be in [other]"
        lines = (view / "summary").read_text().splitlines()
        self.assertEqual([lines[1].split()[-7:-5], lines[2].split()[-7:-5]], [[">=1", "5000"], ["1500", "2999"]])
        self.assertEqual(lines[3:], [f"[inexact] {words}"])
        self.assertRegex((view / "histogram").read_text(), r"(?s) >=1  \|.*key: \[other\].*\n\[inexact\] up to 2 ")
        for name in "summary", "histogram":
            first, *_, other, totals = records(view / f"{name}.jsonl")
            self.assertEqual((first["partial"], other["other"], totals["inexact"]), (True, True, 2))
            for rows in csv_rows(view / f"{name}.csv"), tsv_rows(view / f"{name}.tsv"):
                self.assertEqual((rows[-2][0], rows[-1]), ("[other]", ["[inexact]", "2"] + [""] * (len(rows[0]) - 2)))
        self.assertEqual((view / "folded").read_text().splitlines()[1:], ["[other] 2999", f"# inexact: {words}"])
        self.assertIn(f">Inexact: {words}<", (view / "flamegraph.svg").read_text())
        self.assertEqual(tsv_rows(view / "every=1s/summary.tsv")[-1][:3], ["[inexact]", "2", "1.000000000"])

    def test_only_a_doubtful_answer_says_that_it_is_inexact(self):
        view = self.open_trace(wide_events([(0, 50), *((key, 1) for key in range(1, 1500)), *[(-1, 1)] * 3])) / BY_WIDE
        self.assertEqual([(row["keys"]["key"], row["sum"]) for row in records(view / "top=2/summary.jsonl")],
                         [(0, 50), (-1, 3), ("[other]", 1499)])
        view = self.open_trace(wide_events([*((key, 9) for key in range(1500)), (1500, 1)])) / BY_WIDE
        self.assertEqual(tsv_rows(view / "summary.tsv")[-1][:2], ["[inexact]", "9"])

    def test_the_answer_does_not_depend_on_how_the_work_is_shared_out(self):
        samples = skewed_samples(3, 1)
        answer = (self.open_trace(wide_events(samples)) / BY_WIDE / "top=60/summary.tsv").read_bytes()
        self.assertIn(b"[inexact]", answer)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        self.assertTrue((self.open_trace(wide_events(samples, 7)) / BY_WIDE / "top=60/summary.tsv").read_bytes() == answer)

    def test_a_frames_name_counts_once_against_the_limit_on_bytes(self):
        """Spelled out in each key, these would be over 64 MiB."""
        names = [f"{number:03}" * 1000 for number in range(500)]
        trace = self.open_trace(**profiles.samples(([*names[:60], name], 1) for name in names))
        self.assertTrue((trace / "top=1/folded").read_text() == f"job;{';'.join([*names[:60], names[0]])} 1\n")

    @case.tagged("slow")
    def test_stacks_keep_their_names_through_a_merge(self):
        """The names of the merged groups' frames are freed, and others get their ids."""
        entries = []
        for event in wide_events(skewed_samples(4, 1)):
            stack = [traces.address(event.values["key"] + 6), traces.address(0)]
            entries += [event, traces.kernel_stack(event, stack, delay=0)]
        trace = self.open_trace(entries, symbols=["main", *(f"f{key}" for key in range(-5, 5000))])
        rows = [line.split(";") for line in (trace / BY_WIDE / "by=stack/folded").read_text().splitlines()]
        self.assertEqual([row[0][:7] for row in rows[-2:]], ["[other]", "# inexa"])
        self.assertEqual([(row[-2], row[-1].split()[0]) for row in rows[:-2]], [("main", f"f{row[0]}") for row in rows[:-2]])

    def test_a_key_cannot_forge_the_row(self):
        trace = self.open_trace([traces.MARKER(SECOND, buf="[inexact]")])
        self.assertEqual(tsv_rows(trace / "by=buf/summary.tsv")[1], [r"\x5binexact]", "1"])
