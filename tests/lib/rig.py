# SPDX-License-Identifier: LGPL-2.1-or-later
"""A trace instance of our own, and mounts of it: for the tests, the soak and the benchmark."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Callable, Iterator, Optional, Sequence

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TFV_BUILD") or ROOT / "build").resolve()
HELPER = BUILD / "fs/mount.tracefs-view"
TFV = BUILD / "tfv/tfv"
TOOLS = BUILD / "tests/tools"
TRACEFS = Path("/sys/kernel/tracing")
IS_GUEST = bool(os.environ.get("TFV_GUEST"))
IS_SANITIZED = BUILD.name.endswith("san")
LINUX = tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
LAST_CPU = max(os.sched_getaffinity(0))

Record = dict[str, Any]


def scaled(count: int) -> int:
    """Emulators and sanitizers get a share of the larger counts."""
    return count // (20 if IS_GUEST else 10 if IS_SANITIZED else 1)


def words(command: Sequence[object]) -> list[str]:
    return [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command]


def enter_private_namespace(argv: Sequence[str]) -> None:
    """Runs this program again with mounts of its own, and tracefs among them."""
    if not os.environ.get("TFV_PRIVATE"):
        os.environ["TFV_PRIVATE"] = "1"
        os.execvp("unshare", ["unshare", "--mount", *argv])
    if not (TRACEFS / "instances").exists():
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], check=True)


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    """The limit only turns a hang into a message: nothing that works comes near it."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(min(0.1, 0.002 + waited / 10))


def key_values(text: str) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


def records(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def nanoseconds(wall: str) -> int:
    """A record's "wall", since 1970."""
    return int(datetime.fromisoformat(wall[:19] + wall[29:]).timestamp()) * 10**9 + int(wall[20:29])


def status_of(directory: Path) -> dict[str, str]:
    return key_values((directory / "status").read_text())


def task_state(pid: object) -> str:
    """Its letter in /proc, or "" if it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return ""


def pause(pid: int) -> None:
    """A process's threads run on until one of them has taken the signal."""
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: {task_state(task) for task in os.listdir(f"/proc/{pid}/task")} <= {"T", ""}, f"{pid} to stop")


def await_request(pid: int) -> None:
    """Waits until that task is asleep in a request to a daemon."""
    wait_for(lambda: "request_wait_answer" in Path(f"/proc/{pid}/wchan").read_text(), f"{pid} to wait for its daemon")


def threads_of(pid: object) -> dict[str, str]:
    """The name of each, by its id."""
    names = {}
    for task in Path(f"/proc/{pid}").glob("task/*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            names[task.name] = (task / "comm").read_text().strip()
    return names


def succeeds(*command: object) -> bool:
    return not subprocess.run(words(command), capture_output=True).returncode


def attempt(action: Callable[[], object]) -> bool:
    """For waiting until the kernel stops refusing something."""
    try:
        action()
    except OSError:
        return False
    return True


class Instance:
    """A directory of tracefs. After enable(), its events are limited to the processes that start() starts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def get(self, file: str) -> str:
        return (self.path / file).read_text().strip()

    def set(self, file: str, value: object) -> None:
        (self.path / file).write_text(f"{value}\n")

    def append(self, file: str, value: object) -> None:
        with open(os.open(self.path / file, os.O_WRONLY | os.O_APPEND), "wb", 0) as control:
            control.write(f"{value}\n".encode())

    def stats(self, cpu: int) -> dict[str, str]:
        return key_values(self.get(f"per_cpu/cpu{cpu}/stats"))

    def count(self, key: str) -> int:
        return sum(int(self.stats(int(cpu.name[3:]))[key]) for cpu in (self.path / "per_cpu").iterdir())

    def await_drained(self) -> None:
        wait_for(lambda: not self.count("entries"), "the ring to be consumed")

    def kernel_text(self, file: str = "trace") -> bytes:
        return re.sub(rb"(?m)^#.*\n", b"", (self.path / file).read_bytes())

    def enable(self, events: Sequence[str]) -> None:
        finished = subprocess.Popen(["true"])
        finished.wait()
        self.set("set_event_pid", finished.pid)
        self.set("options/event-fork", 1)
        self.set("set_event", "\n".join(events))

    def start(self, command: Sequence[object], cpu: int = 0, **options: Any) -> "subprocess.Popen[bytes]":
        script = 'echo $$ >>"$0" && exec "$@"'
        return subprocess.Popen(words(["taskset", "-c", cpu, "sh", "-c", script, self / "set_event_pid", *command]),
                                **options)

    def run(self, *command: object, **options: Any) -> None:
        status = self.start(command, **options).wait()
        if status:
            raise subprocess.CalledProcessError(status, words(command))

    def mark(self, text: str) -> None:
        (self.path / "trace_marker").write_text(text)

    def start_markers(self, first: int, count: int, cpu: int = 0, pause: int = 0) -> "subprocess.Popen[bytes]":
        """A count of 0 goes on until SIGTERM. It prints the number that would have come next."""
        command = ["taskset", "-c", cpu, TOOLS / "markers", self / "trace_marker", first, count, pause]
        return subprocess.Popen(words(command), stdout=subprocess.PIPE)

    def markers(self, first: int, count: int, cpu: int = 0, pause: int = 0) -> int:
        return int(self.start_markers(first, count, cpu, pause).communicate()[0])

    def remove(self) -> None:
        wait_for(lambda: not self.path.exists() or attempt(self.path.rmdir), f"{self.path} to be let go")


@contextlib.contextmanager
def new_instance(name: str) -> Iterator[Instance]:
    instance = Instance(TRACEFS / "instances" / f"tfv-{name}-{os.getpid()}")
    instance.path.mkdir()
    try:
        yield instance
    finally:
        instance.remove()


def reads_rings(pid: int) -> bool:
    def is_ring(descriptor: Path) -> bool:
        try:
            return descriptor.readlink().name == "trace_pipe_raw"
        except FileNotFoundError:
            return False

    return any(map(is_ring, Path(f"/proc/{pid}/fd").iterdir()))


def started_instances(pid: int) -> list[Path]:
    return sorted((TRACEFS / "instances").glob(f"tracefs-view.{pid}.*"))


def await_tracing(pid: int, count: int = 1) -> list[Instance]:
    """Waits until that daemon or tfv has just so many traces running."""
    def is_on(instance: Instance) -> bool:
        """A new instance is on too, until it is set up, so the switch is read last."""
        try:
            return instance.get("set_event") + instance.get("current_tracer") != "nop" and instance.get("tracing_on") == "1"
        except OSError:
            return False

    def running() -> list[Instance]:
        return list(filter(is_on, map(Instance, started_instances(pid))))

    wait_for(lambda: len(running()) == count, "the traces to start")
    return running()


class Mount:
    def __init__(self, path: Path, daemon: "subprocess.Popen[bytes]") -> None:
        self.path = path
        self.daemon = daemon

    @classmethod
    def start(cls, source: object, path: Path, options: str = "", helper: Sequence[object] = (HELPER,),
              stderr: Optional[IO[bytes]] = None) -> "Mount":
        command = words([*helper, source, path, "-v", "-o", f"foreground,{options}"])
        daemon = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr)
        assert daemon.stdout
        with daemon.stdout:
            if not daemon.stdout.readline():
                raise RuntimeError(f"cannot mount {source}: the helper exited with {daemon.wait()}")
        return cls(path, daemon)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def status(self, key: str) -> str:
        return status_of(self.path)[key]

    def await_status(self, key: str, value: object) -> None:
        wait_for(lambda: self.status(key) == str(value), f"{key}: {value} in status")

    def await_rest(self) -> None:
        """Waits until the daemon has done all that it would do by itself, such as reading ahead."""
        def is_at_rest() -> bool:
            kept = self.status("kept")
            states = {task_state(task) for task in os.listdir(f"/proc/{self.daemon.pid}/task")}
            return states <= {"S", ""} and kept == self.status("kept")

        wait_for(is_at_rest, "the daemon to rest")

    def messages(self) -> list[str]:
        return (self / "error_log").read_text().splitlines()

    def memory(self, key: str = "VmRSS") -> int:
        return int(key_values(Path(f"/proc/{self.daemon.pid}/status").read_text())[key].split()[0]) * 1024

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.daemon.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.daemon.pid}/fd"))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        pause(self.daemon.pid)
        try:
            yield
        finally:
            self.daemon.send_signal(signal.SIGCONT)

    def unmount(self) -> None:
        """Fails unless the daemon exits cleanly, so that a sanitizer's report counts."""
        self.daemon.send_signal(signal.SIGCONT)
        self.daemon.terminate()
        if self.daemon.wait(120):
            raise RuntimeError(f"the daemon exited with {self.daemon.returncode}")

    def kill(self) -> None:
        """Leaves a dead mount behind, as a crash does."""
        self.daemon.kill()
        self.daemon.wait()
        self.daemon.returncode = 0


@contextlib.contextmanager
def mounted(source: object, options: str = "", cpu: Optional[int] = None) -> Iterator[Mount]:
    with tempfile.TemporaryDirectory() as directory:
        mount = Mount.start(source, Path(directory), options, [HELPER] if cpu is None else ["taskset", "-c", cpu, HELPER])
        try:
            yield mount
        finally:
            mount.unmount()
