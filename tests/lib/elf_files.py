# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs to be named, and tests/tools/name-code, which names them."""

import os
import re
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple, Optional, Sequence

import rig
from case import Case, run

# It says when it is running, and ends with its input.
WAITER = """#include <unistd.h>
static __attribute__((noinline)) int NAME(char *byte)
{
    return write(1, "", 1) + read(0, byte, 1);
}
int main(void) { char byte; return NAME(&byte) < 0; }
"""


def build(path: Path, name: str = "hidden", *flags: object) -> Path:
    """A WAITER whose static function has that name."""
    Path("waiter.c").write_text(WAITER)
    run("gcc", "-O1", f"-DNAME={name}", "-o", path, "waiter.c", *flags)
    return path


def offset_of(path: Path, name: str) -> int:
    """Where in the file a function or a stub is, by objdump."""
    found = re.search(rf"(?m)^\w+ <{re.escape(name)}> \(File Offset: (\w+)\):", run("objdump", "-dF", path).decode())
    assert found, name
    return int(found[1], 16)


def build_id(path: object) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).decode())
    return found[1] if found else ""


class Symbol(NamedTuple):
    name: str
    offset: int
    size: int = 16
    binding: int = 1
    type: int = 2
    section: int = 1


LOCAL, GLOBAL, WEAK = range(3)
NOTYPE, OBJECT, FUNC = range(3)
X86_64, ARM, S390 = 62, 40, 22
TEXT, TEXT_SIZE, ADDRESS = 0x1000, 0x1000, 0x400000
Section = tuple[str, int, bytes]


def elf_image(symbols: Sequence[Symbol], machine: int = X86_64, is_dynamic: bool = False, more: Sequence[Section] = (),
              claims: Optional[dict[str, int]] = None) -> bytes:
    """Its code is at TEXT. Each of more is a name, a type and its content, and claims has false sizes of sections."""
    order, is_wide = ">" if machine == S390 else "<", machine != ARM

    def pack(codes: str, *values: int) -> bytes:
        return struct.pack(order + codes.replace("W", "Q" if is_wide else "I"), *values)

    names, table = b"\0", bytes(24 if is_wide else 16)
    for symbol in symbols:
        place, kind = pack("WW", ADDRESS + symbol.offset, symbol.size), pack("BxH", symbol.binding << 4 | symbol.type,
                                                                             symbol.section)
        table += pack("I", len(names)) + (kind + place if is_wide else place + kind)
        names += symbol.name.encode() + b"\0"
    sections = [(".text", 1, bytes(TEXT_SIZE)), (".strtab", 3, names),
                (".dynsym", 11, table) if is_dynamic else (".symtab", 2, table), *more]
    titles = b"".join(b"\0" + name.encode() for name, _, _ in sections) + b"\0.shstrtab\0"
    body, headers = b"", pack("IIWWWWIIWW", *[0] * 10)
    for name, section_type, content in [*sections, (".shstrtab", 3, titles)]:
        start = TEXT + len(body)
        headers += pack("IIWWWWIIWW", titles.index(b"\0" + name.encode() + b"\0") + 1, section_type, 6 * (name == ".text"),
                        ADDRESS + start, start, (claims or {}).get(name, len(content)), 2, 0, 1, 0)
        body += content + bytes(-len(content) % 8)
    extent = pack("WWWWW", TEXT, ADDRESS + TEXT, 0, len(body), len(body))
    segment = pack("II", 1, 5) + extent + pack("W", 1) if is_wide else pack("I", 1) + extent + pack("II", 5, 1)
    size, count = 64 if is_wide else 52, len(sections) + 2
    head = b"\x7fELF" + bytes([1 + is_wide, 1 + (order == ">"), 1]) + bytes(9) + pack(
        "HHIWWWIHHHHHH", 2, machine, 1, 0, size, TEXT + len(body), 0, size, len(segment), 1, len(headers) // count, count,
        count - 1)
    return (head + segment).ljust(TEXT, b"\0") + body + headers


class Mapping(NamedTuple):
    path: object
    pid: int = 0
    start: int = 0
    end: int = 0
    device: int = 0
    inode: int = 0
    generation: int = 0
    mapped_at: int = 0
    build_id: str = ""


def mapping_of(path: Path) -> Mapping:
    """As if a process that has gone had just mapped it."""
    info = path.stat()
    return Mapping(path, device=info.st_dev, inode=info.st_ino, mapped_at=time.time_ns())


def mapping_in(pid: int, name: str) -> Mapping:
    """The process's code whose path has that in it."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        extent, permissions, _, device, inode, *path = line.split(maxsplit=5)
        if "x" in permissions and name in "".join(path):
            start, end, major, minor = (int(number, 16) for number in re.split("[-:]", f"{extent}-{device}"))
            return Mapping(path[0], pid, start, end, os.makedev(major, minor), int(inode), mapped_at=time.time_ns())
    raise LookupError(name)


def await_next_tick() -> None:
    """A file's times come from a coarse clock."""
    now, realtime_coarse = time.time_ns(), 5
    rig.wait_for(lambda: time.clock_gettime_ns(realtime_coarse) > now, "the clock to tick")


class Namer:
    def __init__(self, case: Case, mode: str = "saved", symfs: Optional[Path] = None, before: Sequence[object] = (),
                 tool: Path = rig.TOOLS / "name-code", **options: Any) -> None:
        self.process = case.spawn(*before, tool, mode, *[symfs] * bool(symfs), stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, **options)
        case.addCleanup(self.finish)

    def finish(self) -> None:
        """A sanitizer reports at the exit."""
        self.process.communicate()
        assert self.process.returncode == 0, self.process.returncode

    def ask(self, *words: object) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(" ".join(f"{word:x}" if isinstance(word, int) else str(word) for word in words).encode())
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        answer = self.process.stdout.readline()
        assert answer, "name-code has ended"
        return answer[:-1].decode()

    def map(self, file: Mapping) -> int:
        return int(self.ask("map", file.pid, file.start, file.end, os.major(file.device), os.minor(file.device), file.inode,
                            file.generation, file.mapped_at, file.build_id or "-", file.path), 16)

    def function(self, file: Mapping | int, offset: int) -> str:
        return self.ask("function", file if isinstance(file, int) else self.map(file), offset)

    def messages(self) -> str:
        return self.ask("messages")
