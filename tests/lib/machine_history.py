# SPDX-License-Identifier: LGPL-2.1-or-later
"""A made-up machine whose tasks fork, exec, rename and exit, with the truth about each of its ticks."""

import random
from dataclasses import dataclass
from typing import Any, NamedTuple, Optional

import kernel_events as k
from traces import SECOND, Event, Gap, Type

CLONE_THREAD = 0x10000

TICK = Type("test:tick", ["int n"])
NEW_TASK = Type("task:task_newtask", ["pid_t pid", "char comm[16]", "unsigned long clone_flags"])
FORK = Type("sched:sched_process_fork",
            ["char parent_comm[16]", "pid_t parent_pid", "char child_comm[16]", "pid_t child_pid"])
RENAME = Type("task:task_rename", ["pid_t pid", "char oldcomm[16]", "char newcomm[16]"])
EXEC = Type("sched:sched_process_exec", ["__data_loc char[] filename", "pid_t pid", "pid_t old_pid"])
EXIT = Type("sched:sched_process_exit", ["char comm[16]", "pid_t pid"])


@dataclass(eq=False)
class Task:
    pid: int
    tgid: int
    name: str


class Truth(NamedTuple):
    name: str
    tgid: int


class Machine:
    """`entries` is its trace, `names` its saved_cmdlines, and `truths[n]` is of the tick n."""

    def __init__(self, seed: int, steps: int = 400, has_switches: bool = True, loss: float = 0.0,
                 missing_switches: float = 0.0) -> None:
        self.random = random.Random(seed)
        self.has_switches, self.loss, self.missing_switches = has_switches, loss, missing_switches
        self.time, self.name_count = SECOND, 0
        self.entries: list[Event | Gap] = []
        self.truths: list[Truth] = []
        self.names: dict[int, str] = {}
        self.tasks = [Task(10, 10, "init"), Task(11, 11, "app"), Task(12, 11, "pool")]
        self.running: list[Optional[Task]] = [None] * 3
        self.left_to_lose = [0] * len(self.running)
        self.is_dark = [False] * len(self.running)
        actions = [self.tick] * 8 + [self.fork, self.fork, self.rename, self.exec, self.exit]
        for _ in range(steps):
            self.random.choice(actions)(self.random.choice(self.tasks))
        self.loss, self.left_to_lose = 0, [0] * len(self.running)
        for cpu, task in enumerate(self.running):
            self.emit(cpu, k.WAKING, task.pid if task else 0)
        self.names.update((task.pid, task.name) for task in self.tasks)

    def emit(self, cpu: int, kind: Type, running: int, **values: Any) -> None:
        self.time += 1000
        if self.random.random() < self.loss:
            self.left_to_lose[cpu] = self.random.randint(1, 12)
        if self.left_to_lose[cpu]:
            self.left_to_lose[cpu] -= 1
            self.is_dark[cpu] = True
            return
        if self.is_dark[cpu]:
            self.entries.append(Gap(cpu, None))
        self.is_dark[cpu] = False
        self.entries.append(kind(self.time, cpu, running, **values))

    def switch(self, cpu: int, after: Optional[Task], state: str = "S") -> None:
        old, new = self.running[cpu] or Task(0, 0, "swapper"), after or Task(0, 0, "swapper")
        self.running[cpu] = after
        if self.has_switches and self.random.random() >= self.missing_switches:
            self.emit(cpu, k.SWITCH, old.pid, prev_pid=old.pid, prev_comm=old.name, prev_state=k.STATES[state],
                      next_pid=new.pid, next_comm=new.name)

    def run(self, task: Task) -> int:
        if task in self.running and self.random.random() < 0.2:
            self.switch(self.running.index(task), None)
        if task not in self.running:
            self.switch(self.random.randrange(len(self.running)), task)
        return self.running.index(task)

    def threads_of(self, task: Task) -> list[Task]:
        return [other for other in self.tasks if other.tgid == task.tgid]

    def tick(self, task: Task) -> None:
        self.emit(self.run(task), TICK, task.pid, n=len(self.truths))
        self.truths.append(Truth(task.name, task.tgid))

    def fork(self, task: Task) -> None:
        free = sorted(set(range(10, 22)) - {pid for other in self.tasks for pid in (other.pid, other.tgid)})
        if not free:
            return
        pid, is_thread, cpu = self.random.choice(free), self.random.random() < 0.5, self.run(task)
        self.tasks.append(Task(pid, task.tgid if is_thread else pid, task.name))
        self.emit(cpu, NEW_TASK, task.pid, pid=pid, comm=task.name, clone_flags=CLONE_THREAD * is_thread)
        self.emit(cpu, FORK, task.pid, parent_pid=task.pid, parent_comm=task.name, child_pid=pid, child_comm=task.name)

    def rename(self, task: Task, target: Optional[Task] = None) -> None:
        target, cpu = target or self.random.choice(self.threads_of(task)), self.run(task)
        self.name_count += 1
        self.emit(cpu, RENAME, task.pid, pid=target.pid, oldcomm=target.name, newcomm=f"n{self.name_count}")
        target.name = f"n{self.name_count}"

    def exec(self, task: Task) -> None:
        for other in self.threads_of(task):
            if other is not task:
                self.end(other)
        old_pid, task.pid = task.pid, task.tgid
        self.names[old_pid] = task.name
        if self.random.random() < 0.3:
            self.tick(task)
        self.rename(task, task)
        self.emit(self.run(task), EXEC, task.pid, filename=f"/bin/{task.name}", pid=task.pid, old_pid=old_pid)

    def exit(self, task: Task) -> None:
        if task.pid != 10 and len(self.tasks) > 2:
            self.end(task)

    def end(self, task: Task) -> None:
        self.emit(self.run(task), EXIT, task.pid, pid=task.pid, comm=task.name)
        self.tick(task)
        self.switch(self.running.index(task), None, "X")
        self.names[task.pid] = task.name
        self.tasks.remove(task)
