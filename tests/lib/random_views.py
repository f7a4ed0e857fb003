# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeded stacks of views, against filtering the whole JSON."""

import fnmatch
import operator
import random
import re
from urllib.parse import quote

import rig

OTHER_PIDS = {"sched_switch": ["prev_pid", "next_pid"], "sched_waking": ["pid"], "sched_wakeup": ["pid"]}
OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
             ">=": operator.ge, "&": operator.and_}


def draw_view(generator, events, is_backward):
    """Gives a view, and what it keeps."""
    a, b = generator.choice(events), generator.choice(events)
    name = generator.choice([name for name, value in a["fields"].items() if isinstance(value, int)] or ["none"])
    number, sign = a["fields"].get(name, 0) % (1 << 15), generator.choice(list(OPERATORS))
    span = generator.randrange(events[-1]["ts"] - events[0]["ts"] + 1) // 1000
    pids = {a["pid"], b["pid"]}
    views = [
        (f"event={a['system']}:{a['event']},{b['event'][:4]}*",
         lambda e: (e["system"], e["event"]) == (a["system"], a["event"]) or e["event"].startswith(b["event"][:4])),
        (f"pid={a['pid']},{b['pid']}",
         lambda e: pids & {e["pid"], *(e["fields"][field] for field in OTHER_PIDS.get(e["event"], []))}),
        (f"comm={quote(a['comm'][:-1], safe='')}?*", lambda e: fnmatch.fnmatchcase(e["comm"], a["comm"][:-1] + "?*")),
        (f"cpu={a['cpu']},{b['cpu']}-{b['cpu'] + 1}", lambda e: e["cpu"] in (a["cpu"], b["cpu"], b["cpu"] + 1)),
        (f"filter=CPU & CPUS{{{a['cpu']},{b['cpu']}}}", lambda e: e["cpu"] in (a["cpu"], b["cpu"])),
        (f"since={a['time']}", lambda e: e["ts"] >= a["ts"]),
        (f"until={a['time']}", lambda e: e["ts"] <= a["ts"]),
        (f"after={a['pos']}", lambda e: e["index"] < a["index"] if is_backward else e["index"] > a["index"]),
    ]
    if all(isinstance(e["fields"].get(name, 0), int) for e in events) and number < 128:
        views.append((f"filter={name} {sign} {number}",
                      lambda e: name in e["fields"] and OPERATORS[sign](e["fields"][name], number)))
    if "__probe_ip" in a["fields"] and (function := re.match(r"\((\w+)\+", a["text"])):
        views.append((f"filter=__probe_ip.function == {function[1]}",
                      lambda e: "__probe_ip" in e["fields"] and e["text"].startswith(function[0])))
    if "." in a["time"]:
        micros = (a["ts"] + 500) // 1000
        views.append((f"until={micros // 10**6}.{micros % 10**6:06}", lambda e: (e["ts"] + 500) // 1000 <= micros))
        spelling = generator.choice([f"{span}US", f"{span / 10**3:.3f}ms", f"{span / 10**6:.6f}s"])
        views.append((f"last={spelling}", lambda e: e["ts"] >= events[-1]["ts"] - span * 1000))
    return generator.choice(views)


def check(root, rounds, has_fixed_names=True):
    generator, everything = random.Random(1), rig.records(root / "history.jsonl")
    events = [record for record in everything if "event" in record]
    for index, record in enumerate(events):
        record["index"] = index
    found = 0
    for _ in range(rounds):
        is_backward = generator.random() < 0.5
        stack = [draw_view(generator, events, is_backward) for _ in range(generator.randint(1, 3))]
        stack = [view for view in stack if has_fixed_names or not view[0].startswith("comm=")]
        if not stack:
            continue
        names = [name for name, _ in stack]
        expected = [e["pos"] for e in events if all(keeps(e) for _, keeps in stack)]
        if generator.random() < 0.3:
            count = generator.randrange(30)
            names.insert(generator.randrange(len(names)), f"last={count}")
            expected = expected[max(len(expected) - count, 0):]
        got = rig.records(root.joinpath(*names, "backward.jsonl" if is_backward else "history.jsonl"))
        assert [e["pos"] for e in got if "pos" in e] == expected[::-1 if is_backward else 1], (names, is_backward)
        if all(name.startswith(("event", "pid", "comm", "filter")) for name in names):
            assert len(got) - len(expected) == len(everything) - len(events), f"{names} hides a loss"
        found += bool(expected)
    assert found > rounds / 4
