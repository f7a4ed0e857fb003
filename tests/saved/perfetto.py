# SPDX-License-Identifier: LGPL-2.1-or-later
"""trace.pftrace, taken apart by the field numbers that Perfetto's importer goes by."""

import case
import rig
import traces
from protobuf import decode, within
from traces import Frame, Gap

PRINT, SWITCH, GENERIC, SYS_ENTER, SYS_EXIT, GRAPH_ENTRY, GRAPH_EXIT = 3, 4, 327, 329, 330, 437, 438


class Perfetto(case.SavedCase):
    def load(self, directory):
        self.packets = within([decode((directory / "trace.pftrace").read_bytes())], 1)
        return [(event[1][0], bundle[1][0], event[2][0], max(event), decode(event[max(event)][0]))
                for bundle in within(self.packets, 1) for event in within([bundle], 2)]

    def test_it_has_every_event_to_the_nanosecond_and_the_tasks_processes(self):
        trace = self.open(case.TOUR)
        events, records = self.load(trace), rig.records(trace / "history.jsonl")
        self.assertEqual(sorted(event[:3] for event in events if event[3] not in (SYS_ENTER, SYS_EXIT)),
                         sorted((record["ts"], record["cpu"], record["pid"]) for record in records))
        self.assertEqual({thread[1][0]: thread[3][0] for thread in within(self.packets, 2, 2)},
                         {record["pid"]: record["tgid"] for record in records if record.get("tgid")})
        self.assertEqual(within(self.packets, 45, 1)[0][4], [b"x86_64"])
        first = next(record for record in records if record["event"] == "kmalloc")
        fields = within([next(event[4] for event in events if event[0] == first["ts"])], 2)
        self.assertEqual([(field[1][0].decode(), field[max(field)][0]) for field in fields][0:3:2],
                         [("call_site", first["symbols"]["call_site"].encode()),
                          ("bytes_req", first["fields"]["bytes_req"])])

    def test_a_tasks_state_is_as_its_text_has_it(self):
        trace = self.open(case.TOUR)
        states = {event[0]: event[4][4][0] for event in self.load(trace) if event[3] == SWITCH}
        letters = {
            row[1]: states[int(row[0].replace(".", ""))]
            for row in case.tsv_rows(trace / "event=sched_switch/fields=time,prev_state/history.tsv")[1:]
        }
        self.assertEqual(letters, {"R": 0, "R+": 2048, "S": 1, "D": 2, "Z": 32, "I": 1026})

    def test_a_call_is_one_slice_however_it_was_traced(self):
        raw = traces.Type("raw_syscalls:sys_enter", ["long id"]), traces.Type("raw_syscalls:sys_exit",
                                                                              ["long id", "long ret"])
        named = traces.Type("syscalls:sys_enter_read",
                            ["int __syscall_nr"]), traces.Type("syscalls:sys_exit_read", ["int __syscall_nr", "long ret"])
        calls = 4000
        for forms in [raw], [named], [raw, named], [named, raw]:
            kinds = [form[side] for _ in range(calls) for side in (0, 1) for form in forms]
            trace = self.open_trace(kind(time) for time, kind in enumerate(kinds, 1))
            for view in ".", "event=sys_*_read" if named in forms else "cpu=0":
                self.assertEqual([event[3] for event in self.load(trace / view) if event[3] != GENERIC],
                                 [SYS_ENTER, SYS_EXIT] * calls)

    def test_functions_have_their_symbols(self):
        trace = self.open(case.FIXTURES / "tour/graph.dat")
        events = sorted(self.load(trace), key=lambda event: event[:2])
        symbols = {symbol[1][0]: symbol[2][0].decode() for symbol in within(self.packets, 12, 26)}
        self.assertEqual([
            symbols[event[4][2 if event[3] == GRAPH_ENTRY else 3][0]]
            for event in events if event[3] in (GRAPH_ENTRY, GRAPH_EXIT)
        ], [record["symbols"]["func"] for record in rig.records(trace / "event=funcgraph_*/history.jsonl")])

    def test_gaps_markers_and_the_time_of_day(self):
        trace = self.open_trace(
            [traces.MARKER(10, buf="B|1|work"),
             Gap(0, 3),
             traces.MARKER(20, buf="x" * 300),
             traces.MARKER(30, buf="E")],
            notes="# wall 0 0 1000\n# wall 0 25 5000\n# wall 0 99 0\n")
        self.assertEqual([event[3] for event in self.load(trace)], [PRINT, GENERIC, PRINT])
        self.assertEqual([bundle[3] for bundle in within(self.packets, 1)], [[0], [1]])
        self.assertEqual([event[23] for event in within(self.packets, 11)], [[b"CPU 0 lost 3 events (overrun)"]])
        self.assertEqual([clock[2][0] for clock in within(self.packets, 6, 1)], [10, 1010, 25, 5025])

    def samples(self):
        """The time, counter, CPU, pid, mode and frames of each. An id counts until its sequence is cleared."""
        found, sequences = [], {}
        for packet in self.packets:
            if packet[13] == [1] and packet[59]:
                sequences[packet[10][0]] = {"counter": within([packet], 59, 12, 1)[0][10][0].decode()}
            for sample in within([packet], 66):
                known = sequences[packet[10][0]]
                for kind in 5, 6, 7, 16, 17, 19:
                    for message in within([packet], 12, kind):
                        self.assertIs(known.setdefault((kind, message[1][0]), message), message)
                frames = [known[6, frame] for frame in known[7, sample[4][0]][2]]
                mappings = [known[19, frame[3][0]] for frame in frames]
                found.append((packet[8][0], known["counter"], sample[1][0], sample[3][0], sample[5][0], [
                    (known[5, frame[2][0]][2][0].decode(), known[17, mapping[7][0]][2][0].decode(),
                     known[16, mapping[2][0]][2][0].hex()) for frame, mapping in zip(frames, mappings)]))
        return sorted(found)

    def test_samples_have_their_named_stacks_and_are_no_ftrace_events(self):
        programs, marker = traces.Programs({"/lib/libz.so": "00ab"}), traces.MARKER(50, buf="m")
        samples = [*programs.sample(10, user=[Frame("inflate", "/lib/libz.so"), "main"], kernel=[traces.address(0)]),
                   Gap(0, 3, "samples", 20), *programs.sample(20, user=["main"], kind=traces.sample_type("cycles")),
                   *programs.sample(30, cpu=1, task=2, user=[Frame(None)], truncated=True)]
        trace = self.open_trace([marker, programs.user_stack(marker, ["say"])], samples=samples, notes=programs.notes(),
                                symbols=["do_read"])
        events, main = self.load(trace), ("main", "usr/bin/job", "")
        self.assertEqual([event[4][1] for event in events], [[b"print"], [b"user_stack"]])
        self.assertIn(b"say", within([events[1][4]], 2)[0][3][0])
        self.assertEqual(self.samples(), [
            (10, "cpu-clock", 0, 1, 1, [main, ("inflate", "lib/libz.so", "00ab"), ("do_read", "kernel", "")]),
            (20, "cycles", 0, 1, 2, [main]),
            (30, "cpu-clock", 1, 2, 2, [("[truncated]", "[unknown]", ""), ("job+0x1030", "usr/bin/job", "")])])
        self.assertEqual([event[23] for event in within(self.packets, 11)], [[b"CPU 0 lost 3 samples (samples)"]])
        self.assertEqual({bundle[3][0] for bundle in within(self.packets, 1)}, {0})

    def test_samples_keep_their_stacks_from_one_batch_to_the_next(self):
        programs, names = traces.Programs(), [f"f{time % 701}" for time in range(5000)]
        samples = [part for time, name in enumerate(names) for part in programs.sample(time + 1, time % 2, user=[name])]
        self.load(self.open_trace([], samples=samples, notes=programs.notes()))
        self.assertGreater(sum(bool(packet[59]) for packet in self.packets), 1)
        self.assertEqual([sample[-1][0][0] for sample in self.samples()], names)
