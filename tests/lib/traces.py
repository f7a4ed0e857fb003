# SPDX-License-Identifier: LGPL-2.1-or-later
"""Made-up traces, written as trace.dat files, for tests that need to know every event."""

import re
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Optional, Sequence
from urllib.parse import quote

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
        self.system, self.name = name.split(":", 1)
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
        """A field that is left out is zero. One whose length is [] must be the last. A bytearray gets no NUL."""
        assert not values.keys() - {field.name for field in self.fields}, values
        record = bytearray(self.size)
        for field in self.fields:
            value = values.get(field.name)
            if value is None:
                continue
            if isinstance(value, bytearray):
                data = bytes(value)
            elif isinstance(value, (str, bytes)):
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
    """It goes right before an event of its CPU. A count of None is unknown. With one of CAUSES, it has a time too."""
    cpu: int
    lost: Optional[int]
    cause: Optional[str] = None
    time: int = 0


CAUSES = ["overrun", "dropped", "other_consumer", "slow_reader", "reset", "damaged", "truncated", "late", "missed",
          "samples", "throttled"]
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


def sample_type(counter: str) -> Type:
    return Type(f"sample:{counter}", ["u64 ip", "u64 period"], '"ip=0x%llx period=%llu", REC->ip, REC->period')


def whole_stack_type(system: str) -> Type:
    return Type(f"{system}:user_stack",
                ["unsigned int tgid", "unsigned int truncated", "__data_loc unsigned long[] caller",
                 "__data_loc u8[] mappings"],
                '"%s", __print_array(__get_dynamic_array(caller), __get_dynamic_array_len(caller) / 8, 8)')


SAMPLE = sample_type("cpu-clock")
SAMPLE_KERNEL_STACK = Type("stack:kernel_stack", ["int size", "unsigned long caller[]"], KERNEL_STACK.print_format)
SAMPLE_USER_STACK, WHOLE_USER_STACK = whole_stack_type("stack"), whole_stack_type("ftrace")


class Frame(NamedTuple):
    """A function of None has no name. The offset is in the file, and is made up if it is left out."""
    function: Optional[str]
    path: str = "/usr/bin/job"
    line: Optional[str] = None
    offset: Optional[int] = None


class Programs:
    """Makes samples and whole user stacks. Give write_trace() its notes(), which name their frames.

    A user frame is a Frame, a function's name, or an address that is in no mapping. The innermost comes first.
    """
    MAPPING_SIZE, MAPPING_OFFSET = 0x10000000, 0x1000

    def __init__(self, build_ids: Optional[dict[str, str]] = None, first_id: int = 1) -> None:
        self.build_ids, self.first_id = build_ids or {}, first_id
        self.ids: dict[str, int] = {}
        self.offsets: dict[Frame, int] = {}

    def start(self, path: str) -> int:
        number = self.ids.setdefault(path, self.first_id + len(self.ids)) - self.first_id
        return 0x7f0000000000 + self.MAPPING_SIZE * (number + 1)

    def address(self, frame: Frame | str | int, depth: int = 0) -> int:
        """An outer frame's is a return address, which is just past the call."""
        if isinstance(frame, int):
            return frame
        frame = Frame(frame) if isinstance(frame, str) else frame
        offset = self.offsets.setdefault(frame, frame.offset or self.MAPPING_OFFSET + 0x10 * (len(self.offsets) + 1))
        return self.start(frame.path) + offset - self.MAPPING_OFFSET + bool(depth)

    def user_stack(self, event: Event, frames: Sequence[Frame | str | int], truncated: bool = False, tgid: int = 0) -> Event:
        """That of a sample, or of a tracepoint under stack=user."""
        addresses = [self.address(frame, depth) for depth, frame in enumerate(frames)]
        paths = dict.fromkeys(Frame(frame).path if isinstance(frame, str) else frame.path
                              for frame in frames if not isinstance(frame, int))
        mappings = b"".join(struct.pack("<QQQI", self.start(path), self.start(path) + self.MAPPING_SIZE,
                                        self.MAPPING_OFFSET, self.ids[path]) for path in paths)
        kind, delay = (SAMPLE_USER_STACK, 0) if event.type.system == "sample" else (WHOLE_USER_STACK, 2)
        task = event.values["common_pid"]
        return kind(event.time + delay, event.cpu, task, event.values["common_flags"], tgid=tgid or task,
                    truncated=truncated, caller=bytearray(struct.pack(f"<{len(addresses)}Q", *addresses)),
                    mappings=bytearray(mappings))

    def sample(self, time: int, cpu: int = 0, task: int = 1, user: Sequence[Frame | str | int] = (),
               kernel: Sequence[int] = (), period: int = 1000000, truncated: bool = False, tgid: int = 0,
               kind: Type = SAMPLE) -> list[Event]:
        """A sample and its stacks. Kernel frames are addresses."""
        event = kind(time, cpu, task, ip=kernel[0] if kernel else self.address(user[0]), period=period)
        stacks = [SAMPLE_KERNEL_STACK(time, cpu, task, size=len(kernel), caller=kernel)] if kernel else []
        return [event, *stacks, *([self.user_stack(event, user, truncated, tgid)] if user else [])]

    def notes(self) -> str:
        def word(text: str) -> str:
            return quote(text, safe="/:", errors="surrogateescape")

        lines = [f"object {number} {word(path)} {self.build_ids.get(path, '-')}" for path, number in self.ids.items()]
        for frame, offset in self.offsets.items():
            lines += [f"{kind} {self.ids[frame.path]} {word(text)} {offset:x}"
                      for kind, text in [("function", frame.function), ("line", frame.line)] if text]
        return "".join(f"# {line}\n" for line in lines)


class Ring:
    def __init__(self) -> None:
        self.pages = bytearray()
        self.records = bytearray()
        self.start = self.time = 0
        self.gap: Optional[Gap] = None
        self.noted: list[Gap] = []
        self.has_notes = False

    def notes(self) -> bytes:
        gaps = b"".join(struct.pack("<QQI", gap.time, 2**64 - 1 if gap.lost is None else gap.lost,
                                    CAUSES.index(gap.cause or "")) for gap in self.noted)
        return gaps and gaps + struct.pack("<III", len(self.noted), 0, 0x4e766674)

    def seal(self, gap: Optional[Gap] = None) -> None:
        if self.records or (self.noted and not gap):
            commit, count = len(self.records), b""
            if self.gap:
                commit |= 1 << 31 if self.gap.lost is None else 3 << 30
                count = struct.pack("<Q", self.gap.lost or 0)
            page = struct.pack("<QQ", self.start if self.records else self.noted[-1].time, commit) + self.records + count
            self.pages += page.ljust(PAGE - len(self.notes()), b"\0") + self.notes()
            self.noted = []
        self.records, self.gap = bytearray(), gap
        if gap and gap.cause:
            self.noted.append(gap)
            self.has_notes = True

    def add(self, time: int, payload: bytes) -> None:
        room = PAGE - 32 - len(self.notes())
        if self.records and (len(self.records) + len(payload) > room or not 0 <= time - self.time < 1 << 27):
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
                dat_options: Sequence[tuple[int, bytes]] = (), notes: str = "",
                samples: Iterable[Event | Gap] = ()) -> None:
    """Each CPU's entries go in the order given. An empty machine leaves the architecture unknown.

    The samples go in streams of their own, as a live trace has them. Those among the entries share their CPU's.
    """
    numbers = {kind: number for number, kind in enumerate(unused, 1)}
    rings: dict[int, Ring] = defaultdict(Ring)
    perf_rings: dict[int, Ring] = defaultdict(Ring)
    for streams, listed in (rings, entries), (perf_rings, samples):
        for entry in listed:
            if isinstance(entry, Gap):
                streams[entry.cpu].seal(entry)
            else:
                number = numbers.setdefault(entry.type, len(numbers) + 1)
                streams[entry.cpu].add(entry.time, entry.type.pack({"common_type": number, **entry.values}))
    if perf_rings or any(ring.has_notes for ring in rings.values()):
        notes = notes or "#\n"
    systems: dict[str, list[bytes]] = defaultdict(list)
    for kind, number in numbers.items():
        systems[kind.system].append(sized(kind.format(number)))

    def counted(items: Sequence[bytes]) -> bytes:
        return struct.pack("<I", len(items)) + b"".join(items)

    cpus = range(max([0, *rings, *perf_rings]) + 1)
    buffers = [rings, perf_rings] if perf_rings else [rings]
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
    table_size = 10 + 16 * len(cpus)
    if perf_rings:
        head += struct.pack("<HIQ8s", 3, 16, len(head) + 24 + table_size, b"samples")
    head += b"\0\0"
    offset = start = -(-(len(head) + len(buffers) * table_size) // PAGE) * PAGE
    for buffer in buffers:
        head += b"flyrecord\0"
        for cpu in cpus:
            buffer[cpu].seal()
            head += struct.pack("<QQ", offset, len(buffer[cpu].pages))
            offset += len(buffer[cpu].pages)
    path.write_bytes(head.ljust(start, b"\0") + b"".join(buffer[cpu].pages for buffer in buffers for cpu in cpus))
