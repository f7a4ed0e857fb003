# SPDX-License-Identifier: LGPL-2.1-or-later
"""The records of perf record --switch-events, in made-up files."""

import case
import kernel_events as k
import traces
from kernel_events import switch
from perf_files import CPU, IDENTIFIER, RAW, TID, TIME, PerfFile
from rig import records
from traces import SECOND as S

IDS = {k.SWITCH: 700, k.WAKEUP: 701}
CONTEXT_SWITCH, EXIT, SWITCH, SWITCH_CPU_WIDE, OUT, PREEMPTED = 26, 4, 14, 15, 1 << 13, 1 << 14


class SwitchFile(PerfFile):
    def __init__(self, is_cpu_wide=False, has_switch_records=True):
        super().__init__()
        self.is_cpu_wide, self.has_switch_records = is_cpu_wide, has_switch_records
        self.flags += [CONTEXT_SWITCH] * has_switch_records

    def attributes(self):
        flags = sum(1 << bit for bit in self.flags)
        return [self.pack("IIQQQQQ", 2, 112, 700, 1, IDENTIFIER | TID | TIME | CPU | RAW, 0, flags).ljust(112, b"\0")]

    def tracing_data(self):
        formats = b"".join(traces.sized(kind.format(number)) for kind, number in IDS.items())
        return (b"\x17\x08Dtracing0.6\0" + self.pack("BBI", 0, 8, 4096) + b"header_page\0" +
                traces.sized(traces.HEADER_PAGE) + b"header_event\0" + traces.sized("") + self.pack("II", 0, 1) +
                b"sched\0" + self.pack("I", len(IDS)) + formats + bytes(16))

    def sample(self, event, local_pid=None):
        pid, raw = local_pid or event.values["common_pid"], event.type.pack({"common_type": IDS[event.type], **event.values})
        self.records.append(self.record(9, self.pack("QiiQIII", 1, pid, pid, event.time, event.cpu, 0, len(raw)) + raw))

    def of_task(self, kind, misc, body, time, pid, cpu):
        body += self.pack("iiQIIQ", pid, pid, time, cpu, 0, 1)
        if self.has_switch_records:
            self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def half(self, time, pid, misc=0, cpu=0):
        self.of_task(SWITCH_CPU_WIDE if self.is_cpu_wide else SWITCH, misc, bytes(8 * self.is_cpu_wide), time, pid, cpu)

    def exit(self, time, pid, cpu=0):
        self.of_task(EXIT, 0, self.pack("iiiiQ", pid, 1, pid, 1, time), time, pid, cpu)


class SwitchRecords(case.SavedCase):
    def open_file(self, file):
        path = self.new_path("perf.data")
        path.write_bytes(file.as_pipe())
        return self.open(path)

    def stretches(self, trace, kind, *names):
        spans, unfinished = self.spans(trace, f"span={kind}", "pid", "start", "duration", *names)
        return [(pid, start - S, *rest) for pid, start, *rest in spans], unfinished

    def test_they_alone_give_every_kind(self):
        for is_cpu_wide in False, True:
            file = SwitchFile(is_cpu_wide)
            file.comm(1, 5, "app")
            for time, misc, cpu in (0, 0, 0), (10, OUT | PREEMPTED, 0), (30, 0, 1), (60, OUT, 1), (100, 0, 0), (150, OUT, 0):
                file.half(S + time, 5, misc, cpu)
            trace = self.open_file(file)
            self.assertEqual(self.stretches(trace, "oncpu", "cpu", "comm"),
                             ([(5, 0, 10, 0, "app"), (5, 30, 30, 1, "app"), (5, 100, 50, 0, "app")], 0))
            self.assertEqual(self.stretches(trace, "offcpu", "state"), ([(5, 10, 20, "R"), (5, 60, 40, "?")], 1))
            self.assertEqual(self.stretches(trace, "runqueue", "preempted"), ([(5, 10, 20, 1)], 0))
            self.assertEqual([span[1:] for span in self.stretches(trace, "state", "state")[0] if span[2]],
                             [(0, 10, "running"), (10, 20, "runnable"), (30, 30, "running"), (60, 40, "unknown"),
                              (100, 50, "running")])
            self.assertEqual((trace / "history").read_text(), "")
            self.assertEqual({message.split(",")[0] for message in trace.messages()},
                             {"span=runqueue needs sched:sched_wakeup or sched:sched_waking"})

    def both(self, **how):
        """Task 5 sleeps, is woken by 6, and follows it on the CPU. 9 is not traced, unless the file is of the whole CPU."""
        file = SwitchFile(**how)
        for time, before, state, after in (0, 6, "S", 5), (10, 5, "D", 9), (20, 9, "R", 6), (50, 6, "R", 5), (80, 5, "S", 9):
            if before == 6 and time:
                for echo in range(1 if file.is_cpu_wide else 2):
                    file.sample(k.WAKEUP(S + 3000 * (40 + echo), 0, 6, pid=5))
            if before != 9 or file.is_cpu_wide:
                file.sample(switch(S + 3000 * time, 0, before, state, after))
                file.half(S + 3000 * time + 1, before, OUT | PREEMPTED * (state == "R"))
            if after != 9 or file.is_cpu_wide:
                file.half(S + 3000 * time + 2, after)
        return self.open_file(file)

    def test_with_sched_switch_nothing_counts_twice(self):
        for is_cpu_wide in False, True:
            trace = self.both(is_cpu_wide=is_cpu_wide)
            self.assertEqual(self.stretches(trace, "offcpu/pid=5", "state"), ([(5, 30000, 120000, "D")], 1))
            self.assertEqual(self.stretches(trace, "runqueue/pid=5", "waker"), ([(5, 120000, 30000, 6)], 0))
            self.assertEqual(self.stretches(trace, "oncpu/pid=5"), ([(5, 0, 30000), (5, 150000, 90000)], 0))
            self.assertEqual(bool(records(trace / "span=state/pid=9/history.jsonl")), is_cpu_wide)

    def test_no_other_file_shows_them(self):
        with_records, without = self.both(), self.both(has_switch_records=False)
        for name in "history", "history.csv", "fields", "metadata", "trace.dat", "trace.perf", "backward":
            self.assertEqual((with_records / name).read_bytes(), (without / name).read_bytes(), name)
        self.assertEqual(*((trace / "status").read_text().partition("\ndaemon:")[0] for trace in (with_records, without)))

    def test_a_run_ends_with_the_exit_of_its_task(self):
        file = SwitchFile()
        file.half(S, 5)
        file.exit(S + 40, 5)
        file.half(S + 50, 6)
        file.sample(switch(S + 60, 0, 6, "S", 5))
        file.half(S + 61, 6, OUT)
        file.half(S + 90, 6)
        trace = self.open_file(file)
        self.assertEqual(self.stretches(trace, "oncpu/pid=5"), ([(5, 0, 40)], 0))
        self.assertEqual(self.stretches(trace, "offcpu/pid=5"), ([], 0))

    def test_a_loss_among_them_breaks_a_span_once(self):
        file = SwitchFile()
        file.half(S, 5, OUT)
        file.lost(S + 5, 0, 7)
        for time, misc in (10, 0), (20, OUT), (50, 0):
            file.half(S + time, 5, misc)
        trace = self.open_file(file)
        self.assertEqual(self.stretches(trace, "offcpu"), ([(5, 20, 30)], 1))
        self.assertEqual(records(trace / "span=offcpu/summary.jsonl")[-1]["lost"], 7)

    def test_in_a_pid_namespace_they_are_of_the_task_that_the_samples_name(self):
        file = SwitchFile()
        file.sample(switch(S, 0, 5000, "S", 0), local_pid=5)
        file.half(S + 1, 5, OUT)
        file.half(S + 70, 5)
        self.assertEqual(self.stretches(self.open_file(file), "offcpu"), ([(5000, 0, 70)], 0))

    def test_a_wake_up_counts_once_whether_or_not_it_comes_twice(self):
        for echoes in 0, 1:
            file = SwitchFile()
            file.half(S, 6, cpu=1)
            for time in range(S, S + 10**6, 10**5):
                file.half(time + 1, 5, OUT)
                for echo in range(1 + echoes):
                    file.sample(k.WAKEUP(time + 10000 * (1 + echo), 1, 6, pid=5))
                file.half(time + 50000, 5)
            spans, unfinished = self.stretches(self.open_file(file), "runqueue/pid=5")
            self.assertEqual(([duration for _, _, duration in spans], unfinished), ([40000] * 10, 0), echoes)

    def test_so_it_does_in_a_file_without_them_wherever_its_chunks_end(self):
        for padding in range(8):
            file = SwitchFile(has_switch_records=False)
            for pid in range(padding):
                file.sample(k.WAKEUP(S, 0, 6, pid=100 + pid))
            for time in range(S, S + 300 * 10**5, 10**5):
                file.sample(switch(time + 1, 0, 5, "S", 6))
                file.sample(k.WAKEUP(time + 10000, 0, 6, pid=5))
                file.sample(k.WAKEUP(time + 10300, 0, 6, pid=5))
                file.sample(switch(time + 50000, 0, 6, "S", 5))
            spans, unfinished = self.stretches(self.open_file(file), "runqueue/pid=5")
            self.assertEqual(([duration for _, _, duration in spans], unfinished), ([40000] * 300, 0), padding)
