# SPDX-License-Identifier: LGPL-2.1-or-later
"""Samples, whole user stacks and their names in exports."""

import itertools
import random
import re
from pathlib import Path

import case
import kernel_events as k
import rig
from case import run
from perf_tool import perf
from traces import Frame, Gap, Programs, address, sample_type

EXPORTS = "trace.dat", "trace.perf", "perf.data"
ODD_NAMES = ["std::map<int, long>::at(int const&)", "100%20", "a\nfunction 1 forged 1010", "</script>", "\udcff\x1b[2J"]


def lines_of(path, kind):
    return re.findall(rf"^# {kind} \d+ (\S+)".encode(), path.read_bytes(), re.M)


def without_positions(trace, path):
    return [{key: value for key, value in record.items() if key != "pos"} for record in rig.records(trace / path)]


def stacks_of(trace):
    """What is the same in every export, though a stack may be a record of its own in one and not in another."""
    keys = "ts", "cpu", "pid", "comm", "system", "event", "fields", "stack", "lost", "cause"
    return [{key: record.get(key) for key in keys} for record in rig.records(trace / "stack=kernel,user/history.jsonl")]


class JobCase(case.SavedCase):
    def open_job(self, first_id=1):
        programs, marker = Programs({"/lib/libz.so": "00ab"}, first_id), k.mark(5000, "m", cpu=1, task=2)
        inflate, main = Frame("inflate", "/lib/libz.so", "z.c:7"), Frame("main", line="job.c:3")
        samples = [*programs.sample(1000, user=[inflate, main], kernel=[address(1), address(0)]),
                   Gap(0, 3, "samples", 2000), Gap(0, None, "throttled", 2000),
                   *programs.sample(2000, user=[Frame(None), 0xdead, *ODD_NAMES], truncated=True),
                   *programs.sample(3000, cpu=2, task=3, user=[Frame("secret", "/home/me/secret", "secret.c:1")])]
        entries = [marker, programs.user_stack(marker, [Frame("write", line="io.c:9"), main])]
        return self.open_trace(entries, samples=samples, notes=programs.notes(), tasks={1: "job", 2: "sh", 3: "other"},
                               symbols=["entry", "do_read", "next", "unused"])


class KeptSamples(JobCase):
    def test_an_export_gives_the_same_answers_and_so_does_its_own(self):
        trace = self.open_job()
        first = self.open(trace / "trace.dat")
        self.assertEqual((first / "trace.dat").read_bytes(), (trace / "trace.dat").read_bytes())
        self.assertEqual(without_positions(first, "history.jsonl"), without_positions(trace, "history.jsonl"))
        records = rig.records(first / "stack=kernel,user/history.jsonl")
        self.assertEqual([record["stack"] for record in records if "lost" not in record],
                         [["do_read", "entry", "inflate", "main"],
                          ["job+0x1030", "[unknown]", *ODD_NAMES[:-1], "\ufffd\x1b[2J", "[truncated]"], ["secret"],
                          ["write", "main"]])

    def test_the_ids_of_a_trace_that_has_long_run_last_through_every_export(self):
        expected = (self.open_job() / "event=cpu-clock/stack=user/folded").read_bytes()
        self.assertIn(b"main;inflate", expected)
        for first_id, export in itertools.product((2**20 - 1, 2**32 - 3), EXPORTS):
            trace = self.open(self.open_job(first_id) / export)
            self.assertEqual((trace / "event=cpu-clock/stack=user/folded").read_bytes(), expected, export)

    def test_it_has_only_the_names_that_its_events_use_and_the_lines_of_innermost_frames(self):
        export = self.open_job() / "pid=1,2/trace.dat"
        self.assertNotIn(b"secret", export.read_bytes())
        self.assertNotIn(b"unused", export.read_bytes())
        self.assertEqual(lines_of(export, "line"), [b"z.c:7", b"io.c:9"])
        self.assertIn(b"# object 1 /lib/libz.so 00ab\n", export.read_bytes())

    def test_a_loss_of_samples_is_told_as_such(self):
        trace = self.open(self.open_job() / "trace.dat")
        self.assertEqual([record for record in rig.records(trace / "history.jsonl") if "lost" in record],
                         [{"lost": 3, "cause": "samples", "cpu": 0, "ts": 2000},
                          {"lost": None, "cause": "throttled", "cpu": 0, "ts": 2000}])
        self.assertIn(b"CPU:0 [LOST 3 SAMPLES]\nCPU:0 [LOST SAMPLES: THROTTLED]\n", (trace / "history").read_bytes())
        self.assertEqual([trace.status(key) for key in ("lost_samples", "uncounted_gaps", "lost_overrun")], ["3", "1", "0"])

    def test_trace_cmd_reads_it_and_its_conversion_keeps_everything(self):
        trace = self.open_job()
        for view in ".", "event=cpu-clock":
            export, converted = Path(trace / view / "trace.dat"), self.new_path("converted")
            report = run("trace-cmd", "report", export).decode()
            self.assertRegex(report, r"samples: +job-1 +\[000\] +0.000001: cpu_clock: +ip=0xffffffff81001000 period=1000000")
            self.assertEqual((report.count("cpu_clock:"), report.count("user_stack:")), (3, 4 if view == "." else 3))
            run("trace-cmd", "convert", "-i", export, "-o", converted, "--file-version", 7, "--compression", "none")
            self.assertEqual(without_positions(self.open(converted), "history.jsonl"),
                             without_positions(self.open(export), "history.jsonl"))

    def test_a_counter_keeps_a_name_that_trace_cmd_cannot_parse(self):
        programs, names = Programs(), ["cycles", "cycles:u", "cycles_u", "inst_retired.any"]
        samples = [part for time, name in enumerate(names, 1)
                   for part in programs.sample(time, user=["f"], kind=sample_type(name))]
        export = Path(self.open_trace([], samples=samples) / "trace.dat")
        self.assertEqual([(record["system"], record["event"]) for record in rig.records(self.open(export) / "history.jsonl")
                          if "ip" in record["fields"]], [("sample", name) for name in names])
        self.assertEqual(run("trace-cmd", "report", export).count(b" period=1000000"), len(names))

    def test_a_damaged_line_costs_only_itself(self):
        programs = Programs()
        samples = programs.sample(1000, user=["f", "g", "h"])
        good = programs.notes().splitlines(keepends=True)
        for bad in ["function 1 g 10zz", "function 1 g\0 1020", "function 1 %00 1020", "function 2 g 1020", "function 1 g",
                    "function 99999999999999999999 g 1020", "function 1 g 1020 10000000000000000", "object 1 /other -",
                    "object 0 /other -", "object 1048576 /other -", f"object 2 /other {'ab' * 33}", "function 1 not_f 1010"]:
            with self.subTest(bad):
                trace = self.open_trace([], samples=samples, notes="".join([*good[:2], f"# {bad}\n", *good[3:]]))
                self.assertEqual(rig.records(trace / "history.jsonl")[0]["stack"], ["f", "job+0x1020", "h"])


class PerfExports(JobCase):
    def test_any_export_of_any_export_gives_the_same_answers(self):
        trace = self.open_job()
        for first, second in itertools.product(EXPORTS, repeat=2):
            with self.subTest(f"{first}, then {second}"):
                self.assertEqual(stacks_of(self.open(self.open(trace / first) / second)), stacks_of(trace))

    def test_lines_and_objects_are_kept_and_unused_names_are_not(self):
        trace, view = self.open_job(), "event=cpu-clock/stack=user/fields=function,object,line/history.tsv"
        self.assertEqual(case.tsv_rows(trace / view)[1], ["inflate", "libz.so", "z.c:7"])
        for name in EXPORTS:
            self.assertEqual(case.tsv_rows(self.open(trace / name) / view), case.tsv_rows(trace / view), name)
            self.assertNotIn(b"secret", (trace / "pid=1,2" / name).read_bytes())

    def test_perf_reads_the_samples_with_their_periods_chains_and_losses(self):
        trace = self.open_job()
        for name in "trace.perf", "perf.data":
            def ask(*words):
                if name == "perf.data":
                    return perf(*words, "-i", "-", input=(trace / name).read_bytes()).decode()
                return perf(*words, "-i", Path(trace / name)).decode()

            with self.subTest(name):
                self.assertEqual(re.findall(r"(\S+) +(\d+) +\[(\d+)\] +0\.(\d+): +(\d+) +(\S+):",
                                            ask("script", "--ns", "-G", "-F", "comm,tid,cpu,time,period,event")),
                                 [("job", "1", "000", "000001000", "1000000", "cpu-clock"),
                                  ("job", "1", "000", "000002000", "1000000", "cpu-clock"),
                                  ("other", "3", "002", "000003000", "1000000", "cpu-clock"),
                                  ("sh", "2", "001", "000005000", "1", "ftrace:print")])
                first = ask("script", "-F", "ip,sym,dso").split("\n\n")[0]
                self.assertRegex(first, r" do_read .*\n.* entry .*\n\s+1010 .*/lib/libz.so\)\n\s+1021 .*/usr/bin/job\)")
                report = ask("report", "--stdio", "--no-children", "-g", "none", "--sort", "comm")
                self.assertRegex(report, r"(?s)Total Lost Samples: 3\n.*'cpu-clock'.* 66.67% +job.* 33.33% +other")

    def test_a_counter_keeps_its_name(self):
        programs, names = Programs(), ["cycles", "cycles:u", "page-faults", "inst_retired.any", "dummy"]
        samples = [part for time, name in enumerate(names, 1)
                   for part in programs.sample(time, kernel=[address(0)], kind=sample_type(name), period=time << 32)]
        trace = self.open_trace([], samples=samples)
        for name in "trace.perf", "perf.data":
            self.assertEqual(stacks_of(self.open(trace / name)), stacks_of(trace), name)
        self.assertEqual(perf("script", "-i", Path(trace / "trace.perf"), "-G", "-F", "period,event").decode().split(),
                         [word for time, name in enumerate(names, 1) for word in (str(time << 32), f"{name}:")])

    def test_a_frame_is_never_named_by_what_its_pid_had_mapped_at_another_time(self):
        """Every program is mapped at the same address. There are enough samples for many batches."""
        dice, programs = random.Random(1), Programs()
        programs.ids = {f"/bin/{number}": number for number in range(1, 5)}
        programs.start = lambda path: 0x400000
        frames = [*(Frame(f"f{number}", path, offset=0x1010) for path, number in programs.ids.items()), 0x400010]
        samples = [part for time in range(1, 6001) for part in programs.sample(
            time, time % 2, dice.randrange(1, 4), [dice.choice(frames)] * dice.randrange(1, 20), truncated=time % 3 == 0)]
        trace, view = self.open_trace([], samples=samples, notes=programs.notes()), "fields=pid,stack/history.csv"
        self.assertEqual(case.counts((trace / "by=function/summary.tsv").read_bytes()).keys(),
                         {"f1", "f2", "f3", "f4", "[unknown]"})
        self.assertTrue((self.open(trace / "trace.perf") / view).read_bytes() == (trace / view).read_bytes())
