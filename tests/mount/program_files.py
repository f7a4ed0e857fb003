# SPDX-License-Identifier: LGPL-2.1-or-later
"""The files of programs that are running, or have just gone: each is named rightly, or not at all."""

import contextlib
import fcntl
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Sequence

import rig
from case import NOBODY, TOUR, MountCase, counts, run, tagged
from elf_files import (TEXT, Mapping, Namer, Symbol, await_next_tick, build, build_id, elf_image, mapping_in, mapping_of,
                       offset_of)
from perf_files import SampleFile

FS_IOC_GETVERSION = 0x80087601
CODE = 0x7f0000001000


class ProgramCase(MountCase):
    def start(self, *command: object, **options: Any) -> "subprocess.Popen[bytes]":
        """It prints a byte when it is ready, and ends with its input."""
        process = self.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert process.stdout
        self.assertTrue(process.stdout.read(1))
        return process

    def mount_over(self, path: Path, *arguments: object) -> None:
        run("mount", *arguments, path)
        self.addCleanup(run, "umount", "-l", path)


class Files(ProgramCase):
    def setUp(self) -> None:
        super().setUp()
        self.program = build(self.scratch / "program")
        self.offset, self.namer = offset_of(self.program, "hidden"), Namer(self, "live")

    def impostor(self) -> bytes:
        """The same size, but another build."""
        number = bytes.fromhex(build_id(self.program))
        return self.program.read_bytes().replace(b"hidden", b"usurps").replace(number, b"u" * 20)

    def run_once(self, path: Path) -> Mapping:
        process = self.start(path)
        mapping = mapping_in(process.pid, path.name)
        process.communicate()
        return mapping

    def test_one_that_is_replaced_is_found_through_its_process(self) -> None:
        process, impostor = self.start(self.program), self.impostor()
        self.program.unlink()
        self.program.write_bytes(impostor)
        mapping = mapping_in(process.pid, "program")
        self.assertRegex(str(mapping.path), r"\(deleted\)$")
        file = self.namer.map(mapping)
        process.communicate()
        self.assertEqual(self.namer.function(file, self.offset), "hidden")

    def test_a_user_finds_a_deleted_program_without_map_files(self) -> None:
        self.need_root()
        self.scratch.chmod(0o755)
        namer = Namer(self, "live", tool=Path(shutil.copy(rig.TOOLS / "name-code", self.scratch)), **NOBODY)
        process = self.start(self.program, **NOBODY)
        self.program.unlink()
        self.assertEqual(namer.function(mapping_in(process.pid, "program"), self.offset), "hidden")

    def test_one_that_has_exited_is_found_by_its_path_once(self) -> None:
        file = self.namer.map(self.run_once(self.program))
        self.assertEqual(self.namer.map(self.run_once(self.program)), file)
        await_next_tick()
        self.program.touch()
        late = self.run_once(self.program)
        self.assertEqual(self.namer.map(late), file)
        self.program.unlink()
        self.assertEqual(self.namer.map(late), file)
        self.assertEqual(self.namer.function(file, self.offset), "hidden")

    def test_one_that_was_overwritten_before_we_looked_is_not_used(self) -> None:
        first = self.run_once(self.program)
        await_next_tick()
        self.program.write_bytes(self.impostor())
        old, new = self.namer.map(first), self.namer.map(self.run_once(self.program))
        self.assertEqual([self.namer.function(file, self.offset) for file in (old, new)], ["", "usurps"])
        self.assertIn("program is not the file that ran", self.namer.messages())

    def test_one_that_was_overwritten_after_we_looked_keeps_only_what_was_read(self) -> None:
        eager = Namer(self, "live")
        unread, read = self.namer.map(self.run_once(self.program)), eager.map(self.run_once(self.program))
        self.assertEqual(eager.function(read, self.offset), "hidden")
        await_next_tick()
        before = self.program.stat()
        self.program.write_bytes(self.impostor())
        os.utime(self.program, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.namer.function(unread, self.offset), "")
        self.assertEqual(eager.function(self.run_once(self.program), self.offset), "usurps")
        os.truncate(self.program, 0)
        self.assertEqual(eager.function(read, self.offset + 1), "hidden")

    def test_a_reused_inode_is_told_by_its_generation(self) -> None:
        try:
            with self.program.open() as file:
                generation, = struct.unpack("I4x", fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)))
        except OSError:
            generation = None
        mapping = mapping_of(self.program)
        self.assertEqual(self.namer.function(mapping._replace(generation=generation or 1), self.offset), "hidden")
        if generation is not None:
            self.assertEqual(Namer(self, "live").function(mapping._replace(generation=generation ^ 6), self.offset), "")

    def test_one_in_another_mount_namespace_has_its_own_file_and_debug_file(self) -> None:
        self.need_root()
        os.mkdir("inside")
        Path("inside/program").write_bytes(self.impostor())
        script = """mount -t tmpfs none inside && objcopy --only-keep-debug program inside/symbols &&
                    objcopy --strip-all --add-gnu-debuglink=inside/symbols program inside/program &&
                    exec inside/program"""
        process = self.start("unshare", "--mount", "sh", "-c", script)
        mapping = mapping_in(process.pid, "inside/program")
        self.assertEqual(self.namer.function(mapping, self.offset), "hidden")
        self.assertEqual(Namer(self, "live").function(mapping._replace(start=0), self.offset), "hidden")
        process.communicate()
        self.assertEqual(Namer(self, "live").function(mapping, self.offset), "")

    def test_one_on_overlayfs_is_found_by_either_device(self) -> None:
        self.need_root()
        for name in "lower", "other", "merged":
            os.mkdir(name)
        self.mount_over(self.scratch / "lower", "-t", "tmpfs", "none")
        lower = Path(shutil.copy(self.program, "lower"))
        self.mount_over(self.scratch / "merged", "-t", "overlay", "-o", "lowerdir=lower:other", "none")
        mapping = self.run_once(self.scratch / "merged/program")
        for told in mapping, mapping_of(lower)._replace(path=mapping.path):
            self.assertEqual(Namer(self, "live").function(told, self.offset), "hidden")
            self.assertEqual(Namer(self, "live").function(told._replace(inode=told.inode + 1), self.offset), "")

    def test_many_files_take_few_descriptors(self) -> None:
        namer, files = Namer(self, "live", before=["prlimit", "--nofile=64"]), []
        for n in range(200):
            path = self.new_path("many")
            path.write_bytes(elf_image([Symbol(f"f{n}", TEXT)]))
            files.append(namer.map(mapping_of(path)))
        self.assertLessEqual(len(os.listdir(f"/proc/{namer.process.pid}/fd")), 3 + 16)
        self.assertEqual([namer.function(file, TEXT) for file in files], [f"f{n}" for n in range(200)])

    @tagged("slow")
    def test_a_filesystem_that_hangs_costs_only_its_own_files(self) -> None:
        mount = self.mount(TOUR)
        rig.pause(mount.daemon.pid)
        try:
            hung = Mapping(mount.path / "program", device=self.program.stat().st_dev, inode=1)
            self.assertEqual([self.namer.function(hung, offset) for offset in range(9)], [""] * 9)
            self.assertIn("its filesystem does not answer", self.namer.messages())
            self.assertEqual(self.namer.function(mapping_of(self.program), self.offset), "hidden")
            self.assertEqual(len(rig.threads_of(self.namer.process.pid)), 2)
        finally:
            os.kill(mount.daemon.pid, signal.SIGCONT)
        rig.wait_for(lambda: len(rig.threads_of(self.namer.process.pid)) == 1, "the stuck thread to end")

    def test_a_mount_takes_symfs(self) -> None:
        file = SampleFile()
        file.map(0, 7, 0x500000, 0x10000, "/gone/program", build_id=bytes.fromhex(build_id(self.program)))
        file.sample(time=10, pid=7, user=[0x500000 + self.offset])
        Path("perf.data").write_bytes(file.as_file())
        mount = self.mount("perf.data", "symfs=.")
        self.assertEqual(counts((mount / "by=function/summary.tsv").read_bytes()), {"hidden": 1})
        self.assert_no_mount(32, "is not a directory", "perf.data", self.mount_point(), "-o", "symfs=program")


class OthersFiles(ProgramCase):
    """The program is another user's. It has the build-id of a file of ours, and names that file in its debuglink."""

    def setUp(self) -> None:
        super().setUp()
        self.need_root()
        self.scratch.chmod(0o755)
        for name in "ours", "theirs":
            os.mkdir(name)
        self.ours, self.program = build(self.scratch / "ours/symbols"), self.scratch / "theirs/program"
        self.offset = offset_of(self.ours, "hidden")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={self.ours}", self.ours, self.program)
        self.program.parent.chmod(0o755)
        for path in self.program, self.program.parent:
            os.chown(path, NOBODY["user"], NOBODY["group"])

    def name(self) -> str:
        """It is the same for a live trace and for a perf.data."""
        name, = {Namer(self, mode).function(mapping_of(self.program), self.offset) for mode in ("live", "saved")}
        return name

    def assert_named_by_modes(self, name: Callable[[], str], needs_directory: bool = True) -> None:
        for directory, file, is_open in (0o755, 0o644, True), (0o755, 0o640, False), (0o750, 0o644, not needs_directory):
            self.ours.parent.chmod(directory)
            self.ours.chmod(file)
            self.assertEqual(name(), "hidden" * is_open, f"{directory:o} {file:o}")

    def test_a_debug_file_is_used_only_if_the_programs_owner_can_read_it(self) -> None:
        beside = self.program.with_name("symbols")
        for link, target in (beside, self.ours), (self.program.with_name(".debug"), self.ours.parent):
            link.symlink_to(target)
            self.assert_named_by_modes(self.name)
            link.unlink()
        os.link(self.ours, beside)
        self.assert_named_by_modes(self.name, needs_directory=False)

    def test_the_owners_own_files_and_those_of_its_group_are_used(self) -> None:
        self.program.with_name("symbols").symlink_to(self.ours)
        for owner, mode in ((NOBODY["user"], 0), 0o700), ((0, NOBODY["group"]), 0o750), ((0, 0), 0o700):
            for path in self.ours, self.ours.parent:
                os.chown(path, *owner)
                path.chmod(mode)
            self.assertEqual(self.name(), "hidden" * any(owner))
        os.chown(self.program, 0, 0)
        self.assertEqual(self.name(), "hidden")

    def test_root_in_a_container_has_only_our_public_files(self) -> None:
        script = "mount -t tmpfs none ours && cp theirs/program ours && exec ours/program"
        mapping = mapping_in(self.start("unshare", "--mount", "sh", "-c", script).pid, "ours/program")
        self.assert_named_by_modes(lambda: Namer(self, "live").function(mapping, self.offset))

    def test_a_program_that_is_looked_for_again_cannot_have_become_a_link_to_ours(self) -> None:
        def name() -> str:
            namer = Namer(self, "live", before=["prlimit", "--nofile=32"])
            file = namer.map(mapping_of(self.program))
            # These take the place of its handle.
            for _ in range(9):
                namer.map(mapping_of(Path(shutil.copy(self.program, self.new_path("other")))))
            self.program.rename("aside")
            self.program.symlink_to(self.ours)
            found = namer.function(file, self.offset)
            os.rename("aside", self.program)
            await_next_tick()
            return found

        self.assert_named_by_modes(name)


class PerfMaps(ProgramCase):
    def start_jit(self, before: Sequence[object] = (), **options: Any) -> None:
        self.jit = self.start(*before, "sh", "-c", "echo; read line", **options)
        self.code = Mapping("//anon", self.jit.pid, CODE, CODE + 0x1000, mapped_at=time.time_ns())
        self.path, self.namer = Path(f"/tmp/perf-{self.jit.pid}.map"), Namer(self, "live")
        self.addCleanup(self.path.unlink, missing_ok=True)

    def add(self, text: str) -> None:
        with self.path.open("a") as file:
            file.write(text)

    def test_a_map_may_come_late_and_grow(self) -> None:
        self.start_jit()
        file = self.namer.map(self.code)
        self.assertEqual(self.namer.function(file, CODE), "")
        self.add(f"{CODE:x} 10 JS:*first /a b.js:1\n{CODE + 16:x} 10 sec")
        self.assertEqual([self.namer.function(file, CODE + n) for n in (1, 16)], ["JS:*first /a b.js:1", ""])
        self.add("ond\n")
        self.assertEqual(self.namer.function(self.code._replace(start=CODE + 0x1000), CODE + 17), "second")
        self.path.write_text(f"{CODE + 32:#x} 0x10 long enough to be larger than what the file had before it\n")
        self.assertEqual([self.namer.function(file, CODE + n)[:4] for n in (2, 32)], ["", "long"])

    def test_a_map_outlives_its_process_and_its_name(self) -> None:
        self.start_jit()
        self.add(f"{CODE:x} 10 kept\n")
        file = self.namer.map(self.code)
        self.jit.communicate()
        self.assertEqual(Namer(self, "live").function(self.code, CODE), "kept")
        self.assertEqual(Namer(self, "saved").function(self.code, CODE), "kept")
        self.path.unlink()
        self.assertEqual(self.namer.function(file, CODE), "kept")

    def test_the_map_of_an_earlier_process_is_not_used(self) -> None:
        self.start_jit()
        self.add(f"{CODE:x} 10 stale\n")
        os.utime(self.path, (time.time() - 600,) * 2)
        self.assertEqual(Namer(self, "live").function(self.code, CODE), "")
        file = self.namer.map(self.code)
        self.add(f"{CODE + 16:x} 10 fresh\n")
        self.assertEqual([self.namer.function(file, CODE + n) for n in (0, 16)], ["", "fresh"])
        self.jit.communicate()
        os.utime(self.path, (time.time() - 600,) * 2)
        self.assertEqual(Namer(self, "live").function(self.code, CODE), "")

    def test_a_map_that_was_evicted_gives_the_same_names_again(self) -> None:
        def names(at: int) -> list[str]:
            return [self.namer.function(file, CODE + 16 * n + at) for n in range(3)]

        self.start_jit()
        self.add(f"{CODE:x} 10 stale\n")
        os.utime(self.path, (time.time() - 600,) * 2)
        file = self.namer.map(self.code)
        self.add(f"{CODE + 16:x} 10 fresh\n{CODE + 32:x} 10 ha")
        self.assertEqual(names(0), ["", "fresh", ""])
        self.namer.ask("crowd")
        self.add("lf\n")
        self.assertEqual(names(1), ["", "fresh", "half"])
        self.namer.ask("crowd")
        self.path.write_text("".join(f"{CODE + 16 * n:x} 10 afresh{n}\n" for n in range(3)))
        for at in 2, 3, 4:
            self.assertEqual(names(at), ["afresh0", "afresh1", "afresh2"])
            self.namer.ask("crowd")
            if at == 3:
                self.jit.communicate()

    def test_a_large_map_that_is_always_evicted_is_not_read_for_each_address(self) -> None:
        self.start_jit()
        self.add(f"{CODE:x} 1000 {'name' * 1000}\n" * 500)
        file = self.namer.map(self.code)
        self.assertIn("name", self.namer.function(file, CODE))
        for n in range(100):
            self.namer.ask("crowd")
            self.namer.function(file, CODE + n)
        read = int(rig.key_values(Path(f"/proc/{self.namer.process.pid}/io").read_text())["rchar"])
        self.assertLess(read, 50 * self.path.stat().st_size)

    def test_the_map_of_a_later_process_is_not_used(self) -> None:
        self.start_jit()
        self.add(f"{CODE:x} 10 later\n")
        earlier = self.namer.map(self.code._replace(mapped_at=self.code.mapped_at - 600 * 10**9))
        self.assertEqual([self.namer.function(file, CODE) for file in (earlier, self.code)], ["", "later"])

    def test_a_map_must_be_a_plain_file_of_a_modest_size(self) -> None:
        self.start_jit()
        Path("real").write_text(f"{CODE:x} 10 name\n")
        for make in os.mkfifo, lambda path: path.symlink_to(self.scratch / "real"):
            make(self.path)
            self.assertEqual(Namer(self, "live").function(self.code, CODE), "")
            self.path.unlink()
        shutil.copy("real", self.path)
        os.truncate(self.path, 1 << 30)
        self.assertEqual(self.namer.function(self.code, CODE), "")
        self.assertIn("is not used: it is too large", self.namer.messages())

    def test_a_map_must_belong_to_its_process_or_to_root(self) -> None:
        self.need_root()
        self.start_jit(**NOBODY)
        self.add(f"{CODE:x} 10 name\n")
        for owner, name in (0, "name"), (65534, "name"), (1234, ""):
            os.chown(self.path, owner, 0)
            namer = Namer(self, "live")
            self.assertEqual(namer.function(self.code, CODE), name)
        self.assertIn("belongs to another user", namer.messages())

    def test_another_file_cannot_be_passed_off_as_a_map(self) -> None:
        self.need_root()
        self.start_jit(**NOBODY)
        private = self.path.with_suffix(".private")
        self.addCleanup(private.unlink)
        private.write_text(f"{CODE:x} 10 private\n")
        private.chmod(0o600)
        os.link(private, self.path)
        self.assertEqual(self.namer.function(self.code, CODE), "")
        self.assertIn("it is a hard link or a mount", self.namer.messages())
        self.path.unlink()
        self.path.touch()
        self.mount_over(self.path, "--bind", private)
        for mode in "live", "saved":
            self.assertEqual(Namer(self, mode).function(self.code, CODE), "")

    def test_a_container_has_its_own_directory_and_pid(self) -> None:
        self.need_root()
        script = f"mount -t tmpfs none /tmp && echo {CODE:x} 10 inside >/tmp/perf-$$.map && echo && read line"
        outer = self.start("unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script)
        pid = next(int(task) for task in os.listdir("/proc") if task.isdigit() and self.parent_of(task) == outer.pid)
        namer = Namer(self, "live")
        file = namer.map(Mapping("//anon", pid))
        outer.communicate()
        self.assertEqual(namer.function(file, CODE), "inside")

    def parent_of(self, pid: str) -> int:
        with contextlib.suppress(OSError):
            return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
        return 0
