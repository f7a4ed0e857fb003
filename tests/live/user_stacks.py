# SPDX-License-Identifier: LGPL-2.1-or-later
"""Whole user stacks under stack=user. Unless a test is about loss, its calls fit in a ring of perf's of 2 MiB."""

import collections
import os
import resource
import shutil
import signal
import subprocess

import case
import rig
from case import run
from turns import TRUNCATED, TURNS, TurnsCase, way_of

CLOSES = "event=sys_enter_close/stack=user"


class Started(TurnsCase):
    @case.tagged("kernel")
    def test_each_event_of_a_commands_threads_has_its_own_stack(self):
        records, said = self.trace(CLOSES, TURNS, 7, 4)
        self.assertEqual((self.count_closes(records), said), ((112, 0), ""))

    @case.tagged("kernel", "slow")
    def test_a_filter_in_the_kernel_takes_no_stack_from_another_event(self):
        records, _ = self.trace(f"{CLOSES}/filter=fd==1002", TURNS, 100)
        self.assertEqual(self.count_closes(records), (100, 0))

    @case.tagged("kernel", "slow")
    def test_many_calls_share_one_counter_whose_own_filter_is_not_theirs(self):
        for view in "event=sys_enter_*", "event=sys_enter_*,raw_syscalls:sys_enter/filter=fd>=1000":
            records, said = self.trace(f"{view}/stack=user", TURNS, 8)
            self.assertEqual((self.count_closes(records), said), ((32, 0), ""))

    @case.tagged("kernel", "slow")
    def test_a_span_has_the_stack_of_its_beginning(self):
        records, _ = self.trace("span=syscall/stack=user", TURNS, 4, 2)
        self.assertEqual(self.count_closes(records), (32, 0))
        self.assertEqual(self.count_in_order(record for record in records if record["fields"]["name"] == "getppid"), (32, 0))

    @case.tagged("kernel")
    def test_a_wait_has_the_stack_that_it_waited_in(self):
        records, _ = self.trace("span=offcpu/stack=user", TURNS, 2, 2, 2000)
        naps = [record for record in records if "usleep" in record.get("stack", [])]
        self.assertEqual({way_of(record["stack"]) for record in naps}, {0, 1, 2, 3})

    @case.tagged("slow")
    def test_both_stacks_come_together_by_each_clock_that_perf_has(self):
        for clock in "mono_raw", "perf":
            records, _ = self.trace(f"clock={clock}/event=sys_enter_close/stack=kernel,user", TURNS, 10)
            self.assertEqual(self.count_closes(records), (40, 0))
            self.assertIn("do_syscall_64", records[-1]["stack"])

    @case.tagged("slow")
    def test_by_another_clock_they_are_truncated_and_still_named(self):
        for clock in "local", "boot":
            records, said = self.trace(f"clock={clock}/{CLOSES}", TURNS, 2, 1, 1000)
            self.assertEqual(self.count_closes(records), (0, 8))
            self.assertRegex(" ".join(records[-1]["stack"]), r"^\w*close \[truncated\]$")
            self.assertIn("clock=mono", said)

    @case.tagged("kernel", "slow")
    def test_what_perf_loses_is_truncated_and_told_and_the_next_are_whole_again(self):
        turns = self.hold_turns()
        reader = self.start_reader(f"follow={turns.pid}/buffer=4M/event=sys_enter_close,sys_enter_getppid/stack=user/"
                                   "events.jsonl")
        rig.pause(reader.pid)
        os.sched_setaffinity(turns.pid, {rig.LAST_CPU})
        self.order(turns, 200, 2)
        reader.send_signal(signal.SIGCONT)
        rig.wait_for(lambda: TRUNCATED in (self.scratch / "answer").read_text(), "a truncated stack")
        self.order(turns, 5)
        turns.communicate()
        records, said = self.finish(reader)
        whole, truncated = self.count_closes(records)
        self.assertTrue(whole > 10 and truncated > 100, (whole, truncated))
        self.assertEqual(self.count_closes(records[-30:]), (15, 0))
        self.assertIn("faster than they could be unwound", said)

    @case.tagged("kernel", "slow", "plain")
    def test_in_a_flood_no_stack_is_another_events(self):
        records, _ = self.trace(f"buffer=16M/{CLOSES}", TURNS, rig.scaled(2000), 4)
        self.assertGreater(self.count_closes(records)[0], 0)

    @case.tagged("slow")
    def test_with_too_few_descriptors_for_perf_the_trace_goes_on(self):
        threads = "import sys, threading as t; e = t.Event(); [t.Thread(target=e.wait).start() for _ in range(600)]; " \
                  "print(flush=True); sys.stdin.read(); e.set()"
        crowd, turns = self.spawn("/usr/bin/python3", "-c", threads, stdin=subprocess.PIPE, stdout=subprocess.PIPE), \
            self.hold_turns()
        crowd.stdout.readline()
        resource.setrlimit(resource.RLIMIT_NOFILE, (512 + 8 * os.cpu_count(),) * 2)
        reader = self.start_reader(f"follow={crowd.pid},{turns.pid}/{CLOSES}/events.jsonl")
        self.order(turns, 2)
        turns.communicate(), crowd.communicate()
        records, said = self.finish(reader)
        self.assertEqual(self.count_closes(records), (0, 8))
        self.assertRegex(said, r"\[truncated\]: .*ulimit -n")

    @case.tagged("slow")
    def test_an_export_has_them_after_the_program_has_gone(self):
        run(rig.TFV, "-o", "trace.dat", f"{CLOSES}/trace.dat", "--", shutil.copy(TURNS, "./turns"), 10)
        os.remove("turns")
        self.assertEqual(self.count_closes(rig.records(self.open("trace.dat") / "stack=user/history.jsonl")), (40, 0))
        self.assertEqual(run("trace-cmd", "report", "trace.dat").count(b"fd: 0x000003e"), 40)
        for name in "trace.dat", "trace.perf":
            again = self.new_path(name)
            again.write_bytes((self.open("trace.dat") / name).read_bytes())
            closes = rig.records(self.open(again) / "filter=fd>=1000/stack=user/history.jsonl")
            self.assertEqual((len(closes), min(len(record["stack"]) for record in closes)), (40, 6), name)


@case.tagged("slow")
class Mounted(TurnsCase):
    def start(self, options):
        self.turns = self.hold_turns(shutil.copy(TURNS, "./turns"))
        self.view = self.mount(rig.TRACEFS, f"enable=sys_enter_close,follow={self.turns.pid},{options}")

    def remount(self, options):
        run(rig.HELPER, "none", self.view.path, "-o", f"rw,remount,{options}")

    def history(self, source=None):
        return rig.records((source or self.view) / "stack=user/history.jsonl")

    @case.tagged("kernel")
    def test_every_reading_of_a_mount_has_the_same_stacks(self):
        self.start("stack=user")
        self.order(self.turns, 10, 2)
        first = self.history()
        self.assertEqual((self.count_closes(first), self.view.status("clock")), ((80, 0), "mono"))
        self.assertEqual(self.history(), first)
        self.turns.communicate()
        self.assertEqual(rig.records(self.view / "stack=user/events.jsonl"), first)

    def test_a_recording_has_them_after_the_program_has_gone(self):
        self.start("stack=user,record=r")
        self.order(self.turns, 25)
        self.view.unmount()
        os.remove("turns")
        self.assertEqual(self.count_closes(self.history(self.open("r"))), (100, 0))

    def test_they_stay_whole_as_a_remount_changes_events_size_and_tasks(self):
        self.start("stack=user")
        for count, options in enumerate(["enable=sys_enter_close+sys_exit_close", "buffer=2M", "enable=sys_enter_c*se"], 1):
            self.remount(options)
            self.order(self.turns, 5)
            self.assertEqual(self.count_closes(self.history()), (20 * count, 0), options)
        other = self.hold_turns()
        self.remount(f"follow={other.pid}")
        self.order(other, 5)
        self.assertEqual(self.count_closes(event for event in self.history() if event.get("tgid") == other.pid), (20, 0))

    def test_an_event_that_was_on_before_perf_is_truncated_until_it_is_given_again(self):
        self.start("clock=mono")
        self.remount("stack=user")
        self.order(self.turns, 5)
        self.assertEqual(self.count_closes(self.history()), (0, 20))
        self.assert_told(self.view, "take it away")
        self.remount("enable=")
        self.remount("enable=sys_enter_close")
        self.order(self.turns, 5)
        self.assertEqual(self.count_closes(self.history()), (20, 20))

    def test_a_remount_keeps_the_clock_and_so_the_events(self):
        self.start("")
        self.order(self.turns, 5)
        self.remount("stack=user")
        self.assertEqual((len(self.history()), self.view.status("clock")), (20, "local"))
        self.assert_told(self.view, "clock=mono")


@case.tagged("slow", "plain")
class Oracle(TurnsCase):
    """libdwfl unwinds each system call of the same run, through ptrace. TFV_PROCESSES sets the script's length."""

    def compare(self, *command):
        if not (rig.TOOLS / "dwfl-calls").exists():
            self.skipTest("needs libdw and x86-64")
        task = self.spawn("sh", "-c", 'echo; read -r line; exec "$@"', "sh", *command, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE)
        task.stdout.readline()
        with open("oracle", "wb") as output:
            oracle = self.spawn(rig.TOOLS / "dwfl-calls", task.pid, stdout=output, stderr=subprocess.PIPE)
        self.assertEqual(oracle.stderr.readline(), b"attached\n")
        reader = self.start_reader(f"follow={task.pid}/event=raw_syscalls:sys_enter/stack=user/"
                                   "fields=pid,id,stack.raw,stack/events.tsv")
        task.communicate(b"\n")
        self.assertEqual((oracle.wait(), reader.wait()), (0, 0))
        theirs, ours = collections.defaultdict(list), collections.defaultdict(list)
        for pid, number, *addresses in map(str.split, (self.scratch / "oracle").read_text().splitlines()):
            theirs[pid].append((number, [int(address, 16) for address in addresses]))
        for pid, number, raw, names in case.tsv_rows(self.scratch / "answer")[1:]:
            addresses = [int(word.strip("<>"), 16) for word in raw.split("\\n") if word.startswith("<")]
            ours[pid].append((number, addresses, names))
        self.assertEqual(ours.keys(), theirs.keys())
        return self.count([pair for pid in ours for pair in zip(reversed(ours[pid]), reversed(theirs[pid]))])

    def count(self, pairs):
        counts, cuts = collections.Counter(), collections.Counter()
        for (number, addresses, names), (their_number, expected) in pairs:
            self.assertEqual(number, their_number)
            if names.endswith(TRUNCATED):
                self.assertEqual(addresses, expected[:len(addresses)], names)
                counts["truncated"] += 1
                cuts[number, names.split("\\n")[-2]] += 1
            elif addresses == expected:
                counts["equal"] += 1
            else:
                # These have no table at their system calls, so libdwfl stops there, or guesses by frame pointers.
                self.assertRegex(names, "^(clone|__restore_rt)")
                self.assertEqual(addresses[0], expected[0], names)
                counts["where libdwfl has no table"] += 1
        print(dict(counts), dict(cuts))
        self.assertGreater(counts["equal"], 0.9 * len(pairs))
        return counts

    def test_c(self):
        self.compare(TURNS, 10)

    def test_cxx(self):
        self.compare("sh", "-c", 'trap "" USR2; exec "$0"', rig.TOOLS / "stack-tour-cxx")

    def test_a_signals_return(self):
        self.assertNotIn("truncated", self.compare("sh", "-c", "trap : USR1; kill -USR1 $$"))

    def test_python(self):
        self.compare("/usr/bin/python3", "-c", "import json, decimal, argparse")

    def test_a_script_of_short_processes(self):
        self.compare("sh", "-c", 'for i in $(seq "$0"); do /bin/true; done', os.environ.get("TFV_PROCESSES", 5))
