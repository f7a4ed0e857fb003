# SPDX-License-Identifier: LGPL-2.1-or-later
"""Made-up traces, written as trace.dat files, for tests that need to know every event."""

import re
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Optional, Sequence

PAGE = 4096
SECOND = 10**9
HARDIRQ, SOFTIRQ = 0x08, 0x10
TEXT_START = 0xffffffff81000000

HEADER_PAGE = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
               "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
               "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n")
COMMON = ["unsigned short common_type", "unsigned char common_flags", "unsigned char common_preempt_count",
          "int common_pid"]
CODES = {"char": "b", "unsigned char": "B", "short": "h", "unsigned short": "H", "int": "i", "pid_t": "i",
         "unsigned int": "I", "dev_t": "I", "long": "q"}


class Field(NamedTuple):
    declaration: str
    name: str
    code: str
    length: Optional[int]
    offset: int
    size: int


class Type:
    """An event type of a 64-bit machine. Fields are C declarations; a type that is not in CODES is a u64."""

    def __init__(self, name: str, fields: Sequence[str], print_format: str = "") -> None:
        self.system, self.name = name.split(":")
        self.fields: list[Field] = []
        self.size = 0
        for declaration in [*COMMON, *fields]:
            self.add(declaration)
        self.print_format = print_format or self.listing()

    def add(self, declaration: str) -> None:
        match = re.fullmatch(r"(.+) (\w+)(?:\[(\d*)\])?", declaration)
        assert match, declaration
        c_type, name, length = match[1], match[2], None if match[3] is None else int(match[3] or 0)
        code = "I" if c_type.startswith("__data_loc") else CODES.get(c_type, "Q")
        size = struct.calcsize(code)
        is_slot = self.system == "syscalls" and len(self.fields) > len(COMMON) and not c_type.startswith("__data_loc")
        if is_slot:
            code, size = "q" if code.islower() else "Q", 8
        offset = -(-self.size // size) * size
        self.fields.append(Field(declaration, name, code, length, offset, size * (1 if length is None else length)))
        self.size = offset + self.fields[-1].size

    def listing(self) -> str:
        texts, arguments = [], []
        for field in self.fields[len(COMMON):]:
            is_located = field.declaration.startswith("__data_loc")
            conversion = {"q": "%ld", "Q": "%lu", "I": "%u"}.get(field.code, "%d")
            texts.append(f"{field.name}={'%s' if is_located or field.length is not None else conversion}")
            arguments.append(f", __get_str({field.name})" if is_located else f", REC->{field.name}")
        return f'"{" ".join(texts)}"{"".join(arguments)}'

    def format(self, number: int) -> str:
        lines = [f"\tfield:{field.declaration};\toffset:{field.offset};\tsize:{field.size};"
                 f"\tsigned:{int(field.code.islower())};\n" for field in self.fields]
        lines.insert(len(COMMON), "\n")
        return f"name: {self.name}\nID: {number}\nformat:\n{''.join(lines)}\nprint fmt: {self.print_format}\n"

    def pack(self, values: dict[str, Any]) -> bytes:
        """A field that is left out is zero. One whose length is [] must be the last."""
        assert not values.keys() - {field.name for field in self.fields}, values
        record = bytearray(self.size)
        for field in self.fields:
            value = values.get(field.name)
            if value is None:
                continue
            if isinstance(value, (str, bytes)):
                data = (value.encode() if isinstance(value, str) else value) + b"\0"
            else:
                items = [value] if field.length is None else value
                data = struct.pack(f"<{len(items)}{field.code}", *items)
            if field.declaration.startswith("__data_loc"):
                data, record = struct.pack("<HH", len(record), len(data)), record + data
            record[field.offset:field.offset + len(data)] = data
        return bytes(record + bytes(-len(record) % 4))

    def __call__(self, time: int, cpu: int = 0, task: int = 1, context: int = 0, **values: Any) -> "Event":
        return Event(time, cpu, self, {"common_pid": task, "common_flags": context, **values})


class Event(NamedTuple):
    time: int
    cpu: int
    type: Type
    values: dict[str, Any]


class Gap(NamedTuple):
    """It goes right before an event of its CPU. A count of None is unknown."""
    cpu: int
    lost: Optional[int]


KERNEL_STACK = Type("ftrace:kernel_stack", ["int size", "unsigned long caller[]"], '"%ps", (void *)REC->caller[0]')
USER_STACK = Type("ftrace:user_stack", ["unsigned int tgid", "unsigned long caller[8]"], '"%ps", (void *)REC->caller[0]')
MARKER = Type("ftrace:print", ["unsigned long ip", "char buf[]"], '"%ps: %s", (void *)REC->ip, REC->buf')


def address(index: int) -> int:
    """That of a trace's symbol, by its place in the list."""
    return TEXT_START + 0x1000 * index


def kernel_stack(event: Event, frames: Sequence[int], delay: int = 1) -> Event:
    return KERNEL_STACK(event.time + delay, event.cpu, event.values["common_pid"], event.values["common_flags"],
                        size=len(frames), caller=frames)


def user_stack(event: Event, frames: Sequence[int], delay: int = 2) -> Event:
    return USER_STACK(event.time + delay, event.cpu, event.values["common_pid"], event.values["common_flags"],
                      caller=frames)


class Ring:
    def __init__(self) -> None:
        self.pages = bytearray()
        self.records = bytearray()
        self.start = self.time = 0
        self.gap: Optional[Gap] = None

    def seal(self, gap: Optional[Gap] = None) -> None:
        if self.records:
            commit, count = len(self.records), b""
            if self.gap:
                commit |= 1 << 31 if self.gap.lost is None else 3 << 30
                count = struct.pack("<Q", self.gap.lost or 0)
            self.pages += (struct.pack("<QQ", self.start, commit) + self.records + count).ljust(PAGE, b"\0")
        self.records, self.gap = bytearray(), gap

    def add(self, time: int, payload: bytes) -> None:
        if self.records and (len(self.records) + len(payload) > PAGE - 32 or not 0 <= time - self.time < 1 << 27):
            self.seal()
        if not self.records:
            self.start = self.time = time
        delta = (time - self.time) << 5
        if len(payload) <= 112:
            self.records += struct.pack("<I", delta | len(payload) // 4) + payload
        else:
            self.records += struct.pack("<II", delta, len(payload) + 4) + payload
        self.time = time


def sized(text: str, code: str = "<Q") -> bytes:
    data = text.encode(errors="surrogateescape")
    return struct.pack(code, len(data)) + data


def write_trace(path: Path, entries: Iterable[Event | Gap], tasks: Optional[dict[int, str]] = None,
                symbols: Sequence[str] = (), machine: str = "x86_64", unused: Sequence[Type] = (),
                dat_options: Sequence[tuple[int, bytes]] = (), notes: str = "") -> None:
    """Each CPU's entries go in the order given. An empty machine leaves the architecture unknown."""
    numbers = {kind: number for number, kind in enumerate(unused, 1)}
    rings: dict[int, Ring] = defaultdict(Ring)
    for entry in entries:
        if isinstance(entry, Gap):
            rings[entry.cpu].seal(entry)
        else:
            number = numbers.setdefault(entry.type, len(numbers) + 1)
            rings[entry.cpu].add(entry.time, entry.type.pack({"common_type": number, **entry.values}))
    systems: dict[str, list[bytes]] = defaultdict(list)
    for kind, number in numbers.items():
        systems[kind.system].append(sized(kind.format(number)))

    def counted(items: Sequence[bytes]) -> bytes:
        return struct.pack("<I", len(items)) + b"".join(items)

    cpus = [rings[cpu] for cpu in range(max(rings, default=0) + 1)]
    head = b"\x17\x08Dtracing6\0\0\x08" + struct.pack("<I", PAGE)
    head += b"header_page\0" + sized(HEADER_PAGE) + b"header_event\0" + sized(notes and f"# tracefs-view notes 1\n{notes}")
    head += counted(systems.pop("ftrace", []))
    head += counted([name.encode() + b"\0" + counted(formats) for name, formats in systems.items()])
    head += sized("".join(f"{address(i):x} T {name}\n" for i, name in enumerate([*symbols, "_etext"])), "<I")
    head += sized("", "<I") + sized("".join(f"{pid} {name}\n" for pid, name in (tasks or {}).items()))
    head += struct.pack("<I", len(cpus)) + b"options  \0"
    if machine:
        head += struct.pack("<H", 5) + sized(f"Linux test 6.12.0 {machine}\0", "<I")
    head += b"".join(struct.pack("<HI", number, len(data)) + data for number, data in dat_options)
    head += b"\0\0flyrecord\0"
    offset = start = -(-(len(head) + 16 * len(cpus)) // PAGE) * PAGE
    for ring in cpus:
        ring.seal()
        head += struct.pack("<QQ", offset, len(ring.pages))
        offset += len(ring.pages)
    path.write_bytes(head.ljust(start, b"\0") + b"".join(ring.pages for ring in cpus))
