# SPDX-License-Identifier: LGPL-2.1-or-later
"""What perf says of a file, in a form that can be compared with our records."""

import re
from typing import Any, Iterable

import case
from rig import Record

Event = tuple[int, int, Any, int, str]


def perf(*words: object, **options: Any) -> bytes:
    return case.run("perf", *words, **options)


def script(path: object) -> list[Event]:
    text = perf("script", "-i", path, "--ns", "-G", "-F", "pid,tid,cpu,time,event").decode()
    return sorted((int(seconds + fraction), int(cpu), int(tgid), int(pid), event)
                  for tgid, pid, cpu, seconds, fraction, event in re.findall(
                      r"(\d+)/(\d+) +\[(\d+)\] +(\d+)\.(\d+): +\w+:(\w+):", text))


def events_of(records: Iterable[Record]) -> list[Event]:
    return [(record["ts"], record["cpu"], record.get("tgid"), record["pid"], record["event"]) for record in records
            if "lost" not in record and not record["event"].endswith("_stack")]
