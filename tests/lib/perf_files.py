# SPDX-License-Identifier: LGPL-2.1-or-later
"""Made-up perf.data files, in either byte order, for what perf cannot be made to write."""

import struct
from dataclasses import dataclass
from typing import Any, Optional, Sequence

import traces

TICK = traces.Type("test:tick", ["int n"])
TICK_ID = 700
IP, TID, TIME, READ, CALLCHAIN, CPU, RAW, IDENTIFIER = (1 << bit for bit in (0, 1, 2, 4, 5, 7, 10, 16))
ADDR, ID, PERIOD, STREAM_ID, BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, DATA_SRC = (
    1 << bit for bit in (3, 6, 8, 9, 11, 12, 13, 14, 15))
KERNEL, USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
MAGIC = 0x32454c4946524550
SAMPLE_ID_ALL, WRITE_BACKWARD = 18, 27


class PerfFile:
    """Event 1 is TICK, with call chains and a counter; event 2 is no tracepoint."""

    def __init__(self, order: str = "<", is_backward: bool = False) -> None:
        self.order = order
        self.flags = [SAMPLE_ID_ALL, *[WRITE_BACKWARD] * is_backward]
        self.records: list[bytes] = []

    def pack(self, codes: str, *values: object) -> bytes:
        return struct.pack(self.order + codes, *values)

    def record(self, kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return self.pack("IHH", kind, 0, 8 + len(body)) + body

    def add(self, kind: int, body: bytes, time: int, cpu: int = 0) -> None:
        self.records.append(self.record(kind, body + bytes(-len(body) % 8) + self.pack("iiQIIQ", 0, 0, time, cpu, 0, 1)))

    def tick(self, time: int, n: int, cpu: int = 0, pid: int = 1, tgid: int = 0, local_pid: int = 0,
             frames: Sequence[int] = ()) -> None:
        head = self.pack("QQiiQIIQ", 1, 0, tgid or local_pid or pid, local_pid or pid, time, cpu, 0, 99)
        self.records.append(self.record(9, head + self.pack(f"Q{len(frames)}QIHBBii", len(frames), *frames, 12,
                                                            TICK_ID, 0, 0, pid, n)))

    def other_sample(self, time: int) -> None:
        self.records.append(self.record(9, self.pack("QiiQII", 2, 1, 1, time, 0, 0)))

    def comm(self, time: int, pid: int, name: str) -> None:
        self.add(3, self.pack("ii", pid, pid) + name.encode() + b"\0", time)

    def fork(self, time: int, pid: int, parent: int) -> None:
        self.add(7, self.pack("iiiiQ", pid, parent, pid, parent, time), time)

    def lost(self, time: int, cpu: int, count: int) -> None:
        self.add(2, self.pack("QQ", 1, count), time, cpu)

    def lost_at_end(self, cpu: int, count: int) -> None:
        self.add(13, self.pack("Q", count), 0, cpu)

    def kernel_map(self, text: int) -> None:
        self.add(1, self.pack("iiQQQ", -1, 0, text, 1 << 24, text) + b"[kernel.kallsyms]_text\0", 0)

    def attributes(self) -> list[bytes]:
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in self.flags)
        common = IDENTIFIER | TID | TIME | CPU
        return [self.pack("IIQQQQQ", kind, 112, config, 1, sample_type, 0, flags).ljust(112, b"\0")
                for kind, config, sample_type in ((2, TICK_ID, common | IP | READ | CALLCHAIN | RAW), (1, 0, common))]

    def tracing_data(self) -> bytes:
        def sized(text: str, code: str = "Q") -> bytes:
            return self.pack(code, len(text)) + text.encode()

        return (b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096) + b"header_page\0" +
                sized(traces.HEADER_PAGE) + b"header_event\0" + sized("") + self.pack("II", 0, 1) + b"test\0" +
                self.pack("I", 1) + sized(TICK.format(TICK_ID)) + sized("", "I") * 2 + sized(""))

    def pipe_head(self) -> bytes:
        data = self.tracing_data()
        data += bytes(-len(data) % 8)
        attributes = [self.record(64, attribute + self.pack("Q", n)) for n, attribute in enumerate(self.attributes(), 1)]
        return self.pack("QQ", MAGIC, 16) + b"".join(attributes) + self.record(66, self.pack("I", len(data))) + data

    def as_pipe(self) -> bytes:
        return self.pipe_head() + b"".join(self.records)

    def as_file(self) -> bytes:
        records, data = b"".join(self.records), self.tracing_data()
        attributes = b"".join(attribute + self.pack("QQ", 104 + 8 * n, 8) for n, attribute in enumerate(self.attributes()))
        start = 120 + len(attributes)
        return (
            self.pack("10Q24x2Q", MAGIC, 104, 128, 120, len(attributes), start, len(records), 0, 0, 2, 1, 2) +
            attributes + records + self.pack("QQ", start + len(records) + 16, len(data)) + data)


@dataclass
class Counter:
    """An event of a SampleFile. By default it is cpu-clock, with call chains. One of type 2 is TICK."""

    name: Optional[str] = None
    type: int = 1
    config: int = 0
    period: int = 1000
    parts: int = IP | TID | TIME | ID | CPU | PERIOD | CALLCHAIN
    flags: Sequence[int] = (SAMPLE_ID_ALL,)
    read_format: int = 0
    branch_type: int = 0
    register_mask: int = 0


class SampleFile(PerfFile):
    """A file of samples and mappings, in any layout. A counter's id is its index plus 1.

    file = SampleFile()
    file.comm(0, 7, "job")
    file.map(0, 7, 0x400000, 0x1000, "/bin/job", build_id=bytes.fromhex("..."))
    file.sample(time=10, pid=7, user=[0x400010, 0x400020], kernel=[0xffffffff81000000])
    path.write_bytes(file.as_file())
    """

    def __init__(self, *counters: Counter, order: str = "<", machine: str = "x86_64") -> None:
        super().__init__(order)
        self.counters = counters or (Counter(),)
        self.features = {6: self.string(machine)}
        if any(counter.type == 2 for counter in self.counters):
            self.features[1] = self.tracing_data()
        if any(counter.name for counter in self.counters):
            self.features[12] = self.pack("II", len(self.counters), 112) + b"".join(
                attribute + self.pack("I", 1) + self.string(counter.name or "") + self.pack("Q", n)
                for n, (counter, attribute) in enumerate(zip(self.counters, self.attributes()), 1))

    def string(self, text: str) -> bytes:
        return self.pack("I", len(text) // 8 * 8 + 8) + text.encode().ljust(len(text) // 8 * 8 + 8, b"\0")

    def words(self, values: Sequence[int]) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def with_misc(self, record: bytes, misc: int) -> bytes:
        return record[:4] + self.pack("H", misc) + record[6:]

    def add(self, kind: int, body: bytes, time: int, cpu: int = 0, pid: int = 0, misc: int = 0, counter: int = 0) -> None:
        parts = self.counters[counter].parts * (SAMPLE_ID_ALL in self.counters[counter].flags)
        number = self.pack("Q", counter + 1)
        origin = {TID: self.pack("ii", pid, pid), TIME: self.pack("Q", time), ID: number, STREAM_ID: number,
                  CPU: self.pack("II", cpu, 0), IDENTIFIER: number}
        body += bytes(-len(body) % 8) + b"".join(value for part, value in origin.items() if parts & part)
        self.records.append(self.with_misc(self.record(kind, body), misc))

    def exec(self, time: int, pid: int, name: str) -> None:
        self.add(3, self.pack("ii", pid, pid) + name.encode() + b"\0", time, misc=1 << 13)

    def map(self, time: int, pid: int, start: int, size: int, path: object, offset: int = 0, build_id: bytes = b"",
            misc: int = 2, protection: int = 5, inode: Sequence[int] = (0, 0, 0, 0)) -> None:
        """inode is its major, minor, number and generation."""
        identity = self.pack("B3x20s", len(build_id), build_id) if build_id else self.pack("IIQQ", *inode)
        self.add(10, self.pack("iiQQQ", pid, pid, start, size, offset) + identity + self.pack("II", protection, 2) +
                 f"{path}\0".encode(), time, misc=misc | bool(build_id) << 14)

    def list_build_id(self, path: object, build_id: bytes, misc: int = 2) -> None:
        entry = self.record(67, self.pack("i24s", -1, build_id) + f"{path}\0".encode())
        self.features[2] = self.features.get(2, b"") + self.with_misc(entry, misc)

    def sample(self, time: int, pid: int = 1, user: Sequence[int] = (), kernel: Sequence[int] = (), cpu: int = 0,
               period: int = 1000, counter: int = 0, **more: Any) -> None:
        """It may also have a tgid, mode, chain, read (words), branches (pairs), registers, and a stack."""
        event, number = self.counters[counter], self.pack("Q", counter + 1)
        chain = more.get("chain", [KERNEL, *kernel] * bool(kernel) + [USER, *user] * bool(user))
        branches, registers, stack = more.get("branches", ()), more.get("registers", ()), more.get("stack", b"")
        room = len(stack) + -len(stack) % 8 + 4096
        copy = self.words([room]) + stack.ljust(room, b"\xee") + self.words([len(stack)])
        values = {
            IDENTIFIER: number, IP: self.pack("Q", [*kernel, *user, 0][0]), TID: self.pack("ii", more.get("tgid", pid), pid),
            TIME: self.pack("Q", time), ADDR: bytes(8), ID: number, STREAM_ID: number, CPU: self.pack("II", cpu, 0),
            PERIOD: self.pack("Q", period), READ: self.words(more.get("read", [0])),
            CALLCHAIN: self.words([len(chain), *chain]), RAW: self.pack("IHBBii", 12, TICK_ID, 0, 0, pid, time % 2**31),
            BRANCH_STACK: self.words([len(branches), *[0] * (event.branch_type >> 17 & 1),
                                      *(word for branch in branches for word in (*branch, 0)),
                                      *[0] * len(branches) * (event.branch_type >> 19 & 1)]),
            REGS_USER: self.words([2, *registers] if registers else [0]),
            STACK_USER: copy if registers else bytes(8),
            WEIGHT: b"\xff" * 8, DATA_SRC: b"\xff" * 8,
        }
        body = b"".join(value for part, value in values.items() if event.parts & part)
        self.records.append(self.with_misc(self.record(9, body), more.get("mode", 1 if kernel else 2)))

    def attributes(self) -> list[bytes]:
        return [self.pack("IIQQQQQ24xQQ24x", counter.type, 112, TICK_ID if counter.type == 2 else counter.config,
                          counter.period, counter.parts, counter.read_format,
                          sum(1 << (63 - bit if self.order == ">" else bit) for bit in counter.flags),
                          counter.branch_type, counter.register_mask) for counter in self.counters]

    def pipe_head(self) -> bytes:
        head = self.pack("QQ", MAGIC, 16) + b"".join(
            self.record(64, attribute + self.pack("Q", n)) for n, attribute in enumerate(self.attributes(), 1))
        return head + b"".join(data if feature == 2 else self.record(80, self.pack("Q", feature) + data)
                               for feature, data in self.features.items())

    def as_file(self) -> bytes:
        records, ids = b"".join(self.records), self.words(range(1, len(self.counters) + 1))
        attributes = b"".join(attribute + self.pack("QQ", 104 + 8 * n, 8) for n, attribute in enumerate(self.attributes()))
        start = 104 + len(ids) + len(attributes)
        bitmap, table, sections = sum(1 << feature for feature in self.features), b"", b""
        for _, data in sorted(self.features.items()):
            table += self.pack("QQ", start + len(records) + 16 * len(self.features) + len(sections), len(data))
            sections += data
        return (self.words([MAGIC, 104, 128, 104 + len(ids), len(attributes), start, len(records), 0, 0,
                            *(bitmap >> shift & 2**64 - 1 for shift in range(0, 256, 64))]) +
                ids + attributes + records + table + sections)
