# SPDX-License-Identifier: LGPL-2.1-or-later
"""A real persistent instance, in a guest's second boot. /mnt/trace is the kernel's text from the first.

tests/guest/last-boot makes both boots. The tests share one trace, and the last one uses it up.
"""

import errno
import os
import re
import shutil
from pathlib import Path

import case
import rig
from case import run
from markers import has_marker

OLD = rig.Instance(rig.TRACEFS / "instances/boot_map")
BUILD_WARNING = "its names are right only if that ran this build of the kernel"


def meanings(text):
    """What the events' addresses stand for. The size of a module's last function is not known."""
    found = re.findall(r"call_site=[^=]* ptr|rcu_utilization: .*|\S*: m \d+", text)
    return sorted(re.sub(r"/\S* \[", " [", re.sub("=0x[0-9a-f]+", "=NUMBER", meaning)) for meaning in found)


def take_pid(pid):
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))


@case.tagged("boot")
class LastBoot(case.GuestCase):
    def setUp(self):
        super().setUp()
        self.assertEqual(os.environ["TFV_BOOT"], "2")
        self.expected = meanings(Path("/mnt/trace").read_text())
        self.assertRegex(str(self.expected), r"\[9pnet\].*Start context switch")
        # Linux 6.12 does not say where the modules were.
        if rig.LINUX == (6, 12):
            self.expected = sorted(re.sub(r"=.*\]", "=NUMBER", meaning) for meaning in self.expected)

    def test_files_that_end_leave_the_previous_boots_trace_in_the_ring(self):
        before, mount = OLD.count("entries"), self.mount("none")
        old = mount / "instances/boot_map"
        (mount / "last=1/history").read_bytes()
        self.assertNotIn(BUILD_WARNING, str(mount.messages()))
        self.assertIn("previous boot's trace", (old / "status").read_text())
        if rig.LINUX == (6, 12):
            self.assertEqual(rig.status_of(old)["access"], "read")
            for path in "history", "cpu1/backward", "trace.dat", "last=5/events", "last=1s/events":
                self.assert_refused(mount, f"instances/boot_map/{path}", "previous boot's trace", "nommap", "own trace",
                                    code=errno.EPERM)
        else:
            self.assertEqual(rig.status_of(old)["access"], "mmap")
            self.assertEqual(meanings((old / "history").read_text()), self.expected)
            self.assertTrue(has_marker(old / "last=10s/until=now/history", 99))
        self.assertEqual(OLD.count("entries"), before)
        self.assertGreater(before, 100)

    @case.tagged("last")
    def test_the_previous_boot_has_its_own_symbols_and_names_until_this_one_uses_the_instance(self):
        take_pid(5001)
        self.assertEqual(self.spawn("sleep", "infinity").pid, 5001)
        mount = self.mount("none", "instance=boot_map,nommap,record=r")
        text = (mount / "history").read_text()
        self.assertIn(BUILD_WARNING, str(mount.messages()))
        self.assertEqual(meanings(text), self.expected)
        self.assertEqual(len(re.findall(r"(?m)^ *<\.\.\.>-5001 .* m ", text)), 100)
        self.assertRegex(text, "(?m)^ *busybox-old-5000 ")
        self.assertTrue(has_marker(mount / "last=10s/history", 99))
        self.assertEqual(meanings((mount / "until=now/events").read_text()), self.expected)
        shutil.copyfile(mount / "trace.dat", "trace.dat")
        self.assertIn(Path("/mnt/symbol").read_bytes(), (mount / "metadata").read_bytes())

        reader = self.follow(mount / "events")
        reader.await_marker(99)
        OLD.set("events/sched/sched_kthread_stop/enable", 1)
        OLD.set("tracing_on", 1)
        take_pid(5000)
        run(rig.TOOLS / "markers", OLD / "trace_marker", 100, 1)
        OLD.mark("m 101 ")
        reader.await_match(rb"[a-z]-%d .* tracing_mark_write: m 101 " % os.getpid())
        self.assertNotRegex(reader.read_bytes(), b"busybox-old.* m 100 ")
        self.assertEqual(meanings((mount / "history").read_text()), [f"tracing_mark_write: m {n}" for n in (100, 101)])
        self.assertNotIn("previous", str(rig.status_of(mount.path).get("hint")))
        rig.wait_for(lambda: "a recording of the previous boot" in str(mount.messages()), "the recording to stop")
        for name in "trace.dat", "r":
            self.assertEqual(meanings((self.open(self.scratch / name) / "history").read_text()), self.expected)
