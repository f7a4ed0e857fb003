# SPDX-License-Identifier: LGPL-2.1-or-later
"""No reader stalls another or the mount, and open files stay within their limits."""

import errno
import os
import resource
import signal
import subprocess

import case
import rig
import shortage
from case import CAPTURE, CORPUS, FIXTURES

# It says when it is about to open the file.
OPENER = 'trap : WINCH; echo; read -r <"$0"'


class Limits(case.MountCase):
    def test_past_4096_open_files_open_fails_with_emfile(self):
        mount = self.mount(CAPTURE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        files = [self.enterContext((mount / "README").open("rb", 0)) for _ in range(4096)]
        with self.assertRaises(OSError) as caught:
            (mount / "README").open()
        self.assertEqual(caught.exception.errno, errno.EMFILE)
        files[0].close()
        rig.wait_for(lambda: rig.attempt(lambda: self.assert_told(mount, "close some")), "room for error_log")

    @case.tagged("slow")
    def test_whichever_allocation_fails_a_reader_gets_the_right_bytes_or_an_error(self):
        for source in CAPTURE, CORPUS / "dat/v7.dat", FIXTURES / "recording-v1", CORPUS / "perf/call-chains":
            shortage.check(self.mount(source, helper=shortage.HELPER))

    def test_readers_that_are_stuck_hold_up_no_other_and_can_be_killed_whatever_signal_came_first(self):
        # Reading the source blocks, since the daemon that serves it is stopped.
        disk = self.mount(CAPTURE)
        mount, readers = self.mount(disk / "trace.dat"), []
        with disk.paused():
            for number in [signal.SIGWINCH, signal.SIGSTOP] * 2 + [0] * 32:
                readers.append(self.spawn("bash", "-c", OPENER, mount / "history", stdout=subprocess.PIPE))
                readers[-1].stdout.readline()
                rig.await_request(readers[-1].pid)
                os.kill(readers[-1].pid, number)
            self.assertIn(b"grep -r", case.run("cat", mount / "README", mount / "error_log"))
            self.assertEqual({reader.poll() for reader in readers}, {None})
            for reader in readers:
                reader.kill()
            self.assertEqual({reader.wait() for reader in readers}, {-signal.SIGKILL})
        self.assertEqual((mount / "history").read_bytes(), (disk / "history").read_bytes())

    @case.tagged("plain")
    def test_open_files_of_a_wide_trace_stay_within_frozen_max(self):
        def head(path, size):
            return self.enterContext((mount / path).open("rb", 0)).read(size)

        capture = self.copy_capture()
        for cpu in range(4, 256):
            (capture / f"per_cpu/cpu{cpu}").mkdir()
            os.link(capture / "per_cpu/cpu0/trace_pipe_raw", capture / f"per_cpu/cpu{cpu}/trace_pipe_raw")
        mount = self.mount(capture, "frozen_max=8M")
        whole = (mount / "history").read_bytes()
        before = mount.memory("RssAnon")
        for _ in range(50):
            tail = head("last=10/history", 99999)
            self.assertTrue(tail.count(b"\n") >= 10 and whole.endswith(tail))
        self.assertLess(mount.memory("RssAnon"), before + (4 << 20))
        with self.assertRaises(OSError) as caught:
            for count in range(500):
                self.assertEqual(head("history", 100), whole[:100])
        self.assertEqual(caught.exception.errno, errno.ENOMEM)
        self.assertGreater(count, 4)
        self.assertLess(mount.memory("RssAnon"), before + (40 << 20))
        self.assertLess(mount.descriptors(), 512)
        self.assert_told(mount, "frozen_max=8388608")
