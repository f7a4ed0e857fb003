# SPDX-License-Identifier: LGPL-2.1-or-later
"""What Android's simpleperf adds to a perf.data: its tables of symbols, and its own records."""

import struct

import case
import rig
from perf_files import CPU, ID, IP, RAW, TID, TIME, Counter, SampleFile

BASE, TEXT, MODULE = 0x7000000, 0xffffff8080000000, 0xffffff8000100000
KERNEL, KERNEL_MODULE, ELF, DEX, SYMBOL_MAP = range(5)


def plain_entry(path, kind, address, offset, symbols):
    body = f"{path}\0".encode() + struct.pack("<IQI", kind, address, len(symbols))
    body += b"".join(struct.pack("<QI", start, size) + f"{name}\0".encode() for start, size, name in symbols)
    return body + (bytes(4) if kind == DEX else b"" if offset is None else struct.pack("<Q", offset))


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(fields):
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else
                    varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields if value != 0)


def protobuf_entry(path, kind, address, offset, symbols):
    return message([(1, path.encode()), (2, kind), (3, address), (99, b"newer"),
                    *((4, message([(1, start), (2, size), (3, name.encode())])) for start, size, name in symbols),
                    *[(6 if kind == ELF else 7, message([(1, offset or 0)]))] * (offset is not None)])


def add_tables(file, feature, tables):
    entries = [(plain_entry if feature == 128 else protobuf_entry)(*table) for table in tables]
    file.features[feature] = b"".join(struct.pack("<I", len(entry)) + entry for entry in entries)


def add_split(file, kind, data):
    whole = struct.pack("<IHHI", kind, len(data) + 12 >> 16, len(data) + 12 & 0xffff, len(data)) + data
    pieces = [whole[at:at + 65527] for at in range(0, len(whole), 65527)]
    file.records += [struct.pack("<IHH", 32772, 0, 8 + len(piece)) + piece for piece in pieces] + [file.record(32773, b"")]


class Simpleperf(case.SavedCase):
    def read(self, file):
        path = self.new_path("perf.data")
        path.write_bytes(file.as_file())
        return rig.records(self.open(path) / "stack=kernel,user/history.jsonl")

    def test_its_tables_name_frames_with_no_program_at_hand(self):
        for feature in 128, 132:
            file = SampleFile(machine="aarch64")
            add_tables(file, feature, [
                ("[kernel.kallsyms]", KERNEL, 0, None, [(TEXT + 0x100, 0x10, "schedule"), (TEXT + 0x200, 8, "other")]),
                ("/vendor/wifi.ko", KERNEL_MODULE, 0x40, 0x1000, [(0x50, 8, "wifi_poll")]),
                ("/system/libc.so", ELF, 0x5000, 0x4000, [(0x5200, 16, "_ZN3art6Thread3RunEv"), (0x5100, 16, "read")]),
                ("/data/old", ELF, 0x400000, None, [(0x400010, 16, "main")]),
                ("/data/base.vdex", DEX, 0, None, [(0x820, 16, "com.example.Main.run")]),
                ("/data/jit:0-99", ELF, BASE + 0x3000, 0x40, [(BASE + 0x3008, 16, "com.example.Main.hot")]),
                ("perf-1.map", SYMBOL_MAP, 0, None, [(BASE + 0x4008, 16, "script")])])
            file.map(0, -1, MODULE, 0x4000, "/vendor/wifi.ko", misc=1)
            file.map(0, 1, BASE, 0x1000, "/system/libc.so", 0x4000)
            file.map(0, 1, BASE + 0x1000, 0x1000, "/data/old", 0x9000)
            file.map(0, 1, BASE + 0x2000, 0x1000, "/data/base.vdex", 0x800, misc=2 | 1 << 13)
            file.map(0, 1, BASE + 0x3000, 0x1000, "/data/jit:0-99", protection=0x4000)
            file.map(0, 1, BASE + 0x4000, 0x1000, "perf-1.map")
            file.sample(1, kernel=[TEXT + 0x104, TEXT + 0x120, MODULE + 0x1014],
                        user=[BASE + at for at in (0x100, 0x115, 0x201, 0x1011, 0x2021, 0x9000, 0x3009, 0x4009)])
            self.assertEqual(self.read(file)[0]["stack"], [
                "schedule", hex(TEXT + 0x120), "wifi_poll", "read", "libc.so+0x4114", "art::Thread::Run", "main",
                "com.example.Main.run", "[unknown]", "com.example.Main.hot", "script"], feature)

    def test_a_damaged_table_costs_only_its_names(self):
        for feature in 128, 132:
            file = SampleFile()
            add_tables(file, feature, [(f"/{name}", ELF, 0, 0, [(0, 16, name * 2)]) for name in "ab"])
            file.features[feature] = file.features[feature][:-3]
            file.map(0, 1, BASE, 0x1000, "/a")
            file.map(0, 1, BASE + 0x1000, 0x1000, "/b")
            file.sample(1, user=[BASE, BASE + 0x1002])
            self.assertEqual(self.read(file)[0]["stack"], ["aa", "b+0x1"])

    def test_kernel_symbols_may_come_in_pieces(self):
        file = SampleFile()
        add_split(file, 32769, "".join(f"{TEXT + 16 * n:x} T function_{n}\n" for n in range(5000)).encode())
        file.sample(1, kernel=[TEXT + 17, TEXT + 16 * 4998])
        self.assertEqual(self.read(file)[0]["stack"], ["function_1", "function_4998"])

    def test_tracing_data_is_within_a_record(self):
        for kind, is_split in (66, False), (32777, False), (32777, True):
            file = SampleFile(Counter(type=2, period=1, parts=IP | TID | TIME | ID | CPU | RAW))
            data = file.features.pop(1)
            if is_split:
                add_split(file, kind, data)
            else:
                file.records.append(file.record(kind, file.pack("I", len(data)) + data))
            file.sample(5)
            self.assertEqual([(record["event"], record["text"]) for record in self.read(file)], [("tick", "n=5")])

    def test_an_event_may_get_its_name_from_meta_info_and_an_id_from_a_record(self):
        file = SampleFile(Counter(type=0), Counter(type=4, config=8))
        file.features[129] = b"clockid\0perf\0event_type_info\0cpu-cycles,0,0\nraw-inst-retired,4,8\0"
        file.sample(1, user=[BASE])
        file.records.append(file.record(32774, file.words([1, 1, 77])))
        file.sample(3, user=[BASE], counter=1)
        file.records[-1] = file.records[-1].replace(file.words([3, 2]), file.words([3, 77]))
        self.assertEqual([record["event"] for record in self.read(file)], ["cycles", "raw-inst-retired"])
