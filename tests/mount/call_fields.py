# SPDX-License-Identifier: LGPL-2.1-or-later
"""Who may read the text of system calls."""

import case
from calls import Call
from traces import SECOND as S


@case.tagged("slow")
class OtherUsers(case.MountCase):
    def test_argv_is_only_for_the_mounting_user(self):
        self.need_root()
        self.scratch.chmod(0o755)
        mount = self.mount_trace(Call(S, "execve", "/bin/login", ["login", "s3cret"]),
                                 f"allow_other,gid={case.NOBODY['group']}")
        for path in ("span=syscall/by=argv/summary", "span=syscall/fields=ARGV/history.csv", "fields=argv/trace.dat",
                     "span=syscall/filter=fields.argv~*s3*/history", "when=span:syscall if argv~*s3*/history", "cpu0/raw",
                     "filter=argv~*s3*/strace"):
            self.assertTrue((mount / path).read_bytes())
            self.assertIn(b"Permission denied", case.run("cat", mount / path, status=1, **case.NOBODY), path)
            self.assert_told(mount, "only the mounting user")
        shown = [mount / "span=syscall" / name for name in ("history", "history.jsonl", "by=text/summary", "strace")]
        for file in shown:
            self.assertIn(b"s3cret", file.read_bytes())
            self.assertIn(b"/bin/login", case.run("cat", file, **case.NOBODY))
            with file.open("rb") as owners:
                self.assertIn(b"Permission denied", case.run("cat", "/dev/stdin", stdin=owners, status=1, **case.NOBODY))
        for view in "span=argv,sys_exit", "span=a*,sys_exit":
            self.assertNotIn(b"s3cret", case.run("cat", mount / view / "history", status=1, **case.NOBODY))
        files = [*mount.path.iterdir(), *(mount / "span=syscall").iterdir(), mount / "fields=path/trace.dat"]
        for file in filter(lambda file: file.is_file() and file.name != "histogram", files):
            file.read_bytes()
            self.assertNotIn(b"s3cret", case.run("cat", file, **case.NOBODY), file)
