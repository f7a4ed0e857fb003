# SPDX-License-Identifier: LGPL-2.1-or-later
"""Every path, descriptor's target, address and argv is what strace says, as both watch the same run.

With -v, each test prints how many of strace's values we give.
"""

import collections
import itertools
import os
import re
import subprocess
from pathlib import Path

import case
import rig
import strace_log
from case import run

FIELDS = "span=syscall/fields=path,path2,fd.path,address,argv/history.jsonl"
STRACE = ["strace", "-ff", "-yy", "-s", 4096, "-o", "log"]
INODES_AND_EPHEMERAL_PORTS = re.compile(r"(?<=[\[>])\d+(?=[\],-])|(?<=:)(3[2-9]|[4-6]\d)\d\d\d\b")

# The kernel maps in 64 KiB around a fault, so a constant that has all of that stays unmapped until the call reads it.
PROGRAM = """
#include <fcntl.h>
#include <unistd.h>
static const char constant[65536] __attribute__((aligned(65536))) = "/a/constant";
int main(void)
{
    static char path[4001];
    for (int i = 0; i < 4000; i++)
        path[i] = i % 100 ? 'a' + i % 26 : '/';
    open(path, O_RDONLY);
    if (!fork())
        open(constant, O_RDONLY);
    return 0;
}
"""

CLIENT_AND_SERVER = """
import os, _socket as s
accepted = os.pipe()
for family, address in (s.AF_INET, ("127.0.0.1", 7001)), (s.AF_INET6, ("::1", 7002)), (s.AF_UNIX, "/tmp/x.sock"), \\
                       (s.AF_UNIX, "\\0abstract"):
    server = s.socket(family)
    server.setsockopt(s.SOL_SOCKET, s.SO_REUSEADDR, 1)
    server.bind(address)
    server.listen()
    if not os.fork():
        client = s.socket(family)
        client.connect(address)
        # strace shows no peer for a UNIX socket that has yet to be accepted.
        os.read(accepted[0], 1)
        for _ in range(5):
            client.send(b"ping")
            client.recv(4)
        os._exit(0)
    connection = s.socket(fileno=server._accept()[0])
    os.write(accepted[1], b"!")
    while connection.recv(4):
        connection.send(b"pong")
    connection.close()
    server.close()
    os.wait()
os.unlink("/tmp/x.sock")
receiver, sender = s.socket(s.AF_INET, s.SOCK_DGRAM), s.socket(s.AF_INET, s.SOCK_DGRAM)
receiver.bind(("127.0.0.1", 7003))
sender.sendto(b"ping", ("127.0.0.1", 7003))
receiver.recvfrom(4)
"""

PIPELINE = """
mkdir 'a dir' && cd 'a dir' && exec 3>>log
printf '%s\\n' b a é >in
sort <in 2>&3 | tee copy | tr a-z A-Z >../out 2>/dev/null
{ cat ../out; echo done >&2; } >>log 2>&1 3>&-
mv copy 'new "name"'
"""


def judge_text(ours, theirs):
    return "missing" if ours in (None, "?") else "given" if ours == theirs else "wrong"


def judge_target(ours, theirs, pid):
    if ours in (None, "?"):
        return "missing"
    if ours.startswith("/"):
        return judge_text(os.path.realpath(re.sub(r"^/proc/self\b", f"/proc/{pid}", ours)), theirs)
    if not re.fullmatch(re.escape(ours).replace(r"\?", ".+"), theirs):
        return "wrong"
    return "given" if len({INODES_AND_EPHEMERAL_PORTS.sub("?", name) for name in (ours, theirs)}) == 1 else "missing"


def judge_call(fields, call, pid):
    """Each field, our value and the verdict. To have a value where strace has none is wrong."""
    paths = itertools.zip_longest(["path", "path2"], call.paths)
    for name, theirs in [*paths, ("address", call.address), ("argv", call.argv)]:
        if theirs is not None or (f"{name}.raw" in fields and fields[name] != "?"):
            yield name, fields.get(name), judge_text(fields.get(name), theirs)
    targets = {(fields[name] + 2**31) % 2**32 - 2**31: fields[f"{name}.path"] for name in fields if f"{name}.path" in fields}
    for index, (number, theirs) in enumerate(call.descriptors):
        ours = targets.get(number) if index else fields.get("fd.path")
        yield "descriptor", ours, judge_target(ours, theirs, pid)
    for number in targets.keys() - dict(call.descriptors).keys():
        if targets[number] != "?":
            yield "descriptor", targets[number], "wrong"


def with_bound_addresses(calls):
    """On Linux 6.1, strace finds only the inode of a TCP socket that does not listen yet. It did show the bind."""
    for before, call in zip([None, *calls], calls):
        if call.name == "listen" and before.name == "bind":
            number, target = call.descriptors[0]
            call.descriptors[0] = number, re.sub(r"^(TCP\w*):\[\d+\]$", rf"\1:[{before.address}]", target)
    return calls


def from_exec(calls, name_of):
    """The first task was in a call when it was found, and each tool has another part of that."""
    return list(itertools.dropwhile(lambda call: name_of(call) != "execve", calls))


@case.tagged("slow")
class BesideStrace(case.GuestCase):
    def watch(self, *command):
        shell = self.spawn("sh", "-c", 'read _; exec "$@"', "sh", *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                           stderr=subprocess.DEVNULL)
        strace = self.spawn(*STRACE, "-p", shell.pid, stderr=subprocess.PIPE)
        self.assertIn(b"attached", strace.stderr.readline())
        tfv = self.spawn(rig.TFV, "-o", "spans", f"start/follow={shell.pid}/{FIELDS}")
        rig.wait_for(lambda: rig.reads_rings(tfv.pid), "the trace to be read")
        shell.communicate(b"\n")
        strace.communicate()
        self.assertEqual([shell.returncode, strace.returncode, tfv.wait()], [0, 0, 0])
        ours, theirs = self.spans_by_task(), strace_log.read(self.scratch / "log")
        ours[shell.pid] = from_exec(ours[shell.pid], lambda fields: fields["name"])
        theirs[shell.pid] = from_exec(theirs[shell.pid], lambda call: call.name)
        return ours, theirs

    def spans_by_task(self):
        spans = collections.defaultdict(list)
        for record in rig.records(Path("spans")):
            self.assertNotIn("lost", record)
            spans[record["pid"]].append(record["fields"])
        return spans

    def compare(self, ours, theirs, *needed):
        counts, faults = collections.defaultdict(collections.Counter), collections.defaultdict(list)
        self.assertEqual(ours.keys(), {pid for pid in theirs if theirs[pid]})
        for pid in ours:
            self.assertEqual([fields["name"] for fields in ours[pid]], [call.name for call in theirs[pid]])
            for fields, call in zip(ours[pid], with_bound_addresses(theirs[pid])):
                for name, value, verdict in judge_call(fields, call, pid):
                    counts[name][verdict] += 1
                    faults[verdict].append(f"{verdict} {name}: {value!r:.200} for {call.line:.200}")
        print(*(f"{name}: {count['given']} of {count.total()}" for name, count in counts.items()), sep=", ")
        print(*faults["missing"], sep="\n")
        self.assertFalse(faults["wrong"], "\n".join(faults["wrong"]))
        self.assertLessEqual({"path", "descriptor", "argv", *needed}, counts.keys())
        for name, count in counts.items():
            self.assertGreaterEqual(count["given"], 0.99 * count.total(), name)

    def test_a_compile_and_the_long_path_and_the_constant_of_its_program(self):
        Path("program.c").write_text(PROGRAM)
        self.compare(*self.watch("gcc", "-o", "program", "program.c"))

        # strace would map the constant in by reading it, so here each tool has a run of its own.
        for log in Path().glob("log.*"):
            log.unlink()
        run(*STRACE, "./program")
        run(rig.TFV, "-o", "spans", "span=syscall/filter=name==openat/fields=path/history.jsonl", "--", "./program")
        ours = sorted(record["fields"]["path"] for record in rig.records(Path("spans")))
        calls = itertools.chain(*strace_log.read(self.scratch / "log").values())
        self.assertEqual(ours, sorted(call.paths[0] for call in calls if call.name == "openat"))
        self.assertIn("/a/constant", ours)
        self.assertIn(4000, map(len, ours))

    def test_git_status(self):
        case.shell("""git init -q tree; cd tree; mkdir -p src/deep; for f in a b src/c src/deep/d; do echo $f >$f; done
                      git add .; git -c user.name=A -c user.email=a@example.org commit -qm first
                      echo more >>b; echo new >'src/new file'; touch -d yesterday a""")
        self.compare(*self.watch("git", "-C", "tree/src", "status"), "path2")

    def test_a_python_client_and_server(self):
        Path("talk.py").write_text(CLIENT_AND_SERVER)
        self.compare(*self.watch("/usr/bin/python3", "-S", "talk.py"), "address")

    def test_a_pipeline_with_redirections(self):
        self.compare(*self.watch("bash", "-c", PIPELINE), "path2")
