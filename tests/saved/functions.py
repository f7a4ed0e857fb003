# SPDX-License-Identifier: LGPL-2.1-or-later
"""The names of frames, the fields of the innermost, and samples with their shares."""

from xml.etree import ElementTree

import case
import rig
import traces
from case import csv_rows
from rig import records
from traces import SECOND, Frame, address

BEGIN, END = (traces.Type(f"test:{name}", []) for name in ("begin", "end"))
TIMER = traces.Type("test:timer", ["int function", "int stack"])
SYMBOLS = ["entry", "vfs_read", "trace_event_raw_event_begin", "__traceiter_begin.isra.0", "kprobe_dispatcher"]
ENTRY, READ, RAW_EVENT, ITERATOR, KPROBE = (address(i) for i in range(len(SYMBOLS)))
LIBC = "/lib/libc.so.6"
COPY, WORK = Frame("memcpy", LIBC), Frame("work", line="job.c:7", offset=0x2340)


class ProfileCase(case.SavedCase):
    def setUp(self):
        super().setUp()
        self.programs, self.time = traces.Programs(), SECOND

    def next_time(self):
        self.time += 1000
        return self.time

    def sample(self, *user, **rest):
        return self.programs.sample(self.next_time(), user=user, **rest)

    def event(self, *user, kernel=(), kind=BEGIN, **values):
        event = kind(self.next_time(), **values)
        return [event, *([traces.kernel_stack(event, kernel)] if kernel else []),
                *([self.programs.user_stack(event, user)] if user else [])]

    def write(self, *groups):
        return self.write_trace([entry for group in groups for entry in group], tasks={1: "job", 2: "other"},
                                symbols=SYMBOLS, notes=self.programs.notes())

    def profile(self, *groups):
        return self.open(self.write(*groups))

    def counts(self, view):
        return {",".join(map(str, row["keys"].values())): row["count"] for row in records(view / "summary.jsonl")}


class Names(ProfileCase):
    def test_a_frame_is_its_function_or_its_place(self):
        trace = self.profile(self.sample("leaf", Frame(None, LIBC, offset=0x1234), 0xdead, "main", kernel=[READ],
                                         truncated=True))
        names = ["vfs_read", "leaf", "libc.so.6+0x1234", "[unknown]", "main", "[truncated]"]
        self.assertEqual([event["stack"] for event in records(trace / "history.jsonl")], [names])
        self.assertEqual((trace / "folded").read_text(), f"job;{';'.join(reversed(names))} 1\n")
        lines = (trace / "stack=kernel,user/history").read_text().splitlines()
        self.assertEqual([line[3:].strip() for line in lines if line.startswith(" =>")], names)

    def test_a_call_at_the_end_of_its_function_or_mapping_is_named_by_it(self):
        last = Frame("dies", offset=self.programs.MAPPING_OFFSET + self.programs.MAPPING_SIZE - 1)
        trace = self.profile(self.sample(Frame("next", offset=0x2001), Frame("calls", offset=0x2000), last))
        self.assertEqual((trace / "by=stack/folded").read_text(), "dies;calls;next 1\n")

    def test_the_same_address_in_two_programs_is_two_frames(self):
        one, two = self.sample(Frame("f", "/bin/one", offset=0x2000)), self.sample(Frame("g", "/bin/two", offset=0x2000))
        two[1].values.update(caller=one[1].values["caller"], mappings=one[1].values["mappings"][:24] + b"\2\0\0\0")
        trace = self.profile(one, two)
        self.assertEqual(self.counts(trace / "by=function"), {"f": 1, "g": 1})
        self.assertCountEqual((trace / "by=stack/folded").read_text().splitlines(), ["f 1", "g 1"])

    def test_stacks_group_by_name_and_raw_ones_by_address(self):
        frames = [Frame("f", offset=0x2000), Frame("f", offset=0x2008)]
        trace = self.profile(*(self.sample(frame, kernel=[READ]) for frame in frames))
        self.assertEqual((trace / "by=stack/folded").read_text(), "f;vfs_read 2\n")
        self.assertCountEqual((trace / "by=stack.raw/folded").read_text().splitlines(),
                              [f"<{self.programs.address(frame):016x}>;{READ:#x} 1" for frame in frames])

    def test_a_name_cannot_break_any_form(self):
        name = 'a;b\nc,"d"\t\x1b[0m\udcff'
        trace = self.profile(self.sample(Frame(name, "/bin/x\ny", "z\n.c:1"), "main"))
        for path, count in [("history", 1), ("stack=user/history", 4), ("by=function,object,line/summary", 2),
                            ("by=stack/summary", 3), ("folded", 1), ("by=function/folded", 1),
                            ("fields=function,object,line,stack/history.tsv", 2)]:
            with self.subTest(path):
                text = (trace / path).read_bytes()
                self.assertEqual(text.count(b"\n"), count)
                self.assertNotIn(b"\x1b", text)
        self.assertEqual((trace / "folded").read_text().count(";"), 2)
        for stack in (records(trace / "history.jsonl")[0]["stack"],
                      records(trace / "by=stack/summary.jsonl")[0]["keys"]["stack"]):
            self.assertEqual([stack[0][:-1], stack[1]], [name[:-1], "main"])
        for path in "fields=stack/history.csv", "by=stack/summary.csv":
            self.assertEqual([len(row[0].split("\n")) for row in csv_rows(trace / path)], [1, 2])

    def test_a_name_cannot_pass_for_a_mark_or_a_formula(self):
        names = ["[lost]", "[user only]", "[other]", "=1+1"]
        trace = self.profile(*(self.sample(name) for name in names))
        self.assertFalse({row[0] for row in csv_rows(trace / "by=function/summary.csv")} & set(names))
        self.assertEqual(self.counts(trace / "by=function"), dict.fromkeys(names, 1))

    def test_a_name_stays_text_in_a_picture(self):
        name = "</script></title><script>a&b]]>"
        trace = self.profile(self.sample(name))
        picture = ElementTree.fromstring((trace / "flamegraph.svg").read_bytes())
        self.assertTrue(any(text.startswith(name) for text in picture.itertext()))
        self.assertEqual(picture.findall(".//{*}script"), [])


class Fields(ProfileCase):
    def test_they_are_of_the_innermost_frame_in_view(self):
        trace = self.profile(self.sample(WORK, "main"), self.sample(COPY, WORK), self.sample(WORK, kernel=[READ, ENTRY]),
                             self.sample(kernel=[ENTRY]), self.sample(0xdead), self.event())
        unknown = ["[unknown]"] * 3
        work, copy = ["work", "job", "job.c:7"], ["memcpy", "libc.so.6", "[unknown]"]
        for names in "function,object,line", "stack.function,stack.object,stack.line", "FUNCTION,Stack.Object,Line":
            self.assertEqual(csv_rows(trace / f"fields={names}/history.csv")[1:],
                             [work, copy, ["vfs_read", "[kernel]", "[unknown]"], ["entry", "[kernel]", "[unknown]"],
                              unknown, unknown])
        self.assertEqual(self.counts(trace / "stack=user/by=function"), {"work": 2, "memcpy": 1, "[unknown]": 3})
        self.assertEqual(self.counts(trace / "by=object"), {"[kernel]": 2, "job": 1, "libc.so.6": 1, "[unknown]": 2})

    def test_filters(self):
        trace = self.profile(self.sample(WORK), self.sample(COPY, WORK), self.sample(WORK, kernel=[READ]), self.event())
        for path, expected in [("filter=function==work", ["work"]), ("stack=user/filter=function==work", ["work"] * 2),
                               ("filter=object~libc*", ["memcpy"]), ("filter=stack.line==job.c:7", ["work"]),
                               ("filter=stack.object==[kernel] || stack.function~mem*", ["memcpy", "vfs_read"]),
                               ("filter=function==[unknown]", ["[unknown]"]),
                               ("filter=function~*", ["work", "memcpy", "vfs_read"]),
                               ("filter=function!=work", ["memcpy", "vfs_read", "[unknown]"])]:
            with self.subTest(path):
                self.assertEqual([row[0] for row in csv_rows(trace / path / "fields=function/history.csv")[1:]], expected)

    @case.tagged("slow")
    def test_a_filter_finds_stacks_across_blocks_in_every_direction(self):
        # Records of many sizes put the ends of blocks between events and their stacks.
        path = self.write(*(self.event("odd" if i % 2 else "even", *["main"] * (i % 97), kernel=[RAW_EVENT])
                            for i in range(6000)))
        view = self.open(path) / "filter=function==odd"
        for file, count in [("history", 3000), ("backward", 3000), ("last=2999/history", 2999)]:
            self.assertEqual((view / file).read_text().count("\n"), count, file)
        self.assertEqual(self.counts(view / "by=function"), {"odd": 3000})

    def test_an_events_own_field_comes_first(self):
        trace = self.profile(self.event("f", kind=TIMER, function=7), self.event("g"))
        self.assertEqual(self.counts(trace / "by=function"), {"7": 1})
        self.assertEqual(self.counts(trace / "by=stack.function"), {"f": 1, "g": 1})
        self.assertEqual(self.counts(trace / "event=begin/by=function"), {"g": 1})
        self.assertEqual(self.counts(trace / "filter=function==7"), {"timer": 1})
        self.assertEqual(self.counts(trace / "filter=stack.function==g"), {"begin": 1})
        self.assertEqual(self.counts(trace / "event=begin/filter=function==g"), {"begin": 1})

    def test_a_field_named_stack_can_still_be_compared_as_a_function(self):
        probe = traces.Type("test:probe", ["unsigned long stack"])
        trace = self.profile(self.event("f", kind=probe, stack=READ), self.event("vfs_read", kind=probe, stack=ENTRY))
        self.assertEqual(self.counts(trace / "filter=stack.function==vfs_read/by=function"), {"f": 1})

    def test_a_span_has_those_of_its_beginning(self):
        trace = self.profile(self.event(WORK, kernel=[RAW_EVENT, READ]), self.event(kind=END),
                             self.event(COPY), self.event("other", kind=END))
        self.assertEqual(self.counts(trace / "span=begin,end/by=function"), {"vfs_read": 1, "memcpy": 1})
        self.assertEqual(self.counts(trace / "span=begin,end/stack=user/filter=object==job/by=line"), {"job.c:7": 1})

    def test_the_tracing_is_left_out_of_keys_but_not_of_events_or_samples(self):
        kernel = [RAW_EVENT, ITERATOR, READ, KPROBE, ENTRY]
        trace = self.profile(self.event(kernel=kernel), self.sample(kernel=kernel))
        whole = [SYMBOLS[i] for i in (2, 3, 1, 4, 0)]
        self.assertEqual(self.counts(trace / "by=event,function"), {"begin,vfs_read": 1, f"cpu-clock,{whole[0]}": 1})
        self.assertCountEqual((trace / "by=event,stack/folded").read_text().splitlines(),
                              ["begin;entry;kprobe_dispatcher;vfs_read 1", f"cpu-clock;{';'.join(reversed(whole))} 1"])
        self.assertEqual(records(trace / "history.jsonl")[0]["stack"], whole)
        self.assertEqual(csv_rows(trace / "fields=stack/history.csv")[1][0].split("\n"), whole)

    def test_mistakes_are_explained(self):
        trace = self.profile(self.sample(WORK))
        for path, message in [("by=functoin/summary", "did you mean function"), ("by=dso/summary", "write object"),
                              ("by=stack.fn/summary", ".function, .object, .line and .raw"),
                              ("value=function/summary", "needs a number"), ("by=line.hex/summary", "not a number")]:
            with self.subTest(path):
                self.assert_refused(trace, path, message)
        self.assertRegex((trace / "fields").read_text(), r"\*  stack.function .*\n.*stack.object .*\n.*stack.line ")


class Samples(ProfileCase):
    def test_its_stacks_are_no_events(self):
        trace = self.profile(self.sample(WORK, kernel=[READ]), self.sample(COPY, task=2, period=5), self.sample(WORK))
        self.assertEqual(self.counts(trace), {"cpu-clock": 3})
        self.assertEqual(self.counts(trace / "event=*"), {"cpu-clock": 3})
        self.assertNotIn("_stack", (trace / "fields").read_text())
        for path, expected in [("last=2/history", [["memcpy"], ["work"]]), ("pid=2/history", [["memcpy"]]),
                               ("backward", [["work"], ["memcpy"], ["vfs_read", "work"]]),
                               ("filter=period>5/top=1/value=ip/history", [["vfs_read", "work"]])]:
            with self.subTest(path):
                self.assertEqual([event["stack"] for event in records(trace / f"{path}.jsonl")], expected)

    def test_its_line_and_its_row_say_where_it_was(self):
        trace = self.profile(*(self.sample(COPY, kernel=[READ]) for _ in range(4)), self.sample(WORK, kernel=[READ]))
        for view, places in [("", ["[kernel] function=vfs_read"] * 5),
                             ("stack=user/", ["libc.so.6 function=memcpy"] * 4 + ["job function=work"])]:
            lines = (trace / f"{view}history").read_text().splitlines()
            self.assertEqual([line.partition("cpu-clock: ")[2] for line in lines if "cpu-clock" in line],
                             [f"ip={READ:#x} period=1000000 object={place}" for place in places])
        self.assertEqual([row[-3:] for row in csv_rows(trace / "last=1/history.csv")],
                         [["period", "object", "function"], ["1000000", "[kernel]", "vfs_read"]])

    def test_shares_go_by_period(self):
        trace = self.profile(*(self.sample("often", period=100) for _ in range(3)), self.sample("long", period=600))
        self.assertEqual((trace / "by=function/summary").read_text(),
                         " share  count  function\n66.67%      1  long\n33.33%      3  often\n")
        self.assertEqual(csv_rows(trace / "by=function/top=1/summary.csv"),
                         [["function", "count", "share"], ["long", "1", "0.666667"]])
        self.assertEqual(records(trace / "filter=period==100/summary.jsonl"),
                         [{"keys": {"event": "cpu-clock"}, "count": 3, "share": 1}])
        self.assertEqual(csv_rows(trace / "by=function/value=period/summary.csv")[1],
                         ["long", "1", *["600"] * 6, "0.666667"])
        self.assertEqual((trace / "by=function/folded").read_text(), "often 3\nlong 1\n")

    def test_in_text_no_name_moves_the_figures(self):
        name = "std::vector<" + "T, " * 100 + ">::at"
        trace = self.profile(self.sample(name, "main", period=30), self.sample("f", "main", task=2, period=10))
        self.assertEqual((trace / "by=pid,stack/summary").read_text().splitlines(),
                         [" share  count  pid  stack", f"75.00%      1    1  {name}", " " * 22 + "main",
                          "25.00%      1    2  f", " " * 22 + "main"])
        self.assertEqual((trace / "by=function/value=period/filter=period==10/summary").read_text().splitlines(),
                         ["  share  count  sum  min  p50  p90  p99  max  function",
                          "100.00%      1   10   10   10   10   10   10  f"])

    def test_each_interval_has_its_own_total(self):
        first = [self.sample("a"), self.sample("b")]
        self.time += SECOND
        trace = self.profile(*first, self.sample("a"))
        self.assertEqual([row["share"] for row in records(trace / "by=function/every=1s/summary.jsonl")], [0.5, 0.5, 1])

    def test_counters_are_never_added_together(self):
        cycles, misses = traces.sample_type("cycles"), traces.sample_type("cache-misses")
        trace = self.profile(self.sample("a", kind=cycles, period=300), self.sample("b", kind=cycles, period=100),
                             self.sample("a", kind=misses, period=7))
        self.assertEqual(csv_rows(trace / "by=function/summary.csv"),
                         [["event", "function", "count", "share"], ["cycles", "a", "1", "0.750000"],
                          ["cycles", "b", "1", "0.250000"], ["cache-misses", "a", "1", "1.000000"]])
        self.assertEqual([row["share"] for row in records(trace / "by=function,event/top=1/summary.jsonl")], [0.75])
        self.assertEqual(csv_rows(trace / "event=cycles/by=function/summary.csv")[0], ["function", "count", "share"])
        self.assertIn("cache-misses;job;a 1\n", (trace / "folded").read_text())

    def test_only_samples_have_shares(self):
        trace = self.profile(self.sample("a"), self.event("a"))
        self.assertEqual(csv_rows(trace / "by=function/summary.csv"), [["function", "count"], ["a", "2"]])
        self.assertEqual(csv_rows(trace / "event=cpu-clock/by=function/summary.csv")[1], ["a", "1", "1.000000"])

    def test_the_library(self):
        path = self.write(self.sample(WORK, Frame(None, LIBC, offset=0x1234), kernel=[READ], period=3),
                          self.sample(0xdead, period=1))
        self.assertEqual(case.run(rig.BUILD / "tests/tools/print-profile", path, "history", "by=function/summary").decode(),
                         f"cpu-clock\n\tvfs_read [kernel] {READ:x} -\n\twork job 2340 job.c:7\n"
                         "\tlibc.so.6+0x1234 libc.so.6 1234 -\ncpu-clock\n\t[unknown] [unknown] dead -\n1 0.75\n1 0.25\n")
