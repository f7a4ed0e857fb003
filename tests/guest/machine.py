# SPDX-License-Identifier: LGPL-2.1-or-later
"""Mounts of the whole machine: the top level, private instances, CPUs that come and go, and users."""

import os
import shutil
import signal
import time
from pathlib import Path

import case
import rig
from case import NOBODY, run
from markers import account


def private_instance(mount):
    return rig.Instance(rig.TRACEFS / f"instances/tracefs-view.{mount.daemon.pid}")


class Machine(case.GuestCase):
    def test_a_plain_mount_shows_the_top_level_buffer_of_four_cpus_mapped_where_it_can_be(self):
        self.top.set("trace", "")
        path = self.mount_point()
        run(rig.HELPER, path)
        merged, first = (self.follow(path / name) for name in ("events", "cpu0/events"))
        for cpu in range(4):
            self.top.markers(cpu * 20, 20, cpu)
        for reader, count in (merged, 80), (first, 20):
            reader.await_marker(count - 1)
            self.assertEqual(account(reader), (count, 0))
        status = rig.status_of(path)
        self.assertEqual(status["access"], "mmap" if rig.LINUX >= (6, 10) else "read")
        os.kill(int(status["daemon"]), signal.SIGTERM)
        rig.wait_for(lambda: not rig.task_state(status["daemon"]), "the daemon to end")

    def test_enable_alone_uses_a_private_instance_which_leaves_the_daemon_out_and_goes_at_unmount(self):
        mount = self.mount("none", "enable=raw_syscalls:sys_enter")
        self.assertTrue(private_instance(mount).path.is_dir())
        self.assertEqual(run("head", "-n", 300, mount / "events").count(b" sys_enter: "), 300)
        self.assertNotIn(b"tfv-", (mount / "history").read_bytes())
        self.assertEqual(self.top.get("set_event"), "")
        mount.unmount()
        self.assertFalse(private_instance(mount).path.exists())

    @case.tagged("huge")
    def test_a_private_instance_leaves_out_io_urings_workers_too_even_after_they_have_been_idle(self):
        mount = self.mount("none", "enable=kmem:mm_page_alloc,record=r")
        self.assertEqual(mount.status("record_io"), "io_uring")
        # The kernel ends a spare worker that has been idle for five seconds.
        for idle in 0, 6:
            time.sleep(idle)
            before = int(mount.status("record_events"))
            private_instance(mount).markers(0, 1000)
            rig.wait_for(lambda: int(mount.status("record_events")) >= before + 1000, "the recorder")
            self.assertIn("iou-wrk", str(rig.threads_of(mount.daemon.pid)))
        self.assertRegex((mount / "history").read_bytes(), rb"mm_page_alloc")
        self.assertNotRegex((mount / "history").read_bytes(), rb"(?m)^ *iou-wrk\S* +\[\d+\] ..\.")

    def test_after_kill_9_a_private_instance_goes(self):
        mount = self.mount("none", "enable=sched:sched_switch")
        self.assertTrue(private_instance(mount).path.exists())
        mount.kill()
        rig.wait_for(lambda: not private_instance(mount).path.exists(), "the instance to go")

    def test_a_cpu_that_goes_offline_with_events_queued_is_read_and_so_is_one_that_has_never_been_on(self):
        instance, online = self.new_instance(), Path("/sys/devices/system/cpu/cpu2/online")
        instance.markers(0, 10, 2)
        self.addCleanup(online.write_text, "1")
        online.write_text("0")
        mount = self.mount_instance(instance)
        reader = self.follow(mount / "events")
        reader.await_marker(9)
        online.write_text("1")
        instance.markers(10, 10, 2)
        reader.await_marker(19)
        self.assertEqual((account(reader), (mount / "cpu4/history").read_bytes(), mount.messages()), ((20, 0), b"", []))

    def test_with_a_snapshot_armed_the_ring_is_read_instead_of_mapped(self):
        instance = self.new_instance()
        instance.set("events/sched/sched_kthread_stop/trigger", "snapshot if pid == 0")
        instance.markers(0, 100)
        mount = self.mount_instance(instance)
        self.assertEqual((account(mount / "history"), mount.status("access")), ((100, 0), "read"))

    @case.tagged("huge")
    def test_with_all_events_on_a_reader_keeps_up_with_what_its_own_reading_causes(self):
        instance = self.new_instance()
        stream = self.enterContext((self.mount_instance(instance) / "events").open("rb"))
        grep = self.capture_output("grep", "-aF", "--line-buffered", "tracing_mark_write: m ", stdin=stream)
        self.addCleanup(instance.set, "events/enable", 0)
        instance.set("events/enable", 1)
        # Had it fed on itself, it would fall behind for good, and the ring would overwrite these.
        for number in range(5):
            instance.markers(number, 1)
            grep.await_marker(number)
        self.assertEqual(account(grep), (5, 0))


class Users(case.GuestCase):
    def let_nobody_read_tracefs(self):
        self.addCleanup(run, "mount", "-o", "remount,gid=0,mode=700", rig.TRACEFS)
        run("mount", "-o", "remount,gid=65534,mode=750", rig.TRACEFS)

    def copy_for_nobody(self, *files):
        self.scratch.chmod(0o755)
        return [shutil.copy(file, self.scratch) for file in files]

    def test_a_user_who_may_read_tracefs_can_mount_it_without_root(self):
        self.let_nobody_read_tracefs()
        instance, path = self.new_instance(), self.mount_point()
        run("chgrp", "-R", 65534, instance / "per_cpu")
        instance.markers(0, 10)
        os.chown(path, 65534, 65534)
        run(*self.copy_for_nobody(rig.HELPER), path, "-o", f"instance={instance.name}", **NOBODY)
        self.assertEqual(account(run("cat", path / "history", **NOBODY)), (10, 0))
        run("fusermount3", "-u", path, **NOBODY)

    def test_without_privilege_the_message_says_what_is_missing(self):
        tfv, _ = self.copy_for_nobody(rig.TFV, rig.BUILD / "lib/api/libtracefs-view.so.0")
        words, how = ("span=syscall/summary", "--", "true"), {"env": {**os.environ, "LD_LIBRARY_PATH": "."}, **NOBODY}
        self.assertRegex(run(tfv, *words, status=125, **how), b"^tfv: no permission to read")
        self.let_nobody_read_tracefs()
        self.assertRegex(run(tfv, *words, status=125, **how), b"^tfv: no permission to create instance.*run as root\n$")

    def sample_as_nobody(self, level, *words, status=0):
        """With kernel.perf_event_paranoid at that level."""
        tfv, _ = self.copy_for_nobody(rig.TFV, rig.BUILD / "lib/api/libtracefs-view.so.0")
        paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
        self.addCleanup(paranoid.write_text, paranoid.read_text())
        paranoid.write_text(str(level))
        return run(tfv, *words, status=status, env={**os.environ, "LD_LIBRARY_PATH": "."}, **NOBODY).decode()

    def test_where_a_user_may_not_sample_the_message_names_perf_event_paranoid(self):
        self.assertRegex(self.sample_as_nobody(3, "sample=999/by=function/summary", "--", "true", status=125),
                         r"\Atfv: .*kernel.perf_event_paranoid is 3: .* 2 or less.*\n\Z")

    @case.tagged("slow")
    def test_perf_event_paranoid_decides_what_a_user_can_sample(self):
        spinners, = self.copy_for_nobody(rig.TOOLS / "spinners")
        own = "sample=999/by=object/summary", "--", spinners, "shares", 200
        self.assertRegex(self.sample_as_nobody(1, *own), r"(?s)\A(?!.*user only)(?=.*% +\d+  \[kernel\]).*  spinners\n")
        self.spawn(spinners, "shares", 600000)
        machine = "start/sample=99/when=cpu-clock if COMM==spinners/for=100ms/by=event/summary"
        self.assertIn("kernel.perf_event_paranoid is 1", self.sample_as_nobody(1, machine, status=1))
        self.assertIn("share", self.sample_as_nobody(0, machine))
        # To read tracefs is not yet to make an instance in it.
        self.let_nobody_read_tracefs()
        self.assertRegex(self.sample_as_nobody(2, *own), r"(?s)\A(?!.*\[kernel\]).*  spinners\n.*\[user only\]")

    @case.tagged("last")
    def test_under_lockdown_the_message_says_so(self):
        mount = self.mount("none")
        run("mount", "-t", "securityfs", "none", "/sys/kernel/security")
        Path("/sys/kernel/security/lockdown").write_text("confidentiality")
        run("cat", mount / "start/event=sched_switch/events", status=1)
        self.assertRegex("\n".join(mount.messages()), "(?m)^events: .*lockdown")
        self.assertIn(b"lockdown", run(rig.TFV, "span=syscall/summary", "--", "true", status=125))
