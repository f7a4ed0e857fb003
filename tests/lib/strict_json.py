# SPDX-License-Identifier: LGPL-2.1-or-later
"""history.jsonl passes a strict parser, and says what history does."""

import json
from typing import Any, NoReturn

KEYS = ["ts", "time", "cpu", "pid", "comm", "tgid", "system", "event", "fields", "text", "symbols", "stack", "pos"]
OPTIONAL = {"tgid", "symbols", "stack"}


def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def refuse(value: str) -> NoReturn:
    raise ValueError(value)


def check(directory: Any) -> None:
    text = (directory / "history").read_bytes().decode(errors="replace")
    at = 0
    positions = set()
    for line in (directory / "history.jsonl").read_bytes().splitlines():
        record = json.loads(line.decode(), object_pairs_hook=no_repeats, parse_constant=refuse, parse_float=refuse)
        if "lost" in record:
            assert list(record) == ["lost", "cause", "cpu", "ts"], record
            count = "" if record["lost"] is None else f"{record['lost']} "
            at = text.index(f"CPU:{record['cpu']} [LOST {count}EVENTS]\n", at) + 1
            continue
        assert list(record) == [key for key in KEYS if key in record or key not in OPTIONAL], record
        assert all(symbol in record["text"] for symbol in record.get("symbols", {}).values()), record
        assert int(record["time"].replace(".", "")) == record["ts"], record
        assert record["pos"] not in positions
        positions.add(record["pos"])
        at = text.index(f"-{record['pid']:<7} [{record['cpu']:03}] ", at)
        at = text.index(record["text"] + "\n", at) + len(record["text"]) + 1
    assert positions
