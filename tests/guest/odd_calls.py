# SPDX-License-Identifier: LGPL-2.1-or-later
"""Calls whose returns the kernel does not probe, and system calls that only the kernel can name."""

import json
import os

import case
import rig

PROGRAM = rig.TOOLS / "odd-calls"


def answer(path, *arguments):
    return [json.loads(line) for line in case.run(rig.TFV, f"{path}.jsonl", "--", PROGRAM, *arguments).splitlines()]


class Uretprobes(case.GuestCase):
    VIEW = f"span=function/uprobe={str(PROGRAM).replace('/', '%2F')}:descend"

    def test_past_64_nested_calls_the_outer_ones_are_spans(self):
        self.assertEqual([span["fields"]["depth"] for span in answer(f"{self.VIEW}/history", "descend", 100)],
                         list(range(64))[::-1])

    def test_after_a_longjmp_a_return_has_its_own_entry(self):
        row, totals = answer(f"{self.VIEW}/by=depth/summary", "jump", 30)
        self.assertEqual((row["keys"], row["count"], totals["unpaired"]), ({"depth": 0}, 30, 60))


class Names(case.GuestCase):
    def test_recent_calls_have_the_names_of_the_kernels_events(self):
        numbers = range(440, 500)
        events = answer("event=syscalls:sys_enter_*/filter=__syscall_nr>=440/history", "numbers", *numbers)
        names = {row["keys"]["name"] for row in answer("span=syscall/by=name/summary", "numbers", *numbers) if "keys" in row}
        self.assertTrue(events)
        self.assertEqual({event["event"].removeprefix("sys_enter_") for event in events} - names, set())

    def test_a_call_that_is_newer_than_we_are_is_named_by_its_event(self):
        def write(line):
            with open(os.open(rig.TRACEFS / "dynamic_events", os.O_WRONLY | os.O_APPEND), "w") as file:
                file.write(line)

        # No call has this number, so a probe can stand in for the event of a future one.
        write("e:syscalls/sys_enter_novel raw_syscalls.sys_enter __syscall_nr=$id:s32 if id==400\n")
        self.addCleanup(write, "-:syscalls/sys_enter_novel\n")
        rows = answer("span=syscall/filter=errno==ENOSYS/by=name/summary", "numbers", 400)
        self.assertEqual(rows[0]["keys"], {"name": "novel"})
