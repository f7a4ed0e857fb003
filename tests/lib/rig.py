# SPDX-License-Identifier: LGPL-2.1-or-later
"""A trace instance of our own, and mounts of it: for the tests in Python, the soak and the benchmark."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence

BUILD = Path(os.environ.get("TFV_BUILD") or Path(__file__).resolve().parents[2] / "build")
HELPER = BUILD / "fs/mount.tracefs-view"
TFV = BUILD / "tfv/tfv"
TOOLS = BUILD / "tests/tools"
TRACEFS = Path("/sys/kernel/tracing")

Record = dict[str, Any]


def enter_private_namespace(argv: Sequence[str]) -> None:
    """Runs this program again with mounts of its own, and tracefs among them."""
    if not os.environ.get("TFV_PRIVATE"):
        os.environ["TFV_PRIVATE"] = "1"
        os.execvp("unshare", ["unshare", "--mount", *argv])
    if not (TRACEFS / "instances").exists():
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], check=True)


def wait_for(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)


def key_values(text: str) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


class Instance:
    """Its events are limited to the processes that start() starts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name

    def set(self, file: str, value: object) -> None:
        (self.path / file).write_text(f"{value}\n")

    def stats(self, cpu: int) -> dict[str, str]:
        return key_values((self.path / f"per_cpu/cpu{cpu}/stats").read_text())

    def count(self, key: str) -> int:
        return sum(int(self.stats(int(cpu.name[3:]))[key]) for cpu in (self.path / "per_cpu").iterdir())

    def enable(self, events: Sequence[str]) -> None:
        finished = subprocess.Popen(["true"])
        finished.wait()
        self.set("set_event_pid", finished.pid)
        self.set("options/event-fork", 1)
        self.set("set_event", "\n".join(events))

    def start(self, command: Sequence[object], cpu: int) -> "subprocess.Popen[bytes]":
        script = 'echo $$ >>"$0" && exec "$@"'
        words = ["taskset", "-c", cpu, "sh", "-c", script, self.path / "set_event_pid", *command]
        return subprocess.Popen([str(word) for word in words])

    def start_markers(self, first: int, count: int, cpu: int = 0, pause: int = 0) -> "subprocess.Popen[bytes]":
        words = ["taskset", "-c", cpu, TOOLS / "markers", self.path / "trace_marker", first, count, pause]
        return subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE)

    def markers(self, first: int, count: int, cpu: int = 0) -> int:
        return int(self.start_markers(first, count, cpu).communicate()[0])

    def remove(self) -> None:
        def try_once() -> bool:
            with contextlib.suppress(OSError):
                self.path.rmdir()
            return not self.path.exists()

        wait_for(try_once, f"{self.path} to be let go")


@contextlib.contextmanager
def new_instance(name: str) -> Iterator[Instance]:
    instance = Instance(TRACEFS / "instances" / f"tfv-{name}-{os.getpid()}")
    instance.path.mkdir()
    try:
        yield instance
    finally:
        instance.remove()


class Mount:
    def __init__(self, path: Path, daemon: "subprocess.Popen[bytes]") -> None:
        self.path = path
        self.daemon = daemon

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def memory(self, key: str = "VmRSS") -> int:
        return int(key_values(Path(f"/proc/{self.daemon.pid}/status").read_text())[key].split()[0]) * 1024

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.daemon.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.daemon.pid}/fd"))


@contextlib.contextmanager
def mounted(source: object, options: str = "", cpu: Optional[int] = None) -> Iterator[Mount]:
    """Fails at the end unless the daemon exits cleanly, so that a sanitizer's report counts."""
    with tempfile.TemporaryDirectory() as directory:
        pin = [] if cpu is None else ["taskset", "-c", str(cpu)]
        command = [*pin, str(HELPER), str(source), directory, "-v", "-o", f"foreground,{options}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
            try:
                if not daemon.stdout or not daemon.stdout.readline():
                    raise RuntimeError(f"cannot mount {source}")
                yield Mount(Path(directory), daemon)
            finally:
                daemon.send_signal(signal.SIGTERM)
                daemon.wait(120)
        if daemon.returncode:
            raise RuntimeError(f"the daemon exited with {daemon.returncode}")


def started_instances(pid: int) -> list[Path]:
    return sorted((TRACEFS / "instances").glob(f"tracefs-view.{pid}.*"))


def records(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def check_markers(text: bytes, in_place: bool = True) -> int:
    """Counts the numbered markers in text. Each is whole, in order, and after a loss record if it skips.

    Unless in_place, skips are not checked: some losses are told only when they are noticed.
    """
    count, last, is_excused = 0, -1, False
    for line in text.splitlines():
        if line.startswith(b"CPU:"):
            is_excused = True
            continue
        tag, digits, check = line.rsplit(b" ", 3)[1:]
        number = int(digits)
        if tag != b"m" or int(check, 16) != number ^ 0xffffffff or number <= last:
            raise ValueError(f"torn or repeated after {last}: {line!r}")
        if count and number != last + 1 and in_place and not is_excused:
            raise ValueError(f"unreported gap after {last}: {line!r}")
        count, last, is_excused = count + 1, number, False
    return count
