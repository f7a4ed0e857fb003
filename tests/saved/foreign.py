# SPDX-License-Identifier: LGPL-2.1-or-later
"""Files as other machines and tools write them: each of fixtures/foreign.tar.xz, and more of their kinds."""

import random
import re
import struct
import subprocess
import tarfile

import case
import rig
import traces
from traces import SECOND

TICK = traces.Type("test:tick", ["int n"])


class Files(case.SavedCase):
    def setUp(self):
        super().setUp()
        with tarfile.open(case.FIXTURES / "foreign.tar.xz") as archive:
            archive.extractall(self.scratch)
        self.files = self.scratch / "files"

    def foreign(self, name):
        return self.open(self.files / f"{name}.dat")

    def texts(self, name, view="."):
        return [record["text"] for record in rig.records(self.foreign(name) / view / "history.jsonl")]

    def test_many_cpus_with_large_pages_and_zlib(self):
        self.assertEqual((len(self.texts("64k-pages-52-cpus")), len(self.texts("zlib"))), (520, 50))

    def test_the_text_is_the_kernels_and_survives_an_export(self):
        for name in "blk-tracer", "func-repeats", "bpf-printk-newline":
            trace, kernel = self.foreign(name), (self.files / f"{name}.kernel.txt").read_text().rstrip("\n") + "\n"
            self.assertEqual((trace / "history").read_text(), kernel)
            self.assertEqual((self.open(trace / "trace.dat") / "history").read_text(), kernel)

    def test_text_that_no_print_format_gives(self):
        self.assertEqual(self.texts("typeof-cast"), ["number 7"])
        self.assertTrue(self.texts("synth-after-stack")[0].endswith("ret_from_fork_asm+0x1a/0x30\nc=ksoftirqd/1"))
        helpers = self.texts("helpers")
        self.assertEqual([helpers[0], helpers[3], helpers[5]],
                         ["vfs_read: from vfs_read+0x10/0x1000 n=42", "vfs_read(0x1, 0x2, 0x3) <-ksys_read",
                          "data=\n00000000: 41 42 43 44 45 46 47 48\n"])

    def test_a_previous_boot_has_its_own_addresses_and_no_name_from_this_one(self):
        trace = self.foreign("last-boot")
        for source in trace, self.open(trace / "trace.dat"):
            self.assertEqual([(event["comm"], event["text"]) for event in rig.records(source / "history.jsonl")],
                             [("<...>", "panic <-ksys_read")])

    def test_a_latency_trace_is_refused(self):
        self.assertIn("a latency tracer's text", case.tfv("-i", self.files / "latency-v7.dat", "history", text=True).stderr)

    def test_a_guests_times_are_its_hosts(self):
        self.assertEqual(rig.records(self.foreign("time-shift") / "history.jsonl")[0]["time"], "105.000001000")

    def test_ticks_stay_ticks_in_text_and_are_exported_as_true_times(self):
        for name, ticks, seconds in ("uptime-clock", "177819", "1778.190000"), ("s390-tod", "5000001000", "1.220703"):
            trace = self.foreign(name)
            self.assertIn(f" {ticks}: ", (trace / "history").read_text())
            self.assertIn(f" {seconds}: ", (trace / "trace.systrace").read_text())
            for export in "perf.data", "trace.perf":
                self.assertIn(f" {seconds}: ", (self.open(trace / export) / "history").read_text())

    def test_a_clock_of_no_known_rate_has_no_export_in_nanoseconds(self):
        path = self.files / "uptime-clock.dat"
        path.write_bytes(path.read_bytes().replace(b"[uptime]", b"[ppc-tb]"))
        trace = self.open(path)
        for export in "trace.systrace", "perf.data", "trace.perf", "trace.pftrace":
            self.assertNotIn(export.encode(), case.run(rig.TFV, "-i", path, ".").split())
            self.assert_refused(trace, export, "rate of the ppc-tb clock is unknown")

    def test_a_record_without_the_common_fields_has_no_pid_and_no_flags(self):
        self.assertEqual((self.foreign("no-common-pid") / "history").read_text().split(),
                         "<...>--1 [000] ..... 1.000001: call: id=1234567 bad=1".split())

    def test_bytes_after_the_fields_can_be_reached_and_padding_is_left_out(self):
        event, = rig.records(self.foreign("undeclared-payload") / "history.jsonl")
        self.assertEqual((event["text"], bytes.fromhex(event["rest"]).rstrip(b"\0")),
                         ("level=0x2 (2)", b"tail of the event"))
        for source in case.TOUR, case.FIXTURES / "capture":
            self.assertNotIn('"rest":', (self.open(source) / "history.jsonl").read_text())

    def test_filters_match_as_the_kernels_do(self):
        trace = self.foreign("filters")
        for text, events in [
            ('filename~"*passwd*"', ["sys_enter_openat"]), ('filename.ustring~"*passwd*"', ["sys_enter_openat"]),
            ('filename!="%2Fetc%2Fpasswd"', []), ("cpu & CPUS{0-N}", ["sys_enter_openat", "function", "print", "ue"]),
            ("cpu & CPUS{1-N}", []), ("ip.function==0xffffffff81002fff", ["function"]),
            ("ip.function!=0xffffffff81002000", ["print"]), ('COMM~"swapper*"', ["print"]), ('comm=="<idle>"', ["print"]),
            ('COMM!="swapper%2F0"', ["sys_enter_openat", "function", "ue"]),
        ]:
            self.assertEqual([event["event"] for event in rig.records(trace / f"filter={text}/history.jsonl")], events, text)
        self.assert_refused(trace, "filter=cpu==CPUS{0-N}/history", "the last CPU's number")

    def test_a_view_keeps_its_events_stacks(self):
        trace = self.foreign("stack-lost-in-view")
        self.assertIn(" => __schedule\n", (trace / "event=sched_switch/stack=kernel/history").read_text())
        for export in "trace.dat", "trace.perf":
            self.assertIn("__schedule",
                          rig.records(self.open(trace / "event=sched_switch" / export) / "history.jsonl")[0]["stack"])


class Kinds(case.SavedCase):
    def test_a_shift_between_samples_is_that_of_trace_cmd(self):
        rng, path = random.Random(1), self.scratch / "guest.dat"
        for interpolates in 0, 1:
            option = struct.pack("<QII", 1, interpolates, 2)
            for count in 2, 5:
                times = sorted(rng.sample(range(2 * SECOND, 8 * SECOND), count))
                option += struct.pack(f"<I{3 * count}q", count, *times,
                                      *(SECOND + rng.randrange(-9999, 9999) for _ in times), *[1] * count)
            traces.write_trace(path, [TICK(n * SECOND // 10, cpu=n % 2, n=n) for n in range(1, 100)],
                               dat_options=[(12, option)])
            report = subprocess.check_output(["trace-cmd", "report", "-t", "-i", path], text=True)
            self.assertEqual([event["time"] for event in rig.records(self.open(path) / "history.jsonl")],
                             re.findall(r"(\d+\.\d{9}): tick", report))

    def test_btf_in_the_file_names_enums_and_arguments(self):
        names = b"\0int\0READY\0count\0flags\0work\0"
        name = {word.decode(): names.index(b"\0" + word + b"\0") + 1 for word in names.split(b"\0") if word}
        types = struct.pack("<4I5I3I7I3I", name["int"], 1 << 24, 4, 1 << 24 | 32, 0, 6 << 24 | 1, 4, name["READY"], 3,
                            0, 2 << 24, 1, 0, 13 << 24 | 2, 1, name["count"], 1, name["flags"], 3, name["work"], 12 << 24, 4)
        btf = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(names)) + types + names
        state = traces.Type("test:state", ["int n"], '"%s", __print_symbolic(REC->n, { READY, "ready" })')
        function = traces.Type("ftrace:function", ["unsigned long ip", "unsigned long parent_ip", "unsigned long args[]"],
                               '""')
        traces.write_trace(
            self.scratch / "v6.dat",
            [state(1, n=3), function(2, ip=traces.address(0), args=[2**64 - 1, 16, 0, 0, 0, 0])],
            symbols=["work"])
        path = self.scratch / "v7.dat"
        subprocess.run(["trace-cmd", "convert", "--file-version", "7", "--compression", "none",
                        "-i", self.scratch / "v6.dat", "-o", path], check=True, capture_output=True)
        # The last list of options gets a successor, which locates the new section.
        data = bytearray(path.read_bytes())
        end = data.rindex(struct.pack("<HIQ", 0, 8, 0))
        options = struct.pack("<HIQHIQ", 23, 8, len(data), 0, 8, 0)
        data += struct.pack("<HHIQ", 23, 0, 0, len(btf)) + btf
        struct.pack_into("<Q", data, end + 6, len(data))
        path.write_bytes(data + struct.pack("<HHIQ", 0, 0, 0, len(options)) + options)
        self.assertEqual([event["text"] for event in rig.records(self.open(path) / "history.jsonl")],
                         ["ready", "work(count=-1, flags=0x10)"])
