# SPDX-License-Identifier: LGPL-2.1-or-later
"""The names of a program's code: from its symbols, its debug file and its DWARF, whatever state they are in."""

import http.server
import lzma
import os
import platform
import re
import shutil
import struct
import threading
from pathlib import Path

import rig
from case import SavedCase, counts, run, tagged, tfv
from elf_files import (ARM, LOCAL, NOTYPE, OBJECT, S390, TEXT, TEXT_SIZE, WEAK, X86_64, Mapping, Namer, Symbol,
                       await_next_tick, build, build_id, elf_image, mapping_of, offset_of)
from perf_files import SampleFile

BASE = 0x500000


class Symbols(SavedCase):
    def names(self, image: bytes, *offsets: int) -> list[str]:
        path = self.new_path("program")
        path.write_bytes(image)
        namer = Namer(self)
        return [namer.function(mapping_of(path), TEXT + offset) for offset in offsets]

    def assert_shown_as(self, shown: dict[str, str]) -> None:
        image = elf_image([Symbol(name, TEXT + 16 * n) for n, name in enumerate(shown)])
        self.assertEqual(self.names(image, *range(0, 16 * len(shown), 16)), list(shown.values()))

    def test_a_symbol_names_only_its_own_bytes_on_any_machine(self) -> None:
        symbols = [Symbol("outer", TEXT + 16, 64), Symbol("inner", TEXT + 32, 8), Symbol("data", TEXT + 96, type=OBJECT),
                   Symbol("imported", TEXT + 128, section=0), Symbol("not code", TEXT + TEXT_SIZE, section=2)]
        for machine in X86_64, ARM, S390:
            image = elf_image(symbols, machine)
            self.assertEqual(self.names(image, 15, 16, 32, 39, 40, 79, 80, 96, 128, TEXT_SIZE, 1 << 40),
                             ["", "outer", "inner", "inner", "outer", "outer", "", "", "", "", ""])

    def test_a_label_reaches_the_next_symbol_only_in_a_whole_table(self) -> None:
        symbols = [Symbol("entry", TEXT, 0, type=NOTYPE), Symbol("function", TEXT + 32), Symbol("loop", TEXT + 40, 0),
                   Symbol("last", TEXT + 64, 0)]
        offsets = 31, 44, 50, TEXT_SIZE - 1, TEXT_SIZE
        self.assertEqual(self.names(elf_image(symbols), *offsets), ["entry", "function", "", "last", ""])
        self.assertEqual(self.names(elf_image(symbols, is_dynamic=True), *offsets), ["", "function", "", "", ""])

    def test_the_best_known_alias_is_shown(self) -> None:
        for best, other in ((Symbol("__a", TEXT), Symbol("bb", TEXT, binding=WEAK)),
                            (Symbol("__a", TEXT, binding=WEAK), Symbol("bb", TEXT, binding=LOCAL)),
                            (Symbol("a", TEXT), Symbol("_bb", TEXT)), (Symbol("__a", TEXT), Symbol("bb", TEXT, 0)),
                            (Symbol("free@@V2", TEXT), Symbol("cfree@V1", TEXT))):
            for pair in (best, other), (other, best):
                self.assertEqual(self.names(elf_image(pair), 0), [best.name.split("@")[0]])

    def test_arm_has_a_thumb_bit_and_mapping_symbols(self) -> None:
        symbols = [Symbol("thumb", TEXT + 17), Symbol("$t", TEXT + 16, 0, LOCAL, NOTYPE),
                   Symbol("$d", TEXT + 32, 0, LOCAL, NOTYPE)]
        self.assertEqual(self.names(elf_image(symbols, ARM), 16, 31, 32), ["thumb", "thumb", ""])

    def test_stubs_are_counted_off_only_if_their_sizes_agree(self) -> None:
        slots = (".rel.plt", 9, struct.pack("<4I", 0x9004, 1 << 8 | 22, 0x9000, 2 << 8 | 22))
        for size, expected in (20 + 24, ["", "first@plt", "second@plt"]), (20 + 32, ["", "", ""]):
            image = elf_image([Symbol("second", 0, section=0), Symbol("first", 0, section=0)], ARM, True,
                              [slots, (".plt", 1, b"P" * size)])
            plt = image.index(b"P" * size) - TEXT
            self.assertEqual(self.names(image, plt + 19, plt + 20, plt + 32), expected)

    def test_stubs_are_named_as_objdump_names_them(self) -> None:
        layouts = [[], ["-no-pie"], *[["-fcf-protection", "-Wl,-z,ibtplt"]] * (platform.machine() == "x86_64")]
        for flags in layouts:
            path, namer = build(self.new_path("program"), "hidden", "-s", *flags), Namer(self)
            stubs = re.findall(r"(?m)^\w+ <(\w+@plt)>:", run("objdump", "-d", path).decode())
            self.assertIn("write@plt", stubs)
            self.assertEqual([namer.function(mapping_of(path), offset_of(path, stub) + 1) for stub in stubs], stubs)

    def test_cplusplus_and_rust_are_demangled(self) -> None:
        self.assert_shown_as({
            "_ZN3geo5Shape4areaEi": "geo::Shape::area",
            "_ZN3geo3maxIiEET_S1_S1_.cold": "geo::max<int>",
            "_ZN3geo5ShapeD2Ev@@GEO_1": "geo::Shape::~Shape",
            "_ZN3app14Tree$LT$u8$GT$4grow17h0123456789abcdefE": "app::Tree<u8>::grow",
            "_RNvNtCs1234_3app4tree4grow": "app::tree::grow",
            "_Znonsense": "_Znonsense", "_Rubbish": "_Rubbish", "i": "i", "</script>;": "</script>;",
        })

    def test_a_name_that_would_take_for_ever_costs_only_itself(self) -> None:
        def doubling(first: int) -> str:
            """Each pair has the one before it twice."""
            def back(n: int) -> str:
                return f"S{'0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ'[n // 36] * (n > 35)}" \
                       f"{'0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ'[n % 36]}_"
            return "1pIiiE" + "".join(f"S0_I{back(n) * 2}E" for n in range(first, 70))

        vast, deep = f"_Z1fI{doubling(1)}Evv", "_Z1fI" + "P" * 3000 + "iEvv"
        silent, counted = f"_Z1fIDp1qI{doubling(2)}EEvv", "_RNvMINvC1a1bFGZZZZZZZZZ_EuEu1c"
        image = elf_image([Symbol(name, TEXT + 16 * n) for n, name in enumerate((vast, deep, silent, counted, "x" * 9000))])
        first, *others = self.names(image, 0, 16, 32, 48, 64)
        self.assertEqual((first[:13], len(first)), ("f<p<int, int>", 4096))
        self.assertEqual(others, [deep, silent, counted, "x" * 4096])

    @tagged("slow")
    def test_minidebuginfo_is_read_unless_it_is_damaged_or_vast(self) -> None:
        inner = elf_image([Symbol("private", TEXT + 16, binding=LOCAL)])
        for packed, name in ((lzma.compress(inner), "private"), (lzma.compress(inner)[:-30], ""),
                             (lzma.compress(inner + bytes(65 << 20), preset=0), "")):
            image = elf_image([Symbol("public", TEXT)], is_dynamic=True, more=[(".gnu_debugdata", 1, packed)])
            self.assertEqual(self.names(image, 0, 16), ["public", name])

    def test_a_damaged_or_huge_file_costs_its_own_names(self) -> None:
        symbols, namer, good = [Symbol("f", TEXT)], Namer(self), self.new_path("good")
        whole = elf_image(symbols)
        countless = whole[:60] + bytes(2) + whole[62:-5 * 64 + 32] + struct.pack("<Q", 1 << 24) + whole[-5 * 64 + 40:]
        huge = [elf_image(symbols, more=[(".note", 7, b"")], claims={name: 3 << 30})
                for name in (".symtab", ".strtab", ".shstrtab", ".note")]
        for image in b"", b"#!/bin/sh\n", whole[:40], whole[:TEXT], countless, *huge:
            path = self.new_path("bad")
            path.write_bytes(image)
            if len(image) > TEXT:
                os.truncate(path, 4 << 30)
            self.assertEqual(namer.function(mapping_of(path), TEXT), "")
        self.assertRegex(namer.messages(), r"the symbols of \S+/bad\d+ are too large")
        peak = rig.key_values(Path(f"/proc/{namer.process.pid}/status").read_text())["VmHWM"]
        self.assertLess(int(peak.split()[0]), 200_000)
        good.write_bytes(whole)
        self.assertEqual(namer.function(mapping_of(good), TEXT), "f")

    def test_a_fifo_or_a_device_is_not_opened(self) -> None:
        os.mkfifo("fifo")
        writer, namer = self.spawn("sh", "-c", "echo text >fifo"), Namer(self)
        rig.wait_for(lambda: "wait_for_partner" in Path(f"/proc/{writer.pid}/wchan").read_text(), "the writer to wait")
        for path in self.scratch / "fifo", Path("/dev/null"), self.scratch, Path("/proc/self/mem"):
            self.assertEqual(namer.function(mapping_of(path), 0), "")
        self.assertEqual(run("timeout", 60, "cat", "fifo"), b"text\n")


class DebugFiles(SavedCase):
    def split(self, name: str, *flags: object) -> Path:
        """Leaves a stripped program, and gives its debug file."""
        self.program, debug = build(self.scratch / "program", name, "-g", *flags), self.scratch / f"{name}.debug"
        self.offset = offset_of(self.program, name)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", self.program, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", self.program)
        return debug

    def texts(self, symfs: Path | None = None) -> list[str]:
        namer = Namer(self, symfs=symfs)
        file = namer.map(mapping_of(self.program))
        return [namer.ask(text, file, self.offset) for text in ("function", "line", "row")]

    def test_a_debuglink_is_followed_and_checked(self) -> None:
        for flag in "-Wl,--build-id", "-Wl,--build-id=none":
            other, debug = self.split("other", flag), self.split("hidden", flag, "-O0")
            self.assertEqual(self.texts(), ["hidden", "waiter.c:3", "row"])
            os.renames(debug, f".debug/{debug.name}")
            self.assertEqual(self.texts()[0], "hidden")
            os.unlink(f".debug/{debug.name}")
            other.rename(debug)
            self.assertEqual(self.texts(), ["", "", "row"])
            debug.unlink()
            os.mkfifo(debug)
            self.assertEqual(self.texts(), ["", "", "row"])
            debug.unlink()

    def test_a_debug_file_is_found_by_its_build_id_and_has_unwind_tables(self) -> None:
        debug = self.split("hidden", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-gdwarf-4")
        number = build_id(self.program)
        os.renames(debug, f"root/usr/lib/debug/.build-id/{number[:2]}/{number[2:]}.debug")
        self.assertEqual(self.texts(), ["", "", "no row"])
        self.assertEqual(self.texts(self.scratch / "root"), ["hidden", "waiter.c:3", "row"])

    def test_the_file_of_a_debugaltlink_is_not_opened(self) -> None:
        self.program = build(self.scratch / "program", "hidden", "-g", "-gdwarf-4")
        self.offset = offset_of(self.program, "hidden")
        os.mkfifo("fifo")
        Path("link").write_bytes(bytes(self.scratch / "fifo") + b"\0" + b"\1" * 20)
        run("objcopy", "--dump-section", ".debug_abbrev=abbrev", self.program)
        # DW_AT_comp_dir goes from DW_FORM_strp to DW_FORM_GNU_strp_alt.
        forms = Path("abbrev").read_bytes()
        self.assertIn(b"\x1b\x0e", forms)
        Path("abbrev").write_bytes(forms.replace(b"\x1b\x0e", b"\x1b\xa1\x3e", 1))
        run("objcopy", "--update-section", ".debug_abbrev=abbrev", "--add-section", ".gnu_debugaltlink=link", self.program)
        self.assertEqual(self.texts()[1], "waiter.c:3")

    def test_a_program_with_no_sections_is_still_unwound(self) -> None:
        self.program = build(self.scratch / "program")
        self.offset, image = offset_of(self.program, "hidden"), bytearray(self.program.read_bytes())
        image[40:48], image[60:64] = bytes(8), bytes(4)
        self.program.write_bytes(image)
        self.assertEqual(self.texts(), ["", "", "row"])

    def test_split_dwarf_has_lines_without_its_other_file(self) -> None:
        self.program = build(self.scratch / "program", "hidden", "-g", "-gsplit-dwarf")
        self.offset = offset_of(self.program, "hidden")
        other, = self.scratch.glob("*.dwo")
        other.unlink()
        os.mkfifo(other)
        self.assertEqual(self.texts()[1], "waiter.c:3")


class Elsewhere(SavedCase):
    def setUp(self) -> None:
        super().setUp()
        self.program = build(self.scratch / "program")
        self.offset, self.number = offset_of(self.program, "hidden"), build_id(self.program)
        self.unnamed = f"program+{self.offset:#x}"

    def function(self, *options: object, has_build_id: bool = True, **environment: str) -> str:
        file = SampleFile()
        file.map(0, 7, BASE, 0x10000, self.program, build_id=bytes.fromhex(self.number) * has_build_id)
        file.sample(time=10, pid=7, user=[BASE + self.offset])
        Path("perf.data").write_bytes(file.as_file())
        return self.ask(*options, **environment)

    def ask(self, *options: object, **environment: str) -> str:
        result = tfv("-i", "perf.data", *options, "by=function/summary.tsv",
                     env={**os.environ, "HOME": str(self.scratch), **environment})
        self.assertEqual(result.returncode, 0, result.stderr)
        self.told = result.stderr.decode()
        return next(iter(counts(result.stdout)))

    def test_a_file_with_another_build_id_is_not_used(self) -> None:
        self.assertEqual(self.function(), "hidden")
        build(self.program, "newer", "-O0")
        self.assertEqual(self.function(), self.unnamed)
        self.assertIn(f"{self.program} is not the file that ran", self.told)

    def test_a_file_with_no_build_id_needs_its_inode_and_its_age(self) -> None:
        mapping = mapping_of(self.program)
        self.assertEqual(Namer(self).function(mapping, self.offset), "hidden")
        for other in mapping._replace(inode=mapping.inode + 1), Mapping(self.program):
            self.assertEqual(Namer(self).function(other, self.offset), "")
        await_next_tick()
        self.program.write_bytes(self.program.read_bytes().replace(b"hidden", b"usurps"))
        os.utime(self.program, (0, 0))
        self.assertEqual(Namer(self).function(mapping, self.offset), "")

    def write_listed(self, *numbers: str, device: int, inode: int, ends_after: int) -> None:
        """A run of 100 s, whose build-ids are listed at its end. That is some seconds after the program's last change."""
        file = SampleFile()
        file.map(0, 7, BASE, 0x10000, self.program, inode=(os.major(device), os.minor(device), inode, 0))
        for time in 10, 100 * 10**9:
            file.sample(time=time, pid=7, user=[BASE + self.offset])
        for number in numbers:
            file.list_build_id(self.program, bytes.fromhex(number))
        Path("perf.data").write_bytes(file.as_file())
        os.utime("perf.data", (self.program.stat().st_ctime + ends_after,) * 2)

    def test_a_listed_build_id_is_not_believed_of_a_file_that_came_during_the_run(self) -> None:
        cached, info = Path(f".debug/.build-id/{self.number[:2]}/{self.number[2:]}/elf"), self.program.stat()
        cached.parent.mkdir(parents=True)
        shutil.copy(self.program, cached)
        for what, device, inode, ends_after, name in (
                ("built just before", info.st_dev, info.st_ino, 101, "hidden"),
                ("overwritten during", info.st_dev, info.st_ino, 50, self.unnamed),
                ("replaced during", info.st_dev, info.st_ino + 1, 50, self.unnamed),
                ("replaced, and perf was slow to end", info.st_dev, info.st_ino + 1, 110, self.unnamed),
                ("installed again afterwards", info.st_dev, info.st_ino + 1, -1, "hidden"),
                ("long since on a similar machine", info.st_dev, info.st_ino + 1, 1000, "hidden"),
                ("on another machine", info.st_dev + 1, info.st_ino, 50, "hidden")):
            self.write_listed(self.number, device=device, inode=inode, ends_after=ends_after)
            self.assertEqual(self.ask(), name, what)

    def test_a_path_that_is_listed_with_two_build_ids_goes_by_its_inode(self) -> None:
        info, other = self.program.stat(), "ab" * 20
        for numbers in (self.number, other), (other, self.number):
            for device, name in (info.st_dev, "hidden"), (info.st_dev + 1, self.unnamed):
                self.write_listed(*numbers, device=device, inode=info.st_ino + (device != info.st_dev), ends_after=1000)
                self.assertEqual(self.ask(), name)

    def test_a_short_build_id_is_padded_by_perf(self) -> None:
        build(self.program, "hidden", "-Wl,--build-id=0x0123456789abcdef")
        for number, name in ("0123456789abcdef" + "00" * 12, "hidden"), ("0123456789abcdef" + "01" * 12, ""), ("0123", ""):
            self.assertEqual(Namer(self).function(Mapping(self.program, build_id=number), self.offset), name)

    def test_symfs_and_the_cache_of_perf_have_what_is_not_here(self) -> None:
        cached, place = f".build-id/{self.number[:2]}/{self.number[2:]}/elf", self.program
        for path in f"root{self.program}", "root/program", f"root/{cached}", f".debug/{cached}":
            os.makedirs(os.path.dirname(path), exist_ok=True)
            place = place.rename(path)
            self.assertEqual(self.function("-s", "root/"), "hidden")
            self.assertEqual(self.function(), "hidden" if path.startswith(".debug") else self.unnamed)
            self.assertEqual(self.function("-s", "root", has_build_id=False),
                             "hidden" if path == f"root{self.program}" else self.unnamed)

    def test_a_name_cannot_forge_a_line_or_reach_a_terminal(self) -> None:
        name = '</script>\n\x1b[2J;"\t'
        self.program.write_bytes(elf_image([Symbol(name, TEXT)]))
        self.offset = TEXT
        self.function("-s", "/", has_build_id=False)
        for path in "history", "by=function/summary", "by=function/summary.tsv", "folded", "flamegraph.svg":
            text = run(rig.TFV, "-i", "perf.data", "-s", "/", path)
            self.assertRegex(text, rb"/script.*\[2J", path)
            self.assertNotIn(b"\x1b", text, path)

    def test_symfs_must_be_a_directory(self) -> None:
        self.function()
        for path, words in ("missing", b"No such file"), ("program", b"is not a directory"), ("", b"No such file"):
            self.assertIn(words, run(rig.TFV, "-i", "perf.data", "-s", path, "status", status=1))

    def test_our_vdso_is_used_only_if_it_is_the_same(self) -> None:
        extent = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text())
        assert extent
        start, end = int(extent[1], 16), int(extent[2], 16)
        with open("/proc/self/mem", "rb", 0) as memory:
            Path("vdso").write_bytes(os.pread(memory.fileno(), end - start, start))
        found = re.search(r"(\w+) . __\w+_clock_getres", run("nm", "-D", "vdso").decode())
        assert found
        ours = Mapping("[vdso]", 1, start, end)
        for mode, mapping, is_used in (("live", ours, True), ("live", Mapping("[vdso]", 1, 0xf7000000, 0xf7002000), False),
                                       ("saved", ours, False), ("saved", ours._replace(build_id="ab" * 20), False),
                                       ("saved", ours._replace(build_id=build_id("vdso")), True)):
            self.assertEqual(Namer(self, mode).function(mapping, int(found[1], 16)).endswith("clock_getres"), is_used)

    def test_nothing_is_fetched_without_debuginfod(self) -> None:
        files, asked = {"debuginfo": self.program.read_bytes()}, []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                asked.append(self.path)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(files[os.path.basename(self.path)])

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                       "DEBUGINFOD_CACHE_PATH": str(self.scratch / "cache")}
        self.assertEqual((self.function("--debuginfod", **environment), asked), ("hidden", []))
        run("strip", self.program)
        self.assertEqual((self.function(**environment), asked), (self.unnamed, []))
        self.assertEqual(self.function("--debuginfod", **environment), "hidden")
        self.assertEqual(asked, [f"/buildid/{self.number}/debuginfo"])
        files["executable"] = self.program.read_bytes()
        self.program.unlink()
        self.assertEqual(self.function("--debuginfod", **environment), "hidden")
        # A server is believed no more than a directory is.
        shutil.rmtree("cache")
        files["debuginfo"] = build(self.scratch / "other", "other", "-O0").read_bytes()
        self.assertEqual(self.function("--debuginfod", **environment), self.unnamed)
        self.assertIn(b"set DEBUGINFOD_URLS", run(rig.TFV, "-i", "perf.data", "--debuginfod", "status", status=1,
                                                  env={**os.environ, "DEBUGINFOD_URLS": ""}))
