# SPDX-License-Identifier: LGPL-2.1-or-later
"""Made-up perf.data files, in either byte order, for what perf cannot be made to write."""

import struct
from typing import Sequence

import traces

TICK = traces.Type("test:tick", ["int n"])
TICK_ID = 700
IP, TID, TIME, READ, CALLCHAIN, CPU, RAW, IDENTIFIER = (1 << bit for bit in (0, 1, 2, 4, 5, 7, 10, 16))
KERNEL, USER = 2**64 - 128, 2**64 - 512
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
        return self.pack("QQ", 0x32454c4946524550, 16) + b"".join(attributes) + self.record(66, self.pack("I",
                                                                                                          len(data))) + data

    def as_pipe(self) -> bytes:
        return self.pipe_head() + b"".join(self.records)

    def as_file(self) -> bytes:
        records, data = b"".join(self.records), self.tracing_data()
        attributes = b"".join(attribute + self.pack("QQ", 104 + 8 * n, 8) for n, attribute in enumerate(self.attributes()))
        start = 120 + len(attributes)
        return (
            self.pack("10Q24x2Q", 0x32454c4946524550, 104, 128, 120, len(attributes), start, len(records), 0, 0, 2, 1, 2) +
            attributes + records + self.pack("QQ", start + len(records) + 16, len(data)) + data)
