# SPDX-License-Identifier: LGPL-2.1-or-later
"""Our table of system calls, against the prototypes in the running kernel's formats. It traces nothing."""

import os
import re

import case
import rig
from kernel_events import RAW_ENTER, RAW_EXIT

ALIASES = dict(newstat="stat", newlstat="lstat", newfstat="fstat", newuname="uname", sendfile64="sendfile", umount="umount2")
# With every register 0, these show fewer arguments than they take, as strace does. bpf has more in Linux 7.3.
SHORTER = {"bpf", "clone", "futex", "mknod", "mknodat", "mq_open", "mremap", "open", "openat", "preadv", "preadv2",
           "pwritev", "pwritev2"}


@case.tagged("kernel")
class Signatures(case.LiveCase):
    def test_each_call_has_the_kernels_arguments(self):
        if os.uname().machine != "x86_64":
            self.skipTest("the written trace is of x86-64")
        trace = self.open_trace(kind(10 * number + 1, id=number) for number in range(512) for kind in (RAW_ENTER, RAW_EXIT))
        ours = {name: arguments.split(", ") if arguments else []
                for name, arguments in re.findall(r" (\w+)\((.*)\) +=", (trace / "strace").read_text())}
        formats = list((rig.TRACEFS / "events/syscalls").glob("sys_enter_*/format"))
        self.assertGreater(len(formats), 300)
        for path in formats:
            name = path.parent.name.removeprefix("sys_enter_")
            fields = re.findall(r"field:((?!__data_loc)[^;]*);", path.read_text().partition("__syscall_nr")[2])
            arguments = ours.get(ALIASES.get(name, name))
            # A call that is newer than our names for them has no line of its own.
            if arguments is None:
                continue
            if name not in SHORTER:
                self.assertEqual(len(arguments), len(fields), name)
            for field, argument in zip(fields if name != "clone" else [], arguments):
                if "*" in field:
                    self.assertEqual(argument, "NULL", (name, field))
                if re.search(r" (\w*dfd|fd|fd_in|fd_out|oldfd|newfd|epfd)$", field):
                    self.assertEqual(argument, "0", (name, field))
