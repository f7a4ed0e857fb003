# SPDX-License-Identifier: LGPL-2.1-or-later
"""profile.pb.gz, as pprof reads it."""

import errno
import gzip
import os
import re
import shutil
from collections import Counter
from typing import NamedTuple

import case
import profiles
import traces
from profiles import HOSTILE, JOB, MS, TICK
from protobuf import decode, packed, within
from traces import SECOND


class Sample(NamedTuple):
    values: list[int]
    frames: list[str]
    labels: dict[str, str]


class File(case.SavedCase):
    def test_it_has_each_stack_and_each_name_once(self):
        profile = decode(gzip.decompress((self.open_trace(**profiles.job()) / "profile.pb.gz").read_bytes()))
        strings = [text.decode() for text in profile[6]]
        functions = {function[1][0]: strings[function[2][0]] for function in within([profile], 5)}
        names = {location[1][0]: functions[decode(location[4][0])[1][0]] for location in within([profile], 4)}
        self.assertEqual({";".join(names[number] for number in packed(sample[1][0])[::-1]): packed(sample[2][0])
                          for sample in within([profile], 2)}, {stack: [count, count * MS] for stack, count in JOB.items()})
        self.assertEqual([(strings[kind[1][0]], strings[kind[2][0]]) for kind in within([profile], 1)],
                         [("samples", "count"), ("cpu", "nanoseconds")])
        self.assertEqual([strings[0], *map(strings.count, ["main", "vfs_read", "job"])], ["", 1, 1, 1])

    def test_a_sum_that_pprof_cannot_hold_is_refused(self):
        trace = self.open_trace([TICK(SECOND, n=2**63 - 1), TICK(SECOND + 1, n=1)])
        self.assertTrue((trace / "filter=n>1/value=n/profile.pb.gz").read_bytes())
        self.assert_refused(trace, "value=n/profile.pb.gz", "too large for pprof", code=errno.EOVERFLOW)


# Go takes far longer to install than these take to run.
@case.tagged("huge", "plain")
class Pprof(case.SavedCase):
    def setUp(self):
        super().setUp()
        if not shutil.which("go"):
            self.skipTest("needs go, for its pprof")

    def pprof(self, view, *options: str) -> str:
        return case.run("go", "tool", "pprof", *options, os.fspath(view / "profile.pb.gz"),
                        env={"HOME": str(self.scratch), **os.environ, "PPROF_TMPDIR": str(self.scratch)}).decode()

    def read(self, view) -> tuple[str, list[Sample]]:
        """What it says of the whole, and its samples, with their frames outermost first."""
        raw = self.pprof(view, "-raw")
        head, body, locations, mappings = re.split(r"^(?:Samples:|Locations|Mappings)\n", raw, flags=re.M)
        self.objects = dict(re.findall(r"^(\d+): \S+ (\S*) ", mappings, re.M))
        self.locations = {number: (name, self.objects[mapping]) for number, mapping, name in
                          re.findall(r"^ *(\d+): 0x0 M=(\d+) (.*) :0\S* s=0\S*$", locations, re.M)}
        types, _, body = body.partition("\n")
        return head + types, [
            Sample(list(map(int, values.split())), [self.locations[number][0] for number in reversed(numbers.split())],
                   dict(re.findall(r"(\w+):\[(\S*)\]", labels)))
            for values, numbers, labels in re.findall(r"^([ \d-]+):([ \d]+)\n((?: +\w+:\[.*\n)?)", body, re.M)]

    def test_samples_have_their_stacks_counts_and_time(self):
        trace = self.open_trace(**profiles.job(lost=3))
        head, samples = self.read(trace)
        self.assertCountEqual(samples, [([count, count * MS], stack.split(";"), {"comm": "job"})
                                        for stack, count in JOB.items()])
        self.assertRegex(head, r"Comment: 3 \w+ lost\nPeriodType: cpu nanoseconds\nPeriod: 1000000\nDuration: 99ms\n"
                               r"samples/count cpu/nanoseconds$")
        self.assertCountEqual([name for name, file in self.locations.values() if file == "[kernel]"],
                              ["do_syscall_64", "vfs_read"])
        self.assertRegex(self.pprof(trace, "-top"), r"25ms 25.00% 25.00% +40ms 40.00%  walk\n.*  Lexer::next\(char\*\)\n")

    def test_another_counter_is_not_time(self):
        head, samples = self.read(self.open_trace(**profiles.job(kind=traces.sample_type("cycles"), period=7)))
        self.assertRegex(head, r"(?s)PeriodType: cycles count\nPeriod: 7\n.*samples/count cycles/count$")
        self.assertEqual(sum(sample.values[1] for sample in samples), 700)

    def test_states_are_labels(self):
        view = self.open_trace(**profiles.states()) / "span=state/pid=1/stack=kernel,user"
        for keys in ".", "by=stack":
            head, samples = self.read(view / keys)
            self.assertTrue(head.endswith("spans/count wall/nanoseconds"), head)
            times = Counter()
            for sample in samples:
                times[sample.labels["state"]] += sample.values[1] / MS
            self.assertEqual(times, {"running": 40, "runnable": 10, "blocked": 20, "sleeping": 30})
        self.assertRegex(self.pprof(view, "-top", "-tagfocus=state=sleeping"), r"30ms 30.00% 30.00% .* do_nanosleep\n")

    def test_keys_stand_in_for_a_stack_and_sums_keep_their_signs(self):
        signed = traces.Type("test:signed", ["long n"])
        trace = self.open_trace([signed(SECOND, n=-4), signed(SECOND + 1, task=2, n=2**62)], tasks={1: "a", 2: "b"})
        head, samples = self.read(trace / "by=comm,event/value=n")
        self.assertTrue(head.endswith("events/count n/count"), head)
        self.assertCountEqual(samples, [([1, n], [comm, "signed"], {"comm": comm, "event": "signed"})
                                        for comm, n in [("a", -4), ("b", 2**62)]])
        self.assertEqual(self.read(trace / "pid=9")[1], [])

    def test_names_stay_text(self):
        _, samples = self.read(self.open_trace(**profiles.samples(([name], 1) for name in HOSTILE)))
        self.assertCountEqual([sample.frames for sample in samples], [[name] for name in HOSTILE.values()])
