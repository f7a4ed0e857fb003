# SPDX-License-Identifier: LGPL-2.1-or-later
"""Each function's share of the samples, and the share of whole stacks, beside perf's. With -v, it prints them.

Both profilers sample one run, so they differ only by the error of sampling, however busy the machine is.
"""

import re
import shutil
from collections import Counter
from pathlib import Path

import case
import rig
from case import run

PROFILERS = "tfv", "perf", "perf-exec"
OUTERMOST = re.compile(r"__libc_start_main|\b_dl_start|\b_dl_init\b")
UNNAMED = "[unnamed]"
PYTHON = """
import json, re
rows = [{"id": i, "name": f"row {i}", "tags": list(range(i % 9))} for i in range(5000)]
for _ in range(100):
    text = json.dumps(sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"]))
    sum(len(word) for word in re.findall(r"[a-z]+", text))
"""


def errors_apart(ours, our_total, theirs, their_total):
    """The difference of two shares, in standard errors."""
    share = (ours + theirs) / (our_total + their_total)
    error = (share * (1 - share) * (1 / our_total + 1 / their_total)) ** 0.5
    return (ours / our_total - theirs / their_total) / error if error else 0


def aliases():
    """One name for all that a function of the kernel or of libc has, since each profiler picks its own."""
    libc = re.search(r"/\S*/libc\.so\S*", Path("/proc/self/maps").read_text())[0]
    build_id = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", libc).decode())
    debug = Path(f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug")
    symbols = Path("/proc/kallsyms").read_text() + run("nm", *([debug] if debug.exists() else ["-D", libc])).decode()
    first_at = {}
    return {name: first_at.setdefault(address, name) for address, name in re.findall(r"(?m)^(\w+) [tTwW] ([\w.]+)", symbols)}


@case.tagged("huge", "plain")
class AgainstPerf(case.LiveCase):
    def setUp(self):
        super().setUp()
        if not shutil.which("perf"):
            self.skipTest("needs perf")
        self.aliases = aliases()

    def common_name(self, function):
        name = re.sub("@+GLIBC.*", "", function)
        return self.aliases.get(name, name)

    def our_samples(self):
        """The function of each, and whether its stack is whole."""
        for record in rig.records(self.open(self.scratch / "ours.dat") / "event=sample/history.jsonl"):
            if "lost" not in record and record["comm"] not in PROFILERS:
                function = record["stack"][0]
                yield (UNNAMED if re.search(r"^[^ ]*\+0x[0-9a-f]+$", function) and record["fields"]["ip"] < 2**63
                       else self.common_name(re.sub(r"\+0x.*", "", function)),
                       "[truncated]" not in record["stack"] and any(map(OUTERMOST.search, record["stack"])))

    def their_functions(self):
        report = run("perf", "report", "-i", "perf.data", "--stdio", "--no-children", "--no-inline", "-g", "none",
                     "-t", "\t", "-w", "16,16,4000", "-F", "sample,comm,sym").decode()
        counts = Counter()
        for count, comm, function in re.findall(r"(?m)^ *(\d+) *\t(.*?) *\t\[.\] (.*?) *$", report):
            if comm not in PROFILERS:
                counts[UNNAMED if re.fullmatch("0x[0-9a-f]+|0+", function) else self.common_name(function)] += int(count)
        return counts

    def their_stacks(self):
        chains = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "comm,ip,sym").decode().strip().split("\n\n")
        return [bool(OUTERMOST.search(chain)) for chain in chains if chain.split()[0] not in PROFILERS]

    def compare(self, *command):
        run(rig.TFV, "-o", "ours.dat", "sample=999/trace.dat", "--",
            "perf", "record", "-qNo", "perf.data", "-m", "8M", "-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf",
            "--", *command)
        samples, theirs, their_stacks = list(self.our_samples()), self.their_functions(), self.their_stacks()
        ours = Counter(function for function, _ in samples)
        self.assertGreater(min(ours.total(), theirs.total()), 300)
        apart = {name: errors_apart(ours[name], ours.total(), theirs[name], theirs.total()) for name in ours | theirs}
        print(f"{ours.total()} samples, and {theirs.total()} of perf's; {len(apart)} functions, "
              f"at most {max(map(abs, apart.values())):.1f} standard errors apart")
        for name in *dict((ours + theirs).most_common(5)), *sorted(apart, key=lambda name: -abs(apart[name]))[:5]:
            print(f"{ours[name] / ours.total():6.1%} {theirs[name] / theirs.total():6.1%}  {name[:100]}")
        whole = sum(is_whole for _, is_whole in samples)
        print(f"{whole / len(samples):6.1%} {sum(their_stacks) / len(their_stacks):6.1%}  have whole stacks")
        self.assertEqual({name: (ours[name], theirs[name]) for name, errors in apart.items() if abs(errors) > 4.5}, {})
        self.assertGreater(errors_apart(whole, len(samples), sum(their_stacks), len(their_stacks)), -3)

    def test_c(self):
        self.compare(rig.TOOLS / "sort-words", 300)

    def test_c_plus_plus(self):
        run("g++", "-O2", "-fomit-frame-pointer", "-o", "job", rig.ROOT / "tests/tools/count-words.cc")
        self.compare("./job", 300)

    def test_python(self):
        self.compare("/usr/bin/python3", "-c", PYTHON)

    def test_a_thousand_short_processes(self):
        self.compare("sh", "-c", "for i in $(seq 1000); do seq 100000 >/dev/null; done")
