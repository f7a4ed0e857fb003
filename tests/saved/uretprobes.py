# SPDX-License-Identifier: LGPL-2.1-or-later
"""Calls in a program whose returns the kernel does not report."""

import itertools
import random

import case
import kernel_events as k
import traces
from traces import SECOND as S

MAX_DEPTH, TOP, FRAME = 64, 0x7ffc0000, 32
ENTRIES = {name: traces.Type(f"probe:{name}", ["unsigned long __probe_ip", "u64 __probe_sp"]) for name in "fg"}
RETURNS = {name: traces.Type(f"probe:{name}__return", ["unsigned long __probe_func", "u64 __probe_sp"]) for name in "fg"}
ADDRESSES = {"f": 0x401000, "g": 0x402000}


def enter(time, name, depth):
    return ENTRIES[name](S + time, **{"__probe_ip": ADDRESSES[name], "__probe_sp": TOP - FRAME * depth})


def leave(time, name, depth, popped=8):
    return RETURNS[name](S + time, **{"__probe_func": ADDRESSES[name], "__probe_sp": TOP - FRAME * depth + popped})


def random_program(dice, popped):
    """Its events, the spans of the calls whose returns were probed, and how many others it made."""
    events, spans, stack, calls = [], [], [], 0
    for time in itertools.count():
        chance = dice.random()
        if time > 1500 and not stack:
            return events, spans, calls - len(spans)
        if time <= 1500 and (not stack or chance < 0.66):
            stack.append((dice.choice("fg"), time))
            events.append(enter(time, stack[-1][0], len(stack) - 1))
            calls += 1
        elif chance > 0.995:
            del stack[dice.randrange(len(stack)):]
        else:
            name, start = stack.pop()
            if len(stack) < MAX_DEPTH:
                events.append(leave(time, name, len(stack), popped))
                spans.append((name, len(stack), time - start))


class Uretprobes(case.SavedCase):
    def calls(self, entries, **trace):
        return self.spans(self.open_trace(entries, **trace), "span=function", "name", "depth", "duration")

    def test_each_return_has_its_own_entry_and_depth(self):
        for seed, (machine, popped) in enumerate([("x86_64", 8), ("x86_64", 4), ("aarch64", 0)] * 2):
            events, spans, unpaired = random_program(random.Random(seed), popped)
            self.assertIn(MAX_DEPTH - 1, [depth for _, depth, _ in spans])
            self.assertEqual(self.calls(events, machine=machine), (spans, unpaired), seed)

    def test_jumps_do_not_pile_up_under_their_caller(self):
        entries = [enter(0, "g", 0), *(enter(time, "f", 1) for time in range(1, 2001)), leave(2005, "f", 1),
                   leave(2010, "g", 0)]
        self.assertEqual(self.calls(entries), ([("f", 1, 5), ("g", 0, 2010)], 1999))

    def test_a_tail_call_returns_with_its_caller(self):
        trace = self.open_trace([enter(0, "f", 0), enter(3, "g", 0), leave(10, "g", 0), leave(11, "f", 0)])
        self.assertEqual(self.spans(trace, "span=function", "name", "depth", "duration", "self"),
                         ([("g", 0, 7, 7), ("f", 0, 11, 4)], 0))

    def test_a_return_whose_entry_is_missing_takes_no_other(self):
        self.assertEqual(self.calls([enter(0, "f", 5), leave(9, "f", 4)]), ([], 1))

    def test_without_stack_pointers_calls_past_the_limit_are_unpaired(self):
        entry, end = k.probe("f"), k.return_probe("f__return")

        def recursion(start, depth):
            return [*(entry(S + start + i, **{"__probe_ip": 0x401000}) for i in range(depth)),
                    *(end(S + start + 200 - i, **{"__probe_func": 0x401000}) for i in range(min(depth, MAX_DEPTH))[::-1])]

        self.assertEqual(self.calls([*recursion(0, 100), *recursion(1000, MAX_DEPTH)]),
                         ([("f", depth, 200 - 2 * depth) for depth in range(MAX_DEPTH)[::-1]], 100))
