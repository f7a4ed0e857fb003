# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where tfv's answer goes, and what becomes of the file that was there."""

import os
import resource
import socket
import stat
import subprocess
from pathlib import Path

import case
import rig
import traces
from case import shell, tfv

TICK = traces.Type("test:tick", ["int n"])


def mode_of(name):
    return stat.S_IMODE(os.stat(name).st_mode)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))


class Output(case.SavedCase):
    def setUp(self):
        super().setUp()
        os.umask(0o022)
        self.write_trace([TICK(n + 1, n=n) for n in range(1000)]).rename("t.dat")
        self.answer = tfv("-i", "t.dat", "summary").stdout
        self.assertIn(b"1000", self.answer)
        self.out = Path("out")

    def test_an_input_is_never_written_over(self):
        Path("symbols").write_text("ffffffff81000000 T _text\n")
        os.link("t.dat", "hard")
        os.symlink("t.dat", "soft")
        before = Path("t.dat").read_bytes(), Path("symbols").read_bytes()
        for words in ("-i - -o t.dat <t.dat", "-i - -o hard <soft", "-i - <t.dat >>t.dat", "-i t.dat -o soft",
                      "-i /dev/stdin -o t.dat <t.dat", "-i t.dat -k symbols -o symbols"):
            self.assertIn(b"being read", shell(f'"$1" trace.dat {words}', rig.TFV, status=1), words)
            self.assertEqual((Path("t.dat").read_bytes(), Path("symbols").read_bytes()), before, words)

    def test_no_message_lands_in_the_answer_whichever_descriptors_are_closed(self):
        path = "filter=nope==1/history.csv"
        usual = tfv("-i", "t.dat", path)
        self.assertTrue(usual.stderr)
        for closed in "2>&-", "<&- 2>&-", ">&- 2>&-", "<&- >&- 2>&-":
            shell(f'"$1" -i t.dat -o out "$2" {closed}', rig.TFV, path)
            self.assertEqual(self.out.read_bytes(), usual.stdout, closed)
            shell(f'"$1" -i missing -o out history {closed}', rig.TFV, status=1)
            self.assertEqual(self.out.read_bytes(), usual.stdout, closed)

    def test_a_closed_stdout_or_stdin_is_an_error(self):
        for words in "-i t.dat >&-", "-i t.dat -o /dev/stdout >&-":
            self.assertRegex(shell(f'"$1" summary {words}', rig.TFV, status=1), b"cannot write .*stdout: Bad file")
        shell('"$1" -i - -o out summary <&-', rig.TFV, status=1)
        self.assertFalse(self.out.exists())

    def test_a_descriptor_is_written_where_it_stands(self):
        os.symlink("/dev/stdout", "link")
        for name, number in ("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/7", 7), ("link", 1), ("/proc/$$/fd/7", 7):
            for arrow, kept in (">>", b"old\n"), (">", b""):
                self.out.write_text("old\n")
                shell(f'{{ echo a >&{number}; "$1" -i t.dat -o {name} summary; echo z >&{number}; }} {number}{arrow}out',
                      rig.TFV)
                self.assertEqual(self.out.read_bytes(), kept + b"a\n" + self.answer + b"z\n", (name, arrow))

    def test_a_socket_and_a_fifo_get_the_answer(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([rig.TFV, "-i", "t.dat", "-o", "/dev/stdout", "summary"], stdout=theirs, check=True)
            self.assertEqual(ours.recv(1000), self.answer)
        os.mkfifo("out")
        self.spawn(rig.TFV, "-i", "t.dat", "-o", "out", "summary")
        self.assertEqual((self.out.read_bytes(), self.out.is_fifo()), (self.answer, True))

    def test_a_failed_write_leaves_the_directory_as_it_was(self):
        Path("old").write_text("old")
        Path("linked").write_text("linked")
        Path("empty").touch()
        os.link("linked", "other")
        os.symlink("old", "soft")
        os.symlink("nowhere", "dangling")

        def contents():
            return {path: path.exists() and path.read_bytes() for path in Path().iterdir()}

        before = contents()
        for name in "old", "linked", "empty", "soft", "dangling", "new":
            result = tfv("-i", "t.dat", "-o", name, "history", preexec_fn=limit_file_size)
            self.assertEqual((result.returncode, b"File too large" in result.stderr), (1, True), name)
            self.assertTrue(contents() == before, name)

    def test_a_replaced_file_keeps_its_mode_owner_and_links(self):
        owner = (65534, 65534) if not os.geteuid() else (os.geteuid(), os.getegid())
        for link in os.symlink, os.link:
            self.out.write_text("old\n" * 1000)
            self.out.chmod(0o640)
            os.chown("out", *owner)
            link("out", link.__name__)
            case.run(rig.TFV, "-i", "t.dat", "-o", link.__name__, "summary")
            self.assertEqual((self.out.read_bytes(), mode_of("out"), self.out.stat()[4:6]), (self.answer, 0o640, owner))
            self.assertTrue(self.out.samefile(link.__name__))
        self.assertEqual(sorted(os.listdir()), ["link", "out", "symlink", "t.dat"])

    def test_a_replaced_file_keeps_its_extended_attributes(self):
        self.out.write_text("old\n" * 1000)
        try:
            os.setxattr("out", "user.origin", b"kept")
        except OSError as error:
            self.skipTest(f"no extended attributes here: {error}")
        case.run(rig.TFV, "-i", "t.dat", "-o", "out", "summary")
        self.assertEqual((self.out.read_bytes(), os.getxattr("out", "user.origin")), (self.answer, b"kept"))

    def test_a_new_export_is_for_its_owner_alone(self):
        exports = "trace.dat", "trace.perf", "trace.pftrace", "trace.systrace", "perf.data", "metadata", "cpu0/raw"
        for path in *exports, "history", "flamegraph.svg":
            case.run(rig.TFV, "-i", "t.dat", "-o", "out", path)
            self.assertEqual(mode_of("out"), 0o600 if path in exports else 0o644, path)
            self.out.unlink()

    def test_no_binary_export_goes_to_a_terminal(self):
        terminal = os.openpty()[1]
        for path in "trace.dat", "trace.perf", "trace.pftrace", "perf.data", "profile.pb.gz":
            result = subprocess.run([rig.TFV, "-i", "t.dat", f"last=1/{path}"], stdout=terminal, stderr=subprocess.PIPE)
            self.assertIn(b"is not text", result.stderr, path)

    def test_an_option_that_is_given_twice_is_refused(self):
        for option, value in ("-i", "t.dat"), ("-k", "symbols"), ("-o", "out"), ("-u", "root"):
            result = tfv(option, value, "summary", option, value)
            self.assertEqual((result.returncode, f"give {option} only once".encode() in result.stderr), (2, True), option)
        self.assertFalse(self.out.exists())
