# SPDX-License-Identifier: LGPL-2.1-or-later
"""Scripts that poll after=POS/history, as the manual's recipe does."""

import json
import os
import random
import subprocess
from pathlib import Path
from typing import Callable, Optional, Sequence

import rig
from markers import Account, Gaps


class Poller:
    def __init__(self, directory: Path) -> None:
        self.directory, self.view = directory, "."
        self.total = 0

    def poll(self) -> list[rig.Record]:
        """What is new. The total counts events and their losses together."""
        records = rig.records(self.directory / self.view / "history.jsonl")
        for record in records:
            self.total += record.get("lost", 1) or 0
            self.view = f"after={record['pos']}" if "pos" in record else self.view
        return records


class Auditor:
    """A poller of each CPU's own markers. Every jump must equal the losses told before it."""

    def __init__(self, directory: Path, cpus: Sequence[int]) -> None:
        self.poller = Poller(directory)
        self.accounts = {cpu: Account(Gaps.COUNTED, first=0) for cpu in cpus}
        self.clears_by_then = dict.fromkeys(cpus, 0)

    def poll(self, clears: int) -> None:
        for record in self.poller.poll():
            cpu = record["cpu"]
            if "lost" in record:
                assert record["lost"] or clears > self.clears_by_then[cpu], f"{record} has no count, and no clear"
                self.accounts[cpu].add_loss(record["lost"])
            else:
                self.accounts[cpu].add_line(json.dumps(record["fields"]["buf"]).encode())
                self.clears_by_then[cpu] = clears


class Storm:
    """Floods, clears, head and a follower, by seeded dice. In a guest, another consumer joins in."""

    def __init__(self, instance: rig.Instance, mount: rig.Mount, seed: int) -> None:
        self.instance, self.mount, self.dice = instance, mount, random.Random(seed)
        self.cpus = range(min(2, rig.LAST_CPU + 1))
        self.written = [instance.markers(0, 1), 0]
        self.floods: dict[int, subprocess.Popen[bytes]] = {}
        self.follower: Optional[subprocess.Popen[bytes]] = None
        self.clears = 0

    def end_flood(self, cpu: int) -> None:
        if cpu in self.floods:
            self.written[cpu] = int(self.floods.pop(cpu).communicate()[0])

    def flood(self) -> None:
        cpu = self.dice.choice(self.cpus)
        self.end_flood(cpu)
        self.floods[cpu] = self.instance.start_markers(self.written[cpu], self.dice.choice([1, 30, 1000, 5000, 20000]), cpu)

    def clear(self) -> None:
        self.clears += 1
        file = self.dice.choice(["trace", "trace", "per_cpu/cpu0/trace"])
        # While one CPU is being cleared, the kernel refuses the markers of all.
        if file != "trace":
            self.end_flood(1)
        (self.instance / file).write_text(self.dice.choice(["", "\n"]))

    def head(self) -> None:
        subprocess.run(["head", "-n", "300", self.mount / "until=now/events"], stdout=subprocess.DEVNULL, check=True)

    def toggle_follower(self) -> None:
        if self.follower:
            self.follower.kill()
            self.follower.wait()
            self.follower = None
        else:
            self.follower = subprocess.Popen(["cat", self.mount / "events"], stdout=subprocess.DEVNULL)

    def consume_elsewhere(self) -> None:
        with open(os.open(self.instance / "trace_pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
            for _ in range(self.dice.randrange(1, 9)):
                pipe.read(4096)

    def run(self, rounds: int) -> None:
        auditors = [Auditor(self.mount / "cpu0", [0]), Auditor(self.mount / "cpu=0,1", self.cpus)]
        actions: list[Callable[[], None]] = [self.flood] * 8 + [self.clear, self.head, self.head, self.toggle_follower]
        actions += [self.consume_elsewhere] * rig.IS_GUEST
        for auditor in auditors:
            auditor.poll(self.clears)
        for _ in range(rounds):
            for action in self.dice.choices(actions, k=self.dice.randrange(1, 4)):
                action()
            self.dice.choice(auditors).poll(self.clears)
        for cpu in self.cpus:
            self.end_flood(cpu)
        if self.follower:
            self.toggle_follower()
        # However the rounds fell out, each poller has a gap to count and events to get.
        for auditor in auditors:
            auditor.poll(self.clears)
        self.written[0] = self.instance.markers(self.written[0], 20000)
        for auditor in auditors:
            auditor.poll(self.clears)
            for cpu, account in auditor.accounts.items():
                account.reach(self.written[cpu])
            assert auditor.accounts[0].counted_gaps and auditor.accounts[0].delivered > 1000
