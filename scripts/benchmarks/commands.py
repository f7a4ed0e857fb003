# SPDX-License-Identifier: LGPL-2.1-or-later
"""tfv on one command, beside strace."""

import statistics
import sys

import rig
from benchmarks.harness import Bench, Measure, Sample, timed


def count_calls(rounds: int) -> int:
    """Those of the workload's loops. Its start and its end make a few dozen more."""
    return 4 * rounds + 2 * -(-rounds // 2) + 2 * -(-rounds // 8)


def command(bench: Bench) -> None:
    calls, output = count_calls(bench.rounds), bench.scratch / "calls"

    def under(tracer: str) -> Measure:
        def measure() -> Sample:
            output.unlink(missing_ok=True)
            sample, _ = timed(f"exec {tracer} {rig.TOOLS}/load {bench.rounds}", calls)
            text = output.read_bytes() if tracer else b""
            if b"[LOST" in text or (tracer and text.count(b" = ") < calls):
                sys.exit(f"{tracer} lost calls")
            return sample._replace(memory=0)

        return measure

    bench.compare("the workload under strace -f", under(f"strace -f -o {output}"),
                  ("under tfv span=syscall/events", under(f"{rig.TFV} -o {output} span=syscall/events --")),
                  ("not traced", under("")))
    for path in "span=syscall/events", "span=syscall/by=name/summary", "event=sched_process_exec/events":
        runs = [timed(f"exec {rig.TFV} {path} -- true", 1)[0].seconds for _ in range(2 * bench.repeats + 1)]
        print(f"tfv {path} -- true: {statistics.median(runs):.2f} s ({min(runs):.2f} to {max(runs):.2f})", flush=True)


PARTS = (command,)
