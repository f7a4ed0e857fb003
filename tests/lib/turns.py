# SPDX-License-Identifier: LGPL-2.1-or-later
"""Checks the user stacks of tests/tools/turns, whose every call says which stack it must have."""

import json
import subprocess
from typing import Any, Iterable, Optional

import case
import rig

TURNS = rig.TOOLS / "turns"
TRUNCATED = "[truncated]"


def way_of(stack: list[str]) -> Optional[int]:
    """None if it is truncated. A whole one goes from call() to the start of its thread."""
    if stack[-1] == TRUNCATED:
        assert not any(name.startswith("way_") for name in stack), stack
        return None
    way, outer, *start = stack[stack.index("call") + 1:]
    assert outer == "take_turns" and len(start) == 2, stack
    return int(way.removeprefix("way_"))


class TurnsCase(case.LiveCase):
    def trace(self, view: str, *command: object) -> tuple[list[Any], str]:
        """The records of a command's trace, and what tfv said."""
        output = self.new_path("out")
        result = case.tfv("-o", output, f"{view}/history.jsonl", "--", *command, stdin=subprocess.DEVNULL, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        return rig.records(output), result.stderr

    def hold_turns(self, program: object = TURNS) -> "subprocess.Popen[bytes]":
        turns = self.spawn(program, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert turns.stdout
        turns.stdout.readline()
        return turns

    def order(self, turns: "subprocess.Popen[bytes]", rounds: int, threads: int = 1, nap: int = 0) -> None:
        assert turns.stdin and turns.stdout
        turns.stdin.write(f"{rounds} {threads} {nap}\n".encode())
        self.assertEqual(turns.stdout.readline(), b"ready\n")

    def start_reader(self, path: str) -> "subprocess.Popen[bytes]":
        reader = self.spawn(rig.TFV, "-o", "answer", f"start/{path}", stderr=subprocess.PIPE)
        rig.await_tracing(reader.pid)
        return reader

    def finish(self, reader: "subprocess.Popen[bytes]") -> tuple[list[Any], str]:
        said = reader.communicate()[1].decode()
        return [json.loads(line) for line in case.lines_of(self.scratch / "answer")], said

    def count_closes(self, records: Iterable[Any]) -> tuple[int, int]:
        """How many of its close() calls have whole stacks, and how many truncated ones. None has another's."""
        whole = truncated = 0
        for record in records:
            if record.get("fields", {}).get("fd") not in range(1000, 1004):
                continue
            way = way_of(record["stack"])
            self.assertIn(way, (None, record["fields"]["fd"] - 1000), record)
            whole, truncated = whole + (way is not None), truncated + (way is None)
        return whole, truncated

    def count_in_order(self, records: Iterable[Any]) -> tuple[int, int]:
        """The same for events that each call of call() has one of, which are told apart by counting."""
        ways: dict[int, list[Optional[int]]] = {}
        for record in records:
            ways.setdefault(record["pid"], []).append(way_of(record["stack"]))
        whole = [(way, index % 4) for own in ways.values() for index, way in enumerate(own) if way is not None]
        self.assertEqual([pair for pair in whole if pair[0] != pair[1]], [])
        return len(whole), sum(map(len, ways.values())) - len(whole)
