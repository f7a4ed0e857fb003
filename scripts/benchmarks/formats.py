# SPDX-License-Identifier: LGPL-2.1-or-later
"""perf.data coming in, and the exports going out."""

import time
from pathlib import Path

import rig
from benchmarks.captures import repeated, take_pages, write_capture
from benchmarks.harness import REFERENCE, Bench, Measure, Sample, sink, timed


def reading(source: Path, name: str, count: int) -> Measure:
    def measure() -> Sample:
        with rig.mounted(source) as mount:
            start, before = time.monotonic(), mount.cpu_seconds()
            sink(mount / name, count, 0)
            return Sample(count, time.monotonic() - start, mount.cpu_seconds() - before, mount.memory("VmHWM"))

    return measure


def perf(bench: Bench) -> None:
    path = bench.scratch / "recorded.data"
    for flags in "", " -z":
        timed(f"perf record -qNB --no-bpf-event -m 128M -e '{','.join(REFERENCE)}'{flags} -o {path} "
              f"-- {rig.TOOLS}/load {bench.rounds}", 0)
        count = int(timed(f"perf script -i {path} | wc -l", 0)[1])
        bench.compare(f"perf script, of perf record{flags}",
                      lambda: timed(f"exec perf script -i {path} >/dev/null", count)[0],
                      ("history, mount included", bench.saved(path, count)),
                      ("history, once mounted", reading(path, "history", count)))


def exports(bench: Bench) -> None:
    once, ten_times = bench.scratch / "once", bench.scratch / "ten-times"
    with bench.filled() as instance:
        count, pages = int(instance.stats(0)["entries"]), take_pages(instance)
        write_capture(instance, [pages], once)
        write_capture(instance, [repeated(pages, 10)], ten_times)
    for name in "trace.pftrace", "trace.perf":
        bench.compare("trace.systrace", reading(once, "trace.systrace", count), (name, reading(once, name, count)),
                      ("of ten times the events", reading(ten_times, name, 10 * count)))


PARTS = perf, exports
