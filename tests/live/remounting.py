# SPDX-License-Identifier: LGPL-2.1-or-later
"""The words of start/ as options of the mount, and mount -o remount."""

import json
import subprocess

import case
import rig
from case import FAMILY_CALLS


class Remounting(case.LiveCase):
    def start(self, options=""):
        self.writer = self.spawn("sh", "-c", "while read -r line; do eval $line; echo; done", bufsize=0,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.trace = self.mount(rig.TRACEFS, f"enable=sys_enter_getppid,follow={self.writer.pid},{options}")
        self.instance = rig.Instance(rig.TRACEFS / f"instances/tracefs-view.{self.trace.daemon.pid}")

    def work(self, command=f"{rig.TOOLS}/family >/dev/null"):
        self.writer.stdin.write(command.encode() + b"\n")
        self.writer.stdout.readline()

    def remount(self, options, mount=None):
        result = subprocess.run([rig.HELPER, "none", (mount or self.trace).path, "-o", f"rw,remount,{options}"],
                                capture_output=True, text=True)
        self.assertEqual(result.returncode != 0, bool(result.stderr))
        return result.stderr

    def setting(self, name):
        return (self.instance.path / name).read_text().strip()

    def finish(self, reader):
        """What a stream has had, once the task that it follows has gone."""
        self.writer.communicate()
        return [json.loads(line) for line in reader.communicate()[0].splitlines()]

    def follow_events(self):
        return self.spawn("cat", stdin=self.enterContext((self.trace / "events.jsonl").open()), stdout=subprocess.PIPE)

    def test_the_words_set_up_a_private_instance(self):
        self.start("clock=mono,buffer=512K,stack=kernel+user")
        self.work()
        events = rig.records(self.trace / "stack=kernel/history.jsonl")
        status = rig.key_values((self.trace / "status").read_text())
        self.assertEqual((len(events), status["clock"], status["uncounted_gaps"]), (FAMILY_CALLS, "mono", "0"))
        self.assertTrue(all(event["stack"] for event in events))
        self.assertEqual(self.setting("options/userstacktrace"), "1")

    def test_a_change_of_events_or_size_costs_a_reader_nothing(self):
        self.start()
        reader = self.follow_events()
        for options in "buffer=4M", "buffer=256K,keep=32M", "enable=sys_exit_getppid", "enable=sys_*_getppid,buffer=1M":
            self.work()
            self.assertEqual(self.remount(options), "")
        self.work()
        self.assertAlmostEqual(int(self.setting("buffer_size_kb")), 1024, delta=8)
        self.assertIn("keep: 33554432\n", (self.trace / "status").read_text())
        names = [event["event"] for event in self.finish(reader)]
        self.assertEqual((names.count("sys_enter_getppid"), len(names)), (4 * FAMILY_CALLS, 6 * FAMILY_CALLS))

    def test_a_change_of_clock_is_a_loss_record(self):
        self.start()
        reader = self.follow_events()
        self.work()
        self.assertEqual(self.remount("clock=boot"), "")
        self.work()
        lines = self.finish(reader)
        self.assertEqual({line["cause"] for line in lines if "lost" in line}, {"reset"})
        self.assertEqual(sum("lost" not in line for line in lines), 2 * FAMILY_CALLS)

    def test_follow_moves_to_another_process(self):
        self.start()
        family, reader = self.hold_family(), self.follow_events()
        self.assertEqual(self.remount(f"follow={family.pid}"), "")
        self.work()
        family.communicate()
        self.assertEqual(len(reader.communicate()[0].splitlines()), FAMILY_CALLS)

    def test_a_word_that_is_left_out_stays_and_an_empty_one_goes(self):
        self.start("stack=kernel")
        for options, expected in ("keep=1G", "1"), ("enable=sys_exit_getppid", "1"), ("stack=", "0"):
            self.assertEqual((self.remount(options), self.setting("options/stacktrace")), ("", expected))
        self.assertEqual((self.remount("enable="), self.setting("set_event")), ("", ""))
        self.assertEqual(self.setting("set_event_pid"), str(self.writer.pid))

    def test_a_refusal_changes_nothing(self):
        self.start("nommap")
        self.assertEqual(self.remount("nommap,foreground"), "")
        for options, why in [
            ("clock=sundial", "no clock sundial"), ("instance=other", "instance= cannot"), ("record=r", "record= cannot"),
            ("nostart", "nostart cannot"), ("buffer=1T", "quarter"), ("enable=nothing", "no event matches"),
            ("follow=4194303", "No such process"), ("kprobe=a b#", "no #"), ("colour=red", "unknown option"),
        ]:
            self.assertIn(why, self.remount(f"enable=sys_exit_getppid,stack=user,keep=1M,{options}"))
            self.assertEqual([self.setting(name) for name in ("set_event", "options/userstacktrace", "tracing_on")],
                             ["syscalls:sys_enter_getppid", "0", "1"])
        self.assertNotIn("keep: 1048576\n", (self.trace / "status").read_text())

    def test_only_an_instance_that_the_mount_made_takes_the_words(self):
        instance = self.new_instance()
        instance.enable(["syscalls:sys_exit_getppid"])
        result = subprocess.run([rig.HELPER, self.scratch, "-o", f"instance={instance.name},buffer=1M"], capture_output=True)
        self.assertIn(b"was there before the mount", result.stderr)
        mount = self.mount(rig.TRACEFS, f"instance={instance.name}")
        self.assertIn("was there before the mount", self.remount("clock=mono", mount))
        for options, count in ("enable=sys_*_getppid", 2), ("enable=", 1):
            self.assertEqual(self.remount(options, mount), "")
            self.assertEqual(len((instance.path / "set_event").read_text().split()), count)
        self.assertIn("no instance of its own", self.remount("enable=sys_enter_getppid", self.mount(rig.TRACEFS)))
        self.assertIn("for the running kernel", self.remount("clock=mono", self.mount(case.FIXTURES / "capture")))
        self.assertIn("not a mount", self.remount("keep=1M", rig.Mount(self.scratch, None)))

    def test_after_kill_9_only_our_events_are_disabled(self):
        instance = self.new_instance()
        instance.enable(["syscalls:sys_exit_getppid"])
        mount = self.mount_instance(instance, "enable=sys_*_getppid")
        self.assertEqual(len(instance.get("set_event").split()), 2)
        mount.kill()
        rig.wait_for(lambda: (instance.path / "set_event").read_text() == "syscalls:sys_exit_getppid\n", "the guard")
