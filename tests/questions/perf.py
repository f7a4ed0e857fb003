# SPDX-License-Identifier: LGPL-2.1-or-later
"""perf.data as a source, and trace.perf as an export, against perf itself."""

import json
import mmap
import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter, defaultdict

import case
import rig
from case import TOUR, tfv
from perf_files import KERNEL, USER, PerfFile
from traces import SECOND, TEXT_START

EVENTS = "sched:sched_switch,sched:sched_wakeup,raw_syscalls:sys_enter,raw_syscalls:sys_exit"


def perf(*words, **options):
    return subprocess.run(["perf", *map(str, words)], capture_output=True, check=True, **options).stdout


def script(path):
    text = perf("script", "-i", path, "--ns", "-G", "-F", "pid,tid,cpu,time,event").decode()
    return sorted((int(seconds + fraction), int(cpu), int(tgid), int(pid), event)
                  for tgid, pid, cpu, seconds, fraction, event in re.findall(
                      r"(\d+)/(\d+) +\[(\d+)\] +(\d+)\.(\d+): +\w+:(\w+):", text))


def events_of(records):
    return [(record["ts"], record["cpu"], record.get("tgid"), record["pid"], record["event"]) for record in records
            if "lost" not in record and not record["event"].endswith("_stack")]


class Recorded(case.MountCase):
    def record(self, *flags, rounds=300):
        self.need_tracefs()
        path = self.scratch / "perf.data"
        words = "record", "-q", "-N", "-B", "--no-bpf-event", "-e", EVENTS, *flags
        if "-" in flags:
            path.write_bytes(perf(*words, "--", rig.TOOLS / "load", rounds))
        else:
            perf(*words, "-o", path, "--", rig.TOOLS / "load", rounds)
        return path

    def test_events_and_times_are_those_of_perf_script(self):
        for flags in [], ["-g"], ["-z"], ["--overwrite", "-m", "16"], ["-o", "-"], ["-z", "-o", "-"], ["--per-thread"]:
            with self.subTest(flags):
                path = self.record(*flags)
                ours = events_of(rig.records(self.mount(path) / "history.jsonl"))
                self.assertGreater(len(ours), 500)
                self.assertEqual(sorted(ours), script(path))
                self.assertEqual([event[0] for event in ours], sorted(event[0] for event in ours))

    def test_call_chains_are_those_of_perf_script_and_survive_an_export(self):
        def chains(path):
            text = perf("script", "-i", path, "-F", "ip").decode()
            return Counter(
                tuple(int(frame, 16) for frame in chain.split() if frame.startswith("ffff") and len(frame) == 16)
                for chain in text.split("\n\n")[:-1])

        # With no frame pointers a user frame can look like a context marker, and perf then drops the whole chain.
        path = self.record("-g", "--kernel-callchains")
        mount = self.mount(path)
        ours = Counter(
            tuple(int(frame, 16) for frame in record["stack"])
            for record in rig.records(mount / "stack=kernel/history.jsonl"))
        self.assertEqual(ours, chains(path))
        self.assertEqual(ours, chains(mount / "trace.perf"))
        named = self.mount(path, "kallsyms=/proc/kallsyms")
        for export in "trace.dat", "trace.perf":
            (self.scratch / export).write_bytes((named / export).read_bytes())
            self.assertEqual((self.mount(self.scratch / export) / "folded").read_text(), (named / "folded").read_text())
        self.assertIn(";do_syscall_64;", (named / "event=sys_enter/folded").read_text())
        self.assertIn(b" do_syscall_64\n", perf("script", "-i", named / "trace.perf", "-F", "ip,sym"))
        self.assertIn(b"do_syscall_64", perf("report", "--stdio", "-i", named / "trace.perf"))

    def test_losses_other_samples_and_the_time_of_day(self):
        path = self.record("-m", "1", "-e", "cpu-clock", "-k", "mono", rounds=3000)
        mount, stats = self.mount(path), perf("report", "--stats", "-i", path).decode()
        status = rig.key_values((mount / "status").read_text())
        others = re.search(r"cpu-clock\S* stats:\s+SAMPLE events: +(\d+)", stats)
        self.assertEqual((status["clock"], status["other_samples"]), ("mono", others[1] if others else "0"))
        told = re.findall(r"PERF_RECORD_LOST lost (\d+)", perf("script", "--show-lost-events", "-G", "-i", path).decode())
        self.assertGreaterEqual(int(status["lost_dropped"]), sum(map(int, told)))
        first = next(line for line in perf("script", "--ns", "-F", "tod,event", "-i", path).decode().splitlines()
                     if "cpu-clock" not in line)
        ours = next(record for record in rig.records(mount / "time=wall/history.jsonl") if "lost" not in record)
        self.assertEqual(ours["wall"][:29], "T".join(first.split()[:2]))

    def test_a_backward_ring_that_has_wrapped_starts_with_a_loss(self):
        self.need_tracefs()
        # Each CPU has a ring, and the first has only the few events before the workload moves.
        first, second = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))
        perf("record", "-qNB", "--overwrite", "-m", "32", "-e", EVENTS, "-o", self.scratch / "wrapped", "--",
             "taskset", "-c", second, rig.TOOLS / "load", 1000, preexec_fn=lambda: os.sched_setaffinity(0, {first}))
        records = rig.records(self.mount(self.scratch / "wrapped") / "history.jsonl")
        wrapped = next(record for record in records if record["cpu"] == second)
        self.assertEqual((records[0]["cpu"], wrapped.get("cause")), (first, "overrun"))
        self.assertEqual([record for record in records if "lost" in record], [wrapped])

    def test_one_that_has_not_wrapped_has_none_however_large_its_samples(self):
        self.need_tracefs()
        for count in 1, 30:
            perf("record", "-qNB", "--overwrite", "--call-graph", "dwarf", "-e", "syscalls:sys_enter_write",
                 "-o", self.scratch / "few", "--", "dd", "if=/dev/zero", "of=/dev/null", f"count={count}", "status=none")
            records = rig.records(self.mount(self.scratch / "few") / "history.jsonl")
            self.assertEqual([record.get("event") for record in records], ["sys_enter_write"] * count)

    def test_a_sampled_one_says_that_it_lacks_events_and_has_no_spans(self):
        for flags in ["-F", "1000"], ["-c", "7"]:
            mount = self.mount(self.record(*flags))
            self.assertIn("only some of its events", (mount / "error_log").read_text())
            self.assertIsNone(rig.records(mount / "summary.jsonl")[-1]["lost"])
            self.assertEqual(self.spans(mount, "span=syscall", "name")[0], [])

    def test_call_chains_do_not_count_as_events(self):
        path = self.record("-g")
        mount, count = self.mount(path), len(script(path))
        self.assertEqual(len((mount / "history").read_text().splitlines()), count)
        self.assertEqual(sum(row["count"] for row in rig.records(mount / "by=comm/summary.jsonl")), count)
        self.assertEqual([bool(record["stack"]) for record in rig.records(mount / "last=2/history.jsonl")], [True, True])

    def test_ctrl_c_on_a_pipeline_gives_what_perf_had_recorded(self):
        data = self.record("-o", "-").read_bytes()
        reader = self.spawn(rig.TFV, "-i", "-", "summary", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        reader.stdin.write(data[:-100])
        reader.stdin.flush()
        reader.send_signal(signal.SIGINT)
        self.assertEqual(reader.communicate(data[-100:])[0], tfv("-i", self.scratch / "perf.data", "summary").stdout)


class MadeUp(case.MountCase):
    def read(self, data, path="history.jsonl"):
        return [json.loads(line) for line in tfv("-i", "-", path, input=data, check=True).stdout.splitlines()]

    def story(self, data):
        return [(record["lost"], record["cause"], record["cpu"]) if "lost" in record else record["fields"]["n"]
                for record in self.read(data)]

    def test_both_byte_orders_and_both_formats(self):
        for order in "<>":
            file = PerfFile(order)
            file.comm(0, 7, "first")
            file.tick(SECOND, 1, cpu=1, pid=7, tgid=5, frames=[KERNEL, 0x10, 0x20, USER, 0x30])
            file.other_sample(SECOND)
            for data in file.as_pipe(), file.as_file():
                event = self.read(data, "stack=kernel,user/history.jsonl")[0]
                self.assertEqual([event[key] for key in ("ts", "cpu", "pid", "tgid", "comm", "text", "stack")],
                                 [SECOND, 1, 7, 5, "first", "n=1", ["0x10", "0x20", "<0000000000000030>"]])
                self.assertIn(b"other_samples: 1\n", tfv("-i", "-", "status", input=data).stdout)
                again = self.read(tfv("-i", "-", "trace.perf", input=data).stdout, "stack=kernel,user/history.jsonl")[0]
                self.assertEqual({**again, "pos": 0}, {**event, "pos": 0})

    def test_a_name_is_that_of_the_time_whatever_the_order_in_the_file(self):
        file = PerfFile()
        for time, pid in (20, 2), (40, 2), (45, 1), (60, 3), (80, 3):
            file.tick(time, 0, pid=pid)
        file.tick(90, 0, pid=4000, local_pid=2)
        file.fork(70, 3, 1)
        file.fork(50, 3, 2)
        file.comm(30, 2, "child")
        file.fork(10, 2, 1)
        file.comm(0, 1, "shell")
        self.assertEqual([(event["pid"], event["comm"], event.get("tgid")) for event in self.read(file.as_pipe())],
                         [(2, "shell", 2), (2, "child", 2), (1, "shell", 1), (3, "child", 3), (3, "shell", 3),
                          (4000, "child", None)])

    def test_each_loss_is_told_once_and_in_its_place(self):
        file = PerfFile()
        file.tick(10, 1, cpu=1)
        file.lost(25, 1, 5)
        file.tick(20, 2, cpu=1)
        file.tick(30, 3, cpu=0)
        file.lost_at_end(1, 7)
        self.assertEqual(self.story(file.as_file()), [1, (5, "dropped", 1), 2, (2, "dropped", 1), 3])

    def test_samples_in_any_order_come_out_sorted(self):
        for seed in range(4):
            rng, file = random.Random(seed), PerfFile()
            times = list(range(1, 30000))
            runs = [times[start::rng.choice([1, 7])][:rng.choice([50, 4000])][::rng.choice([1, -1])]
                    for start in rng.choices(range(len(times)), k=25)]
            for time in (time for run in runs for time in run):
                file.tick(time, time, cpu=time % 2)
            self.assertEqual(
                [int(line) for line in tfv("-i", "-", "fields=n/history.tsv", input=file.as_pipe()).stdout.split()[1:]],
                sorted(time for run in runs for time in run), seed)

    def test_one_that_is_cut_gives_what_is_whole_and_then_a_loss(self):
        file = PerfFile()
        for n in range(5):
            file.tick(n + 1, n)
        data, start, size = file.as_pipe(), len(file.pipe_head()), len(file.records[0])
        for end in random.Random(1).sample([end for end in range(start, len(data)) if (end - start) % size], 12):
            self.assertEqual(self.story(data[:end]), [*range((end - start) // size), (None, "damaged", 0)])
        result = tfv("-i", "-", "history", input=file.as_file()[:376 + 2 * size + 1])
        self.assertEqual([line.split(b": ")[-1] for line in result.stdout.splitlines()],
                         [b"Unknown type 700"] * 2 + [b"CPU:0 [LOST EVENTS]"])
        self.assertIn(b"has lost the formats", result.stderr)

    def test_a_sample_that_makes_no_sense_is_a_loss(self):
        file = PerfFile()
        file.tick(1, 1)
        file.records.append(file.record(9, file.pack("QQiiQIIQQ", 1, 0, 1, 1, 2, 0, 0, 0, 2**61)))
        file.tick(3, 3)
        self.assertEqual(self.story(file.as_pipe()), [1, (None, "damaged", 0), 3])

    def test_given_symbols_move_to_where_the_kernel_was(self):
        file, symbols = PerfFile(), self.scratch / "System.map"
        file.kernel_map(TEXT_START + 0x200000)
        file.tick(1, 1, frames=[KERNEL, TEXT_START + 0x201010])
        (self.scratch / "perf.data").write_bytes(file.as_file())
        table = "".join(f"{TEXT_START + 0x1000 * n:x} T {name}\n" for n, name in enumerate(["_text", "wanted", "_etext"]))
        for text in table, table.replace("\n", "\r\n"), table.rstrip():
            symbols.write_bytes(text.encode())
            self.assertEqual(
                rig.records(self.mount(self.scratch / "perf.data", f"kallsyms={symbols}") / "history.jsonl")[0]["stack"],
                ["wanted"])
        symbols.write_text(re.sub(r"(?m)^\w+", "0" * 16, table))
        for path, message in (symbols, "a copy that root made"), ("/no/such", "cannot read the symbols in /no/such"):
            self.assertIn(message, tfv("-i", self.scratch / "perf.data", "-k", path, "history", text=True).stderr)

    def test_what_cannot_be_read_is_refused_with_the_cause(self):
        file = PerfFile()
        file.records.append(file.record(80, file.pack("QQ", 24, 1)))
        self.assertIn(b"perf inject", tfv("-i", "-", "history", input=file.as_pipe()).stderr)
        homeless = tfv("-i", case.FIXTURES.parent / "fuzz/corpus/perf/call-chains", "history", env={"TMPDIR": "/no/such"})
        self.assertIn(b"cannot make a file in /no/such", homeless.stderr)
        endless = self.spawn("yes", stdout=subprocess.PIPE)
        self.assertIn(b"standard input is not a trace", tfv("-i", "-", "history", stdin=endless.stdout).stderr)


class Exported(case.MountCase):
    def test_perf_script_has_every_event(self):
        mount = self.mount(TOUR)
        self.assertEqual([event[:2] + event[3:] for event in script(mount / "trace.perf")],
                         sorted(event[:2] + event[3:] for event in events_of(rig.records(mount / "history.jsonl"))))

    def test_perf_sched_agrees_but_for_preemption(self):
        mount = self.mount(TOUR)
        preemptions = {
            event["ts"]
            for event in rig.records(mount / "event=sched_switch/history.jsonl") if "prev_state=R+" in event["text"]
        }
        delays, without_preemption = defaultdict(list), defaultdict(list)
        for span in rig.records(mount / "span=runqueue/history.jsonl"):
            delays[span["pid"]].append(span["fields"]["duration"])
            if span["fields"]["start"] not in preemptions:
                without_preemption[span["pid"]].append(span["fields"]["duration"])

        def table(delays):
            return {
                pid: (len(times), f"{sum(times) // len(times) / 1e6:.3f}", f"{max(times) / 1e6:.3f}")
                for pid, times in delays.items()
            }

        text = perf("sched", "latency", "-p", "-i", mount / "trace.perf").decode()
        theirs = {int(pid): (int(count), mean, most) for pid, count, mean, most in
                  re.findall(r":(\d+) +\|.*?\| +(\d+) \| avg: +(\S+) ms \| max: +(\S+) ms", text) if float(most)}
        self.assertGreater(len(theirs), 10)
        self.assertIn(theirs, [table(without_preemption), table(delays)])
        history = perf("sched", "timehist", "-i", mount / "trace.perf").decode()
        self.assertEqual(len(re.findall(r"(?m)^ +\d+\.\d+ \[", history)),
                         len((mount / "event=sched_switch/history").read_text().splitlines()))

    def test_it_can_be_read_from_any_offset(self):
        path = self.mount(TOUR) / "trace.perf"
        whole, rng = path.read_bytes(), random.Random(1)
        with path.open("rb", buffering=0) as file:
            for offset in [len(whole) - 1, 0, *rng.sample(range(len(whole)), 20)]:
                file.seek(offset)
                self.assertEqual(file.read(9000), whole[offset:offset + 9000])

    def test_every_way_to_read_it_gives_all_of_it(self):
        path = self.mount(TOUR) / "trace.perf"
        whole = case.tfv("-i", TOUR, "trace.perf").stdout
        self.assertEqual(subprocess.check_output(["head", "-c8", path]), whole[:8])
        self.assertEqual(subprocess.check_output(["busybox", "cat", path]), whole)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
            self.assertEqual(mapping[:], whole)
        shutil.copyfile(path, self.scratch / "sent")
        subprocess.run(["cp", path, self.scratch / "copied"], check=True)
        self.assertEqual([(self.scratch / name).read_bytes() for name in ("sent", "copied")], [whole, whole])
