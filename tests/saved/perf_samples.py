# SPDX-License-Identifier: LGPL-2.1-or-later
"""The samples of counters in made-up perf.data files: their layouts, names, mappings and losses."""

import os
import random
import re

import case
import rig
from perf_files import (ADDR, BRANCH_STACK, CALLCHAIN, CPU, DATA_SRC, DEFERRED, ID, IDENTIFIER, IP, KERNEL, PERIOD, RAW,
                        READ, REGS_USER, SAMPLE_ID_ALL, STACK_USER, STREAM_ID, TID, TIME, WEIGHT, Counter, SampleFile)

BASE, TEXT = 0x400000, 0xffffffff81000000
USUAL = IP | TID | TIME | ID | CPU | PERIOD
SP_AND_IP = 3 << 7


def job(*counters, **options):
    file = SampleFile(*counters, **options)
    file.comm(0, 1, "job")
    file.map(0, 1, BASE, 0x1000, "/no/such/job", 0x2000)
    return file


class Samples(case.SavedCase):
    def open_file(self, file, is_pipe=False):
        path = self.new_path("perf.data")
        path.write_bytes(file.as_pipe() if is_pipe else file.as_file())
        return self.open(path)

    def read(self, file, is_pipe=False):
        return rig.records(self.open_file(file, is_pipe) / "stack=kernel,user/history.jsonl")

    def stacks(self, file):
        return [record["stack"] for record in self.read(file)]

    def story(self, file):
        return [(record["lost"], record["cause"], record["cpu"]) if "lost" in record else record["ts"]
                for record in self.read(file)]

    def test_any_layout_gives_the_same_sample(self):
        optional = [IDENTIFIER, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW, BRANCH_STACK, WEIGHT, DATA_SRC]
        rng = random.Random(1)
        for chosen in [], optional, *(rng.sample(optional, 6) for _ in range(12)):
            parts = IP | TID | TIME | sum(chosen)
            counter = Counter(period=77, parts=parts, branch_type=rng.choice([0, 1 << 17, 1 << 17 | 1 << 19]))
            file = job(counter, order=rng.choice("<>"))
            file.sample(10, user=[BASE + 0x10, BASE + 0x21], cpu=3, period=5, branches=[(1, 2)] * 3)
            record, = self.read(file, rng.random() < 0.5)
            self.assertEqual([record[key] for key in ("system", "event", "ts", "cpu", "comm", "stack")],
                             ["sample", "cpu-clock", 10, 3 if parts & CPU else 0, "job",
                              ["job+0x2010", "job+0x2020"][:2 if parts & CALLCHAIN else 1]], hex(parts))
            self.assertEqual(record["fields"], {"ip": BASE + 0x10, "period": 5 if parts & PERIOD else 77})

    def test_the_registers_of_a_copy_are_found_after_whatever_comes_first(self):
        for order, branch_type in ("<", 0), (">", 1 << 17), ("<", 1 << 17 | 1 << 19):
            parts = USUAL | READ | CALLCHAIN | RAW | BRANCH_STACK | REGS_USER | STACK_USER | WEIGHT
            file = job(Counter(parts=parts, branch_type=branch_type, register_mask=SP_AND_IP), order=order)
            file.sample(10, kernel=[TEXT], branches=[(1, 2)] * 2, registers=[0x7000, BASE + 0x30], stack=bytes(64))
            file.sample(20, kernel=[TEXT])
            for is_pipe in False, True:
                self.assertEqual([record["stack"] for record in self.read(file, is_pipe)],
                                 [[hex(TEXT), "job+0x2030", "[truncated]"], [hex(TEXT)]])

    def test_a_copy_that_is_larger_than_its_record_is_a_loss(self):
        file = job(Counter(parts=USUAL | REGS_USER | STACK_USER, register_mask=SP_AND_IP))
        for time in 10, 20:
            file.sample(time, user=[BASE], registers=[0x7000, BASE])
        file.records[-2] = file.records[-2].replace(file.words([4096]), file.words([2**63]))
        self.assertEqual(self.story(file), [(1, "damaged", 0), 20])

    def test_they_are_named_as_perf_names_them(self):
        user_only, precise = (5, 6, SAMPLE_ID_ALL), (15, 16, SAMPLE_ID_ALL)
        names = {"cycles:ppp": Counter(type=0, flags=precise), "task-clock:u": Counter(config=1, flags=user_only),
                 "LLC-store-misses": Counter(type=3, config=0x10102), "r1a8": Counter(type=4, config=0x1a8),
                 "cpu_core:cycles:P": Counter("cpu_core/cycles/P", type=8), "mine:k": Counter("mine:k")}
        for order, is_pipe in ("<", False), (">", True):
            file = job(*names.values(), Counter(config=9), order=order)
            for n in range(len(names)):
                file.sample(n + 1, user=[BASE], counter=n)
            self.assertEqual([record["event"] for record in self.read(file, is_pipe)], list(names))

    def test_a_name_may_be_given_without_its_modifiers(self):
        file = job(Counter("cycles:u"), Counter("cycles:k"), Counter("cycles-t"))
        for n in range(3):
            file.sample(n + 1, user=[BASE], counter=n)
        trace = self.open_file(file)
        for pattern, times in {"cycles": [1, 2], "sample:cycles": [1, 2], "cycles:k": [2], "sample:cycles:u": [1],
                               "sample": [1, 2, 3], "cycles*": [1, 2, 3]}.items():
            self.assertEqual([record["ts"] for record in rig.records(trace / f"event={pattern}/history.jsonl")], times)

    def test_a_group_has_a_sample_for_each_counter_that_moved(self):
        leader = Counter("a", parts=USUAL | READ, read_format=1 | 4 | 8 | 16)
        file = job(leader, Counter("b", parts=USUAL | READ, period=0))
        for time, a, b in (30, 900, 12), (10, 100, 7), (20, 300, 7):
            file.sample(time, user=[BASE], read=[2, 999, a, 1, 0, b, 2, 0])
        self.assertEqual([(record["ts"], record["event"], record["fields"]["period"]) for record in self.read(file)],
                         [(10, "a", 100), (10, "b", 7), (20, "a", 200), (30, "a", 600), (30, "b", 5)])

    def test_a_counter_that_follows_its_thread_is_read_in_the_order_of_time(self):
        file, rng = job(Counter(parts=USUAL | READ, read_format=4)), random.Random(1)
        for n in range(1, 40):
            file.sample(10 * n, user=[BASE], cpu=rng.randrange(3), read=[n * n, 1])
        file.map(205, 1, BASE, 0x1000, "/no/such/plugin")
        self.assertEqual([record["fields"]["period"] for record in self.read(file)], list(range(1, 79, 2)))

    def test_a_frame_is_in_what_was_mapped_at_its_time_whatever_the_order_in_the_file(self):
        file = job()
        file.fork(10, 2, 1)
        file.exec(30, 2, "other")
        file.map(50, 2, BASE, 0x1000, "/no/such/other")
        file.map(70, 1, BASE, 0x800, "/no/such/plugin")
        file.map(75, 1, BASE, 0x800, "/no/such/data", misc=2 | 1 << 13)
        for time, pid, cpu in (20, 2, 0), (60, 2, 1), (65, 1, 0), (80, 1, 2):
            file.sample(time, pid, user=[BASE + 1], cpu=cpu)
        file.sample(90, 3, tgid=1, user=[BASE + 0x801])
        for seed in range(4):
            self.assertEqual(self.stacks(file), [["job+0x2001"], ["other+0x1"], ["job+0x2001"],
                                                 ["plugin+0x1"], ["job+0x2801"]])
            random.Random(seed).shuffle(file.records)

    def test_with_no_times_the_order_of_the_file_counts(self):
        for counter in Counter(parts=IP | TID), Counter(parts=IP | TID, flags=()), Counter(flags=()):
            file = job(counter)
            file.sample(10, user=[BASE])
            file.exec(0, 1, "next")
            file.map(0, 1, BASE, 0x1000, "/no/such/next")
            file.sample(20, user=[BASE + 1])
            self.assertEqual([(record["comm"], record["stack"]) for record in self.read(file)],
                             [("job", ["job+0x2000"]), ("next", ["next+0x1"])])
            self.assertEqual(self.open_file(file).status("clock"), "perf" if counter.parts & TIME else "counter")

    def test_a_chain_is_truncated_where_it_leaves_the_mappings_or_the_kernel_gave_up(self):
        file = job()
        for time, chain in enumerate([[BASE, BASE + 2, 0xdead, BASE + 3], [BASE, BASE + 2, 0], [BASE + 1] * 127], 1):
            file.sample(time, user=chain)
        astray, whole, deep = self.stacks(file)
        self.assertEqual((astray, whole), (["job+0x2000", "job+0x2001", "[truncated]"], ["job+0x2000", "job+0x2001"]))
        self.assertEqual((len(deep), deep[-1]), (128, "[truncated]"))

    def test_a_guests_address_is_not_named_by_the_hosts_mappings(self):
        file = job()
        file.sample(1, user=[BASE], chain=[], mode=5)
        self.assertEqual(self.stacks(file), [["[unknown]"]])

    def test_announced_kernel_code_is_named_unless_another_had_its_place(self):
        file = job()
        for at, name in (0x100, "first"), (0, "bpf_prog_a"), (0x108, "second"), (0, "bpf_prog_a"):
            file.add(17, file.pack("QIHH", TEXT + at, 16, 1, 0) + name.encode() + b"\0", 1)
        file.sample(2, kernel=[TEXT + 4, TEXT + 0x20, TEXT + 0x10c])
        self.assertEqual(self.stacks(file), [["bpf_prog_a", hex(TEXT + 0x20), hex(TEXT + 0x10c)]])

    def test_the_cpus_own_record_of_calls_is_a_stack(self):
        file = job(Counter(parts=USUAL | CALLCHAIN | BRANCH_STACK, branch_type=1 << 11))
        file.sample(1, user=[BASE + 1], chain=[], branches=[(BASE + 0x10, BASE), (BASE + 0x20, BASE + 8)])
        self.assertEqual(self.stacks(file), [["job+0x2001", "job+0x2010", "job+0x2020"]])

    def test_a_deferred_chain_goes_to_each_sample_that_has_its_cookie(self):
        file = job()
        file.add(22, file.words([5, 2, BASE + 1, BASE + 3]), 40, cpu=1, pid=1)
        for time, cookie in (10, 4), (20, 5), (30, 5), (50, 6):
            file.sample(time, kernel=[TEXT], chain=[KERNEL, TEXT, DEFERRED, cookie])
        whole = [hex(TEXT), "job+0x2001", "job+0x2002"]
        self.assertEqual(self.stacks(file), [[hex(TEXT)], whole, whole, [hex(TEXT)]])

    def test_a_tracepoint_among_them_has_its_user_stack_named_too(self):
        file = job(Counter(type=2, period=1, parts=USUAL | CALLCHAIN | RAW), Counter())
        file.sample(2, user=[BASE + 2], counter=1)
        file.sample(1, user=[BASE + 1])
        self.assertEqual([(record["event"], record["stack"]) for record in self.read(file)],
                         [("tick", ["job+0x2001"]), ("cpu-clock", ["job+0x2002"])])
        self.assertEqual(case.counts((self.open_file(file) / "by=event/summary.tsv").read_bytes()),
                         {"tick": 1, "cpu-clock": 1})

    def test_each_loss_has_its_cause(self):
        for others, cause in ([], "samples"), ([Counter(type=2, period=1, parts=USUAL | RAW)], "dropped"):
            file = job(Counter(), *others)
            file.sample(10, user=[BASE], cpu=1)
            file.lost(15, 1, 5)
            file.sample(20, user=[BASE], cpu=1)
            file.add(13, file.words([2]), 25, cpu=1)
            file.add(5, file.words([27, 1, 1]), 27, cpu=1)
            file.sample(30, user=[BASE], cpu=1)
            file.lost_at_end(1, 8)
            self.assertEqual(self.story(file),
                             [10, (5, cause, 1), 20, (2, "samples", 1), (None, "throttled", 1), 30, (3, cause, 1)])

    @case.tagged("slow")
    def test_many_copies_give_the_same_on_one_core_as_on_all(self):
        file = job(Counter(parts=USUAL | REGS_USER | STACK_USER, register_mask=SP_AND_IP))
        for n in range(1, 3000):
            file.sample(2 * n, user=[BASE], cpu=n % 2, registers=[0x7000, BASE + n])
        file.map(5001, 1, BASE, 0x1000, "/no/such/plugin")
        file.lost(6001, 1, 5)
        path = self.new_path("perf.data")
        path.write_bytes(file.as_file())
        question = rig.TFV, "-i", path, "stack=user/history"
        text = case.run(*question)
        self.assertEqual(re.findall(r"=> +(\w+\+\w+)", text.decode()),
                         [f"job+{0x2000 + n:#x}" if n <= 2500 else f"plugin+{n:#x}" for n in range(1, 3000)])
        self.assertEqual(case.run("taskset", "-c", min(os.sched_getaffinity(0)), *question), text)

    def write_directory(self):
        """As from perf record --threads. CPU n's part has a mapping, and samples at n + 10 and n + 20."""
        file = job(Counter(parts=USUAL | REGS_USER | STACK_USER, register_mask=SP_AND_IP))
        file.features[24] = file.words([1])
        directory = self.new_path("perf.data")
        directory.mkdir()
        (directory / "data").write_bytes(file.as_file())
        for cpu in range(3):
            file.records = []
            file.map(15 + cpu, 1, BASE, 0x1000, f"/no/such/plugin{cpu}")
            for time in 10, 20:
                file.sample(time + cpu, user=[BASE], cpu=cpu, registers=[0x7000, BASE])
            (directory / f"data.{cpu}").write_bytes(b"".join(file.records))
        return directory

    def test_the_parts_of_a_directory_are_merged(self):
        records = rig.records(self.open(self.write_directory()) / "stack=user/history.jsonl")
        self.assertEqual([(record["ts"], record["stack"][0]) for record in records],
                         [(time + cpu, frame) for time, frame in ((10, "job+0x2000"), (20, "plugin2+0x0"))
                          for cpu in range(3)])

    def test_a_bad_part_is_a_loss_and_does_not_cost_the_others(self):
        def replace_with(make):
            return lambda path: (path.unlink(), make(path))

        for spoil, left in ((lambda path: os.truncate(path, path.stat().st_size - 1), [11]), (os.unlink, []),
                            (replace_with(os.mkfifo), []), (replace_with(os.mkdir), []),
                            (replace_with(lambda path: path.symlink_to("data.0")), [])):
            directory = self.write_directory()
            spoil(directory / "data.1")
            records = rig.records(self.open(directory) / "history.jsonl")
            self.assertEqual([record["ts"] for record in records if record.get("event") == "cpu-clock"],
                             [10, *left, 12, 20, 22])
            self.assertEqual({record["cause"] for record in records if "lost" in record}, {"damaged"})

    def test_a_directory_may_have_the_kernels_symbols(self):
        file, directory = job(), self.scratch / "perf.data"
        file.sample(1, kernel=[TEXT + 0x11])
        (directory / "kcore_dir").mkdir(parents=True)
        (directory / "data").write_bytes(file.as_file())
        (directory / "kcore_dir/kallsyms").write_text(f"{TEXT + 0x10:x} T wanted\n{TEXT + 0x20:x} T _etext\n")
        self.assertEqual((self.open(directory) / "folded").read_text(), "job;wanted 1\n")

    def test_an_export_has_the_same_stacks(self):
        file = job()
        file.sample(10, kernel=[TEXT], user=[BASE + 1, BASE + 3])
        trace = self.open_file(file)
        (self.scratch / "trace.dat").write_bytes((trace / "trace.dat").read_bytes())
        self.assertEqual((trace / "folded").read_text(), f"job;job+0x2002;job+0x2001;{TEXT:#x} 1\n")
        self.assertEqual((self.open(self.scratch / "trace.dat") / "folded").read_text(), (trace / "folded").read_text())
