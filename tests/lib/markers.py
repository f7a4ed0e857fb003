# SPDX-License-Identifier: LGPL-2.1-or-later
"""The one check of numbered markers, as tests/tools/markers.c writes them: in text, in JSON or from trace-cmd."""

import enum
import json
import os
import re
from typing import IO, Optional, Union

MARKER = re.compile(rb'[ "]m (\d+) ([0-9a-f]{8})(?:$|\\n")')
TEXT_LOSS = re.compile(rb"CPU:\d+ \[LOST (?:(\d+) )?EVENTS\]")


class Gaps(enum.Enum):
    """What must come before a jump in the numbers."""
    COUNTED = "loss records that add up to it, or one with no count"
    MARKED = "a loss record"
    ANYWHERE = "nothing, since drops are told only when they are noticed"


class Account:
    """What one reader has had of one writer's markers. A torn or repeated one, or a silent jump, is a ValueError."""

    def __init__(self, gaps: Gaps = Gaps.MARKED, first: Optional[int] = None) -> None:
        self.gaps = gaps
        self.next = first
        self.delivered = self.lost = self.counted_gaps = self.uncounted_gaps = 0
        self.told: list[Optional[int]] = []

    def add_loss(self, count: Optional[int]) -> None:
        self.told.append(count)
        self.lost += count or 0
        self.counted_gaps += count is not None
        self.uncounted_gaps += count is None

    def reach(self, number: int) -> None:
        """Checks what has been told of the markers before this one."""
        missing = 0 if self.next is None else number - self.next
        if missing < 0:
            raise ValueError(f"{number} is repeated or out of order: {self.next} was next")
        if self.gaps is Gaps.COUNTED:
            is_told = None in self.told or self.next is None or missing == sum(filter(None, self.told))
        else:
            is_told = not missing or bool(self.told) or self.gaps is Gaps.ANYWHERE
        if not is_told:
            raise ValueError(f"{missing} are missing before {number}, and the loss records say {self.told}")
        self.next, self.told = number, []

    def add_line(self, line: bytes) -> None:
        if marker := MARKER.search(line):
            number = int(marker[1])
            if int(marker[2], 16) != number ^ 0xffffffff:
                raise ValueError(f"torn: {line!r}")
            if number != self.next or self.told:
                self.reach(number)
            self.next = number + 1
            self.delivered += 1
        elif loss := TEXT_LOSS.fullmatch(line):
            self.add_loss(int(loss[1]) if loss[1] else None)
        elif line.startswith(b'{"lost":'):
            self.add_loss(json.loads(line)["lost"])
        else:
            raise ValueError(f"neither a marker nor a loss record: {line!r}")


def account(text: Union[bytes, "os.PathLike[str]"], gaps: Gaps = Gaps.MARKED) -> tuple[int, int]:
    """How many markers were delivered, and how many were counted as lost."""
    if not isinstance(text, bytes):
        with open(text, "rb") as file:
            text = file.read()
    result = Account(gaps)
    for line in text.splitlines():
        result.add_line(line)
    return result.delivered, result.lost


def text_of(number: int) -> bytes:
    return b"m %d %08x" % (number, number ^ 0xffffffff)


def read_through(stream: IO[bytes], number: int) -> bytes:
    """A stream's lines, up to that marker's."""
    lines, wanted = [], text_of(number)
    for line in stream:
        lines.append(line)
        if wanted in line:
            return b"".join(lines)
    raise EOFError(f"marker {number} never came")


def has_marker(path: "os.PathLike[str]", number: int) -> bool:
    with open(path, "rb") as file:
        return text_of(number) in file.read()
