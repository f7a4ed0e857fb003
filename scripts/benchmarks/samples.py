# SPDX-License-Identifier: LGPL-2.1-or-later
"""Samples with whole user stacks, beside perf: reading a perf.data, sampling a command, and what is kept."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Sequence

import rig
from benchmarks.harness import MIB, Bench, timed

HZ = 999
DENSE_HZ = 9999  # so that a few seconds fill a file as ten do at perf's own rate
RECORD = "perf record -qN --no-bpf-event -m 32M -e cpu-clock --call-graph dwarf"

CXX = """
#include <map>
#include <regex>
bool has(const std::map<std::string, std::regex> &patterns, const std::string &text)
{
    return std::regex_search(text, patterns.count(text) ? patterns.at(text) : std::regex(text));
}
"""
PYTHON = """
import argparse, ast, difflib, inspect, json, sys
source = inspect.getsource(argparse)
for _ in range(int(sys.argv[1])):
    tree = ast.parse(source)
    compile(tree, "argparse", "exec")
    json.loads(json.dumps([ast.dump(node) for node in tree.body]))
    list(difflib.unified_diff(source.splitlines(), ast.unparse(tree).splitlines()))
"""


def python(bench: Bench, rounds: int) -> str:
    (bench.scratch / "work.py").write_text(PYTHON)
    return f"/usr/bin/python3 {bench.scratch}/work.py {max(rounds * bench.rounds // 100000, 1)}"


def compiler(bench: Bench) -> str:
    if not shutil.which("g++"):
        sys.exit("install g++, which is one of the workloads")
    (bench.scratch / "work.cc").write_text(CXX)
    return f"g++ -O2 -c -o /dev/null {bench.scratch}/work.cc"


def count_folded(path: Path) -> int:
    lines = timed(f"exec {rig.TFV} -i {path} folded", 0)[1].splitlines()
    return sum(int(line.split()[-1]) for line in lines if not line.startswith(b"#"))


def record(path: Path, hz: int, command: str) -> int:
    """Returns how many samples perf finds in the file."""
    timed(f"{RECORD} -F {hz} -o {path} -- {command} && sync {path}", 0)
    return int(timed(f"perf script -G -F tid -i {path} | wc -l", 0)[1])


def spread(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def compare_reading(bench: Bench, name: str, command: str) -> None:
    path = bench.scratch / "dense.data"
    count = record(path, DENSE_HZ, command)
    if count_folded(path) != count:
        sys.exit(f"the stacks of {name} do not add up to its {count} samples")
    readers = {"perf script --no-inline": f"perf script --no-inline -i {path}", "folded": f"{rig.TFV} -i {path} folded"}
    runs = [[timed(f"exec {reader} >/dev/null", count)[0] for reader in readers.values()]
            for _ in range(min(bench.repeats, 3))]
    print(f"a perf.data of {name}: {count} samples in {path.stat().st_size / MIB:.0f} MiB")
    for reader, own in zip(readers, zip(*runs)):
        print(f"  {reader:26}{statistics.median(run.seconds for run in own):6.2f} s",
              f"{statistics.median(run.cpu_seconds for run in own):6.2f} s of CPU",
              f"{max(run.memory for run in own) / MIB:4.0f} MiB")
    print("  times as fast:", spread([theirs.seconds / ours.seconds for theirs, ours in runs]), flush=True)
    path.unlink()


def compare_sampling(bench: Bench, name: str, command: str) -> None:
    """The command times itself, so neither tool's start and end count."""
    theirs, ours, times = bench.scratch / "sampled.data", bench.scratch / "sampled.dat", bench.scratch / "times"
    timer = f"sh -c 'date +%s%N; {command}; date +%s%N' >{times}"

    def seconds(tool: str) -> float:
        timed(f"exec {tool} {timer}", 0)
        start, end = map(int, times.read_text().split())
        return (end - start) / 1e9

    tools = {"perf record": f"{RECORD} -F {HZ} -o {theirs} --", "tfv": f"{rig.TFV} -o {ours} sample={HZ}/trace.dat --"}
    runs = [[seconds(tool) for tool in ("", *tools.values())] for _ in range(bench.repeats)]
    print(f"{name}, sampled at {HZ} Hz")
    for index, (tool, path) in enumerate(zip(tools, (theirs, ours)), 1):
        print(f"  {tool:12} times as long: {spread([run[index] / run[0] for run in runs])},",
              f"{path.stat().st_size / MIB:.2f} MiB for {count_folded(path)} samples")
    print(f"  the export is {ours.stat().st_size / theirs.stat().st_size:.3f} of perf's file", flush=True)


def summarise(view: str, *before: object, command: str = "") -> str:
    """The usage that wait() gives would include the command's memory, so this watches the process itself."""
    words = [str(rig.TFV), *map(str, before), f"{view}by=function/summary.jsonl", *["--"] * bool(command), *command.split()]
    peak = 0
    with tempfile.TemporaryFile() as answer, subprocess.Popen(words, stdout=answer) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) * 1024 if found else peak
            time.sleep(0.002)
        if process.returncode:
            sys.exit(f"failed: {words}")
        answer.seek(0)
        count = sum(row["count"] for row in map(json.loads, answer) if "keys" in row)
    return f"{peak / MIB:.0f} MiB for {count} samples"


def compare_memory(bench: Bench, command: str) -> None:
    path = bench.scratch / "memory.data"
    for hz in HZ, 10 * HZ:
        record(path, hz, command)
        print(f"by=function/summary at {hz} Hz: of a perf.data, {summarise('', '-i', path)};",
              f"while sampling, {summarise(f'sample={hz}/', command=command)}", flush=True)
        path.unlink()


def samples(bench: Bench) -> None:
    compare_reading(bench, "g++", compiler(bench))
    compare_reading(bench, "python3", python(bench, 60))
    compare_sampling(bench, "python3", python(bench, 15))
    compare_memory(bench, python(bench, 40))


PARTS = (samples,)
