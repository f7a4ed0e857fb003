# SPDX-License-Identifier: LGPL-2.1-or-later
"""Fields by name, tables, and the views that a file refuses."""


import case
import traces
from case import csv_rows, tsv_rows
from rig import records
from traces import SECOND, Gap, address

ALLOC = traces.Type(
    "kmem:alloc", ["unsigned long call_site", "size_t bytes", "unsigned int flags", "long nr", "int pid"],
    '"call_site=%pS bytes=%zu flags=%s nr=%ld pid=%d", (void *)REC->call_site, REC->bytes, '
    '__print_flags(REC->flags, "|", { 1, "DMA" }, { 4, "ZERO" }), REC->nr, REC->pid')
NAMED = traces.Type("test:named", ["int n", "__data_loc char[] name"])
NAMES = ["=1+1", "+x", "-x", "@x", "\tx", 'a,"b"', "a\nb", "[lost]", "é", ""]


class Fields(case.SavedCase):
    def setUp(self):
        super().setUp()
        self.trace = self.open_trace(
            [ALLOC(SECOND, 1, 7, call_site=address(0) + 16, bytes=300, flags=5, nr=2, pid=9), Gap(0, 3),
             *(NAMED(SECOND + 1 + i, n=-i, name=name) for i, name in enumerate(NAMES))],
            tasks={7: "cat", 1: "init"}, symbols=["grow"])

    def test_each_name_and_suffix(self):
        for name, cell in [("time", "1.000000000"), ("cpu", "1"), ("pid", "7"), ("tgid", ""), ("comm", "cat"),
                           ("system", "kmem"), ("event", "alloc"), ("stack", ""), ("fields.pid", "9"),
                           ("text", "call_site=grow+0x10/0x1000 bytes=300 flags=DMA|ZERO nr=2 pid=9"),
                           ("call_site", "grow+0x10/0x1000"), ("call_site.sym", "grow"), ("flags", "DMA|ZERO"),
                           ("flags.raw", "5"), ("bytes.hex", "0x12c"), ("bytes.log2", "512"),
                           ("bytes.buckets=128", "256"), ("nr.syscall", "open"), ("nr.errno", "2")]:
            self.assertEqual(csv_rows(self.trace / f"event=alloc/cpu1/fields={name}/history.csv"), [[name], [cell]])

    def test_a_success_is_not_named_as_an_error(self):
        done = traces.Type("io:done", ["long ret", "int error"])
        trace = self.open_trace([done(SECOND, ret=value, error=value) for value in (-5, 0, 5)])
        self.assertEqual(csv_rows(trace / "fields=ret.errno,error.errno/history.csv")[1:],
                         [["EIO", "EIO"], ["0", "0"], ["5", "EIO"]])

    def test_default_columns(self):
        usual = ["time", "cpu", "pid", "comm", "event"]
        self.assertEqual(tsv_rows(self.trace / "history.tsv")[0], [*usual, "text"])
        for view in "event=alloc", "event=*/event=alloc", "event=alloc/event=*":
            self.assertEqual(tsv_rows(self.trace / view / "history.tsv")[0],
                             [*usual, "call_site", "bytes", "flags", "nr", "fields.pid"])

    def test_text_stays_text_and_a_gap_is_a_row(self):
        rows = csv_rows(self.trace / "fields=name,n,bytes/history.csv")
        self.assertEqual(rows[:3], [["name", "n", "bytes"], ["", "", "300"], ["[lost]", "3", ""]])
        self.assertEqual([row[0] for row in rows[3:]],
                         [*("'" + name for name in NAMES[:5]), *NAMES[5:7], "'[lost]", *NAMES[8:]])
        self.assertEqual(rows[4][1], "-1")
        rows = tsv_rows(self.trace / "fields=name,n/history.tsv")
        self.assertEqual({len(row) for row in rows}, {2})
        self.assertEqual([row for row in rows if row[0] == "[lost]"], [["[lost]", "3"]])
        self.assertIn(["a\\nb", "-6"], rows)
        for form, read in ("csv", csv_rows), ("tsv", tsv_rows):
            header, *forward = read(self.trace / f"history.{form}")
            self.assertEqual(read(self.trace / f"backward.{form}"), [header, *reversed(forward)])
            self.assertEqual(read(self.trace / f"events.{form}"), [header, *forward])

    def test_json_has_symbols_only_where_they_apply(self):
        first, _, second, *_ = records(self.trace / "history.jsonl")
        self.assertEqual(first["symbols"], {"call_site": "grow+0x10/0x1000"})
        self.assertFalse({"symbols", "stack", "tgid"} & second.keys())

    def test_top_is_largest_first_and_tells_of_losses(self):
        *events, loss = records(self.trace / "value=n/top=2/history.jsonl")
        self.assertEqual(([event["fields"]["n"] for event in events], loss["lost"]), ([0, -1], 3))

    def test_fields_lists_those_in_view(self):
        lines = [line.split(None, 2) for line in (self.trace / "fields").read_text().splitlines()]
        for line in ["kmem:alloc", "bytes", "size_t"], ["kmem:alloc", "fields.pid", "int"], ["test:named", "name", "char[]"]:
            self.assertIn(line, lines)
        self.assertNotIn("kmem", (self.trace / "event=named/fields").read_text())
        self.assertRegex((self.trace / "span=block/fields").read_text(), r"span:block +duration +u64\n")
        self.assertEqual((self.trace / "span=alloc,named/fields").read_text().count("span:pair  duration"), 1)

    def test_each_refusal_says_what_to_write(self):
        for path, *words in [
            ("by=btyes/summary", "btyes", "bytes"), ("fields=com/history.csv", "mean comm,"),
            ("value=name/summary", "number"),
            ("by=bytes.lg2/summary", ".log2"), ("event=named/by=bytes/summary", "no event in view"),
            ("span=runq/history", "runqueue"), ("span=irq/by=nam/summary", "name"), ("by=comm/history", "summary"),
            ("fields=comm/history", "history.csv"), ("histogram", "value="), ("value=n/history", "top="),
            ("top=3/history", "value="), ("value=n/top=3/events", "history"), ("every=1s/folded", "summary"),
            ("span=irq/trace.dat", "history.jsonl"), ("span=irq/cpu0/raw", "span="), ("span=irq/perf.data", "span="),
            ("span=irq/span=work/history", "one span="),
            ("event=runqueue/history", "span=KIND"), ("span=syscall/event=alloc/history", "filter="),
            ("filter=n>1 parsec/history", "1.5ms"), ("top=0/summary", "above 0"), ("every=1/summary", "1s"),
        ]:
            self.assert_refused(self.trace, path, *words)
