# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads files while a copy of the daemon fails some of its allocations."""

import errno
import os
import signal

import rig

HELPER = [rig.TOOLS / "mount-short-of-memory"]
FILES = ["history", "backward.jsonl", "filter=common_pid>0/last=9/history", "trace.dat", "perf.data", "trace.perf",
         "trace.pftrace", "event=*/cpu=0-1/trace.systrace", *["filter=prev_pid>=0/trace.pftrace"] * 3]


def check(mount: rig.Mount) -> None:
    """A reader gets the right bytes or an error."""
    paths = [mount / name for name in FILES if name.rpartition("/")[2] in os.listdir(mount.path)]
    expected = [path.read_bytes() for path in paths]
    rounds, outcomes = rig.scaled(60), set()
    mount.daemon.send_signal(signal.SIGUSR1)
    # A few rounds may by chance have only one outcome.
    for done in range(100 * rounds):
        if done >= rounds and len(outcomes) == 2:
            break
        for path, right in zip(paths, expected):
            try:
                assert path.read_bytes() == right, path
                outcomes.add("read")
            except OSError as error:
                # The page cache has one word for any failure.
                assert error.errno == errno.ENOMEM or (path.name, error.errno) == ("trace.perf", errno.EIO), error
                outcomes.add("refused")
    assert outcomes == {"read", "refused"}, outcomes
    mount.daemon.send_signal(signal.SIGUSR2)
    rig.wait_for(lambda: rig.attempt(paths[0].read_bytes), "the shortage to end")
    assert paths[0].read_bytes() == expected[0]
