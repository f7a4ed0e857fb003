# SPDX-License-Identifier: LGPL-2.1-or-later
"""path, path2, address and argv of span=syscall."""

import os
import random
import socket
import struct
import xml.etree.ElementTree as xml
from unittest import mock

import calls
import case
import kernel_events as k
import rig
import traces
from calls import AT_FDCWD, Address, Call, Text, inet, new, unix
from case import csv_rows, tsv_rows
from traces import SECOND as S, Gap

ENTER_READLINK = traces.Type("syscalls:sys_enter_readlink",
                             ["int __syscall_nr", "const char * path", "char * buf", "int bufsiz"])
ENTER_TRUNCATE = traces.Type("syscalls:sys_enter_truncate",
                             ["int __syscall_nr", "const char * path", "long length", "__data_loc char[] __path_val"])
SOME_CALLS = [
    *Call(S, "openat", AT_FDCWD, "/etc/passwd", 0, ret=3), *Call(S + 10, "read", 3, 0x1000, 9, ret=9),
    *Call(S + 20, "renameat", AT_FDCWD, "a", 5, "b c"), *Call(S + 30, "connect", 4, inet("127.0.0.1", 6379), ret=-111),
    *Call(S + 40, "execve", "/bin/ls", ["ls", "-l", "my secret"], 0)]
ALL_FIELDS = "span=syscall/fields=name,path,path2,address,argv/history.tsv"
THEIR_FIELDS = [["openat", "/etc/passwd", "", "", ""], ["read", "", "", "", ""], ["renameat", "a", "b c", "", ""],
                ["connect", "", "", "127.0.0.1:6379", ""], ["execve", "/bin/ls", "", "", "ls -l my secret"]]


def with_twin(call, kind, is_first=False, **values):
    """Its entry comes as an event of syscalls:* too."""
    raw = call.entry[-1]
    twin = kind(raw.time, **{"__syscall_nr": raw.values["id"]}, **values)
    call.entry.insert(0 if is_first else len(call.entry), twin)
    return call


class Calls(case.SavedCase):
    def trace_of(self, entries, **trace):
        return self.open_trace(entries, unused=calls.READINGS, **trace)

    def column(self, entries, name, view=""):
        """Of the calls that have it."""
        records = rig.records(self.trace_of(entries) / f"span=syscall/{view}/history.jsonl")
        return [record["fields"][name] for record in records if name in record.get("fields", ())]

    def texts(self, source, view=""):
        return [record["text"].rsplit(" <", 1)[0] for record in rig.records(source / f"span=syscall/{view}/history.jsonl")]


class Fields(Calls):
    def test_each_call_has_those_of_its_arguments(self):
        self.assertEqual(tsv_rows(self.trace_of(SOME_CALLS) / ALL_FIELDS)[1:], THEIR_FIELDS)

    def test_a_summary_groups_by_them_and_leaves_other_calls_out(self):
        trace = self.trace_of(SOME_CALLS)
        for name in "path", "PATH", "fields.path":
            self.assertEqual(case.counts((trace / f"span=syscall/by={name}/summary.tsv").read_bytes()),
                             {"/etc/passwd": 1, "a": 1, "/bin/ls": 1})
        self.assert_refused(trace, "span=syscall/value=path/summary", "needs a number")

    def test_filters_take_them_as_people_write_them(self):
        trace = self.trace_of(SOME_CALLS)
        for text, name in {"path==%2Fetc%2Fpasswd": "openat", "path~*ls && ret==0": "execve", 'path2=="b c"': "renameat",
                           "address==127.0.0.1:6379": "connect", "address~127.*": "connect", "address~*:6379": "connect",
                           "argv~*secret": "execve", "path2.raw!=0": "renameat"}.items():
            self.assertEqual(self.spans(trace, f"span=syscall/filter={text}", "name")[0], [(name,)], text)

    def test_the_text_has_them_in_their_arguments_places(self):
        trace = self.trace_of([*Call(S, "rename", "a", "b"),
                               *with_twin(Call(S + 10, "openat", AT_FDCWD, Text("c.d", pointer=0x5000), 1), k.ENTER_OPENAT,
                                          dfd=AT_FDCWD, filename=0x5000, flags=1)])
        expected = ['rename("a", "b", 0x0, 0x0, 0x0, 0x0) = 0', 'openat(dfd: -100, filename: "c.d", flags: 1, mode: 0) = 0']
        self.assertEqual(self.texts(trace), expected)
        self.assertEqual(self.texts(trace, "fields=path"), expected)
        self.assertRegex((trace / "span=syscall/by=text/summary").read_text(), r'rename\("a", "b"')

    def test_they_replace_an_argument_of_that_name_and_raw_is_its_address(self):
        for kind, name, values in (ENTER_READLINK, "readlink", {}), (ENTER_TRUNCATE, "truncate", {"__path_val": "a..."}):
            for is_first in False, True:
                call = with_twin(Call(S, name, Text("a.b", pointer=0x5000)), kind, is_first, path=0x5000, **values)
                trace = self.trace_of(call)
                self.assertEqual(tsv_rows(trace / "span=syscall/fields=path,path.raw,path.hex/history.tsv")[1:],
                                 [["a.b", str(0x5000), "0x5000"]])
                fields = rig.records(trace / "span=syscall/history.jsonl")[0]["fields"]
                self.assertEqual([key for key in fields if "path" in key], ["path", "path.raw"])

    def test_a_trace_with_no_text_answers_as_before(self):
        call = with_twin(Call(S, "readlink", 0x5000), ENTER_READLINK, path=0x5000)
        trace = self.open_trace([*call, *Call(S + 10, "openat", AT_FDCWD, 0x6000)])
        self.assertEqual(case.counts((trace / "span=syscall/by=path/summary.tsv").read_bytes()), {"0x5000": 1})
        for path in "by=argv/summary", "fields=argv/history", "filter=argv~x/history":
            self.assert_refused(trace, f"span=syscall/{path}", "does not have argv", "fields=argv")

    def test_a_null_pointer_gives_no_field(self):
        entries = [*Call(S, "sendto", 3, 0x1000, 1, 0, 0, 0), *Call(S + 10, "sendto", 3, 0x1000, 1, 0, inet("::1", 53)),
                   *Call(S + 20, "utimensat", 3, 0), *Call(S + 30, "newfstatat", 3, "")]
        self.assertEqual(self.column(entries, "address"), ["[::1]:53"])
        self.assertEqual(self.column(entries, "path"), [""])

    def test_what_was_not_read_is_unknown_and_what_was_cut_says_so(self):
        entries = [*Call(S, "open", Text(None), ret=-14), *Call(S + 10, "open", Text("cold", is_cold=True)),
                   *Call(S + 20, "open", 0x5000), *Call(S + 30, "execve", "x", ["a", "b", None, "d"]),
                   k.RAW_EXIT(S + 40, id=calls.NUMBERS["unlink"], ret=-1)]
        self.assertEqual(self.column(entries, "path"), ["?", "cold", "?", "x", "?"])
        self.assertEqual(self.column(entries, "argv"), ["a b..."])

    def test_long_ones_are_whole(self):
        path, words = "x" * 3990 + "/end", [f"{number:0100}" for number in range(60)]
        entries = [*Call(S, "open", path), *Call(S + 10, "execve", "x", words)]
        self.assertEqual(self.column(entries, "path", "filter=path~*end"), [path])
        self.assertEqual(self.column(entries, "argv", "filter=argv~*059"), [" ".join(words)])

    def test_a_string_of_argv_that_the_probe_may_have_cut_ends_the_list(self):
        """Only a machine with larger pages has room for such a record."""
        entries = [event for i, length in enumerate([4094, 4095])
                   for event in Call(S + 10 * i, "execve", "x", ["sh", "y" * length, "z"])]
        with mock.patch.multiple(traces, PAGE=16384, HEADER_PAGE=traces.HEADER_PAGE.replace("4080", "16368")):
            trace = self.trace_of(entries)
        self.assertEqual(tsv_rows(trace / "span=syscall/fields=argv/history.tsv")[1:], [[f"sh {'y' * 4094} z"], ["sh..."]])

    def test_a_late_reading_counts_whichever_exit_comes_first(self):
        call = Call(S, "openat", AT_FDCWD, Text("cold", is_cold=True))
        call.exit.insert(0, k.EXIT_OPENAT(S + 5, **{"__syscall_nr": calls.NUMBERS["openat"]}))
        self.assertEqual(self.column(call, "path"), ["cold"])

    def test_a_trace_needs_no_raw_events_for_them(self):
        number = {"__syscall_nr": calls.NUMBERS["openat"]}
        entries = [Call(S, "openat", AT_FDCWD, Text("a.b", pointer=0x5000)).entry[0],
                   k.ENTER_OPENAT(S, filename=0x5000, **number), k.EXIT_OPENAT(S + 5, **number)]
        self.assertEqual(self.column(entries, "path"), ["a.b"])

    def test_open_spans_have_them(self):
        entries = [*Call(S, "open", "fifo", ret=None), *Call(S + 1, "connect", 3, inet("10.0.0.1", 80), ret=None, task=2),
                   *Call(S + 2, "accept", 3, new(inet("10.0.0.2", 1)), ret=None, task=3), *Call(S + 9, "open", "x", task=4)]
        trace = self.trace_of(entries)
        self.assertEqual(self.spans(trace, "span=syscall/ended=no", "path", "address")[0],
                         [("fifo", None), (None, "10.0.0.1:80"), (None, "?")])
        self.assertEqual(self.spans(trace, "span=syscall/filter=path==fifo"), ([], 1))

    def test_the_file_fields_lists_those_that_the_trace_has(self):
        def listed(trace):
            return {line.split()[1] for line in (trace / "span=syscall/fields").read_text().splitlines() if line}

        names = {"path", "path.raw", "path2", "address", "argv"}
        self.assertEqual(listed(self.trace_of(SOME_CALLS)) & names, names)
        self.assertEqual(listed(self.open_trace(Call(S, "open", "a"))) & names, {"path", "path.raw", "path2"})


class Addresses(Calls):
    def test_each_family(self):
        def of(family, layout, *values):
            return Address(struct.pack(f"<H{layout}", family, *values))

        known = {"[::1]:53": inet("::1", 53, scope=7), "[fe80::1%2]:80": inet("fe80::1", 80, scope=2),
                 "[::ffff:1.2.3.4]:1": inet("::ffff:1.2.3.4", 1), "/run/x.sock": unix(b"/run/x.sock\0junk"),
                 "y" * 108: unix(b"y" * 108), "@name@2": unix(b"\0name\0" b"2"), "[unnamed]": unix(b""),
                 "[unspecified]": of(socket.AF_UNSPEC, "14x"), "netlink:7:0x11": of(socket.AF_NETLINK, "2xII", 7, 0x11),
                 "packet:2:0x800": of(socket.AF_PACKET, "HI12x", socket.htons(0x800), 2),
                 "vsock:-1:1024": of(socket.AF_VSOCK, "2xIi4x", 1024, -1), "family200:abcd": of(200, "H", 0xcdab),
                 "?": Address(inet("1.2.3.4", 5).data[:7])}
        entries = [event for i, address in enumerate(known.values()) for event in Call(S + 10 * i, "bind", 3, address)]
        self.assertEqual(self.column(entries, "address"), list(known))

    def test_one_that_the_call_writes(self):
        entries = [*Call(S, "accept", 3, new(inet("10.0.0.2", 4000)), ret=4),
                   *Call(S + 10, "accept", 3, new(inet("10.0.0.3", 1)), ret=-11),
                   *Call(S + 20, "accept", 3, new(unix(b"/run/long"), room=6), ret=5)]
        self.assertEqual(self.column(entries, "address"), ["10.0.0.2:4000", "?", "/run..."])


class OtherPeoplesText(Calls):
    HOSTILE = b'=1+1,"<script>&\x1b]0;x\x07\n\t\xff\xc2\x9b\xe2\x80\xae%s'

    def test_it_stays_text_in_every_format(self):
        entries = [*Call(S, "open", self.HOSTILE), *Call(S + 10, "bind", 3, unix(self.HOSTILE)),
                   *Call(S + 20, "execve", 0, [self.HOSTILE])]
        spans = self.trace_of(entries) / "span=syscall"
        for name in "path", "address", "argv":
            one = spans / f"filter={name}~*script*"
            for file, lines in ("history", 1), (f"by={name}/summary", 2), (f"by={name}/folded", 1), \
                               (f"fields={name}/history.tsv", 2), ("history.jsonl", 1):
                text = (one / file).read_bytes()
                self.assertEqual(len(text.splitlines()), lines, file)
                self.assertNotRegex(text, rb"[\x00-\x08\x0b-\x1f\x9b]|\xe2\x80\xae", file)
            self.assertEqual(rig.records(one / "history.jsonl")[0]["fields"][name], self.HOSTILE.decode(errors="replace"))
            self.assertRegex(csv_rows(one / f"fields={name}/history.csv")[1][0], r"^'=1\+1,\"<script>&\\x1b")
            picture = xml.fromstring((one / f"by={name}/flamegraph.svg").read_bytes())
            self.assertIn("<script>", "".join(picture.itertext()))
            self.assertNotIn(b"<script>&", (one / f"by={name}/flamegraph.html").read_bytes())

    def test_so_does_the_name_that_a_trace_gives_a_call(self):
        enter, leave = (traces.Type(f"syscalls:sys_{end}_a\x1bc", ["int __syscall_nr", "long ret"])
                        for end in ("enter", "exit"))
        trace = self.trace_of([enter(S, **{"__syscall_nr": 999}), leave(S + 5, **{"__syscall_nr": 999})])
        for file in "history", "strace":
            text = (trace / "span=syscall" / file).read_bytes()
            self.assertIn(b"c(", text)
            self.assertNotIn(b"\x1b", text)


class Gaps(Calls):
    def story(self, dice):
        """Each task passes one buffer, with another path each time. A call returns its path's number."""
        entries, paths = [], {}
        for number in range(1, 150):
            task = dice.randint(1, 3)
            paths[number] = f"file{number}"
            text = Text(paths[number], is_cold=dice.random() < 0.3, pointer=0x5000)
            call = Call(S + 10 * number, "open", text, ret=number, task=task)
            entries += [event._replace(time=S + 10 * number + i, cpu=dice.randint(0, 1)) for i, event in enumerate(call)]
        return entries, paths

    def lose_some(self, dice, entries):
        kept, left = [], {0: 0, 1: 0}
        for event in entries:
            if not left[event.cpu] and dice.random() < 0.04:
                left[event.cpu] = dice.randint(1, 6)
                kept.append(Gap(event.cpu, None))
            if left[event.cpu]:
                left[event.cpu] -= 1
            else:
                kept.append(event)
        return kept

    def test_no_call_gets_anothers_text(self):
        first, given = int(os.environ.get("TFV_SEED", 1)), 0
        for seed in range(first, first + int(os.environ.get("TFV_STORIES", 12))):
            dice = random.Random(seed)
            entries, paths = self.story(dice)
            for record in rig.records(self.trace_of(self.lose_some(dice, entries)) / "span=syscall/history.jsonl"):
                if "lost" not in record and record["fields"]["path"] != "?":
                    self.assertEqual(record["fields"]["path"], paths[record["fields"]["ret"]], seed)
                    given += 1
        self.assertGreater(given, 500)

    def test_a_reading_from_before_a_gap_is_not_the_next_calls(self):
        lost, second = (Call(S + time, "open", Text(text, pointer=0x5000)) for time, text in [(0, "lost"), (20, None)])
        self.assertEqual(self.column([lost.entry[0], Gap(0, 4), second.entry[-1], second.exit[-1]], "path"), ["?"])

    def test_a_call_that_a_gap_broke_is_counted_under_its_own_path(self):
        trace = self.trace_of([*Call(S, "open", "broken").entry, Gap(0, 2), *Call(S + 20, "open", "whole")])
        self.assertEqual(self.spans(trace, "span=syscall/filter=path==broken"), ([], 1))
        self.assertEqual(self.spans(trace, "span=syscall/filter=path==whole", "path"), ([("whole",)], 0))


class Readings(Calls):
    def test_no_file_shows_them_or_their_stacks(self):
        call = Call(S, "open", "hidden")
        call.entry.insert(1, traces.kernel_stack(call.entry[0], [traces.address(0)], delay=0))
        trace = self.trace_of(call, symbols=["in_probe"])
        self.assertEqual([record["event"] for record in rig.records(trace / "history.jsonl")], ["sys_enter", "sys_exit"])
        for file in "fields", "summary", "trace.systrace", "trace.pftrace", "trace.perf", "trace.dat":
            self.assertNotRegex((trace / file).read_bytes(), b"hidden|pointee", file)

    def test_no_view_can_name_them_and_no_glob_pairs_them(self):
        trace = self.trace_of(Call(S, "execve", 0x1000, ["login", "hidden"]))
        for view in "span=argv,sys_exit", "span=sys_enter,pointee:argv", "event=pointee", "when=argv", "span=a*,sys_exit":
            self.assert_refused(trace, f"{view}/history", "no event matches")
        failed = Call(S + 10, "open", "hidden", ret=-2)
        trace = self.trace_of([failed.entry[0], failed.exit[-1], *Call(S + 20, "open", "hidden")])
        for view in "span=*,sys_exit", "span=sys_enter,*":
            text = (trace / view / "history").read_bytes()
            self.assertIn(b"sys_enter", text)
            self.assertNotIn(b"hidden", text, view)

    def test_an_export_has_only_the_fields_that_it_names(self):
        trace = self.trace_of(SOME_CALLS)
        self.assertEqual(tsv_rows(self.open(trace / "fields=path,address,argv/trace.dat") / ALL_FIELDS)[1:], THEIR_FIELDS)
        for view in "", "event=raw_syscalls", "filter=id!=0", "pid=1":
            export = trace / view / "fields=path,task.cmdline/trace.dat"
            self.assertNotIn(b"my secret", export.read_bytes())
            self.assertEqual(self.spans(self.open(export), "span=syscall/filter=ret==3", "path")[0], [("/etc/passwd",)])
            self.assert_refused(self.open(export), "span=syscall/by=address/summary", "does not have address")
        self.assertNotIn(b"passwd", (trace / "pid=2/fields=path/trace.dat").read_bytes())
        self.assert_refused(self.open(trace / "trace.dat"), "fields=path/trace.dat", "does not have path")
        self.assert_refused(trace, "fields=path/trace.pftrace", "cannot take fields=")

    def test_an_export_has_a_field_that_no_call_had(self):
        export = self.open(self.trace_of(Call(S, "getpid")) / "fields=address/trace.dat")
        self.assertEqual(case.counts((export / "span=syscall/by=address/summary.tsv").read_bytes()), {})
