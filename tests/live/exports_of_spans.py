# SPDX-License-Identifier: LGPL-2.1-or-later
"""An export of span=KIND under start/. tests/guest/scope.py has the kinds that take the whole machine."""

import case
import rig
from case import FAMILY_CALLS, run

FAMILY = rig.TOOLS / "family"
PAIR = "span=sys_enter_getppid,sys_exit_getppid"


class ExportsOfSpans(case.LiveCase):
    def export(self, path):
        output = self.new_path("export")
        run(rig.TFV, "-o", output, path, "--", FAMILY)
        return output

    def count_calls(self, export, span):
        return len(self.spans(self.open(export), span, "pid")[0])

    @case.tagged("slow")
    def test_each_export_has_the_events_of_the_kind(self):
        for name in "trace.dat", "trace.perf", "perf.data":
            self.assertEqual(self.count_calls(self.export(f"{PAIR}/{name}"), PAIR), FAMILY_CALLS, name)
        text = self.export(f"{PAIR}/trace.systrace").read_bytes()
        self.assertEqual(sum(b"getppid" in line for line in text.splitlines()), 2 * FAMILY_CALLS)
        self.assertIn(b"sys_exit_getppid", self.export(f"{PAIR}/trace.pftrace").read_bytes())

    def test_the_beginnings_keep_their_stacks(self):
        stacks = self.spans(self.open(self.export(f"stack=kernel/{PAIR}/trace.dat")), PAIR, "stack")[0]
        self.assertEqual([bool(stack) for stack, in stacks], [True] * FAMILY_CALLS)

    def test_a_mount_lists_and_serves_it(self):
        trace, family = self.mount(rig.TRACEFS), self.hold_family()
        view = trace / f"start/span=syscall/follow={family.pid}"
        self.assertIn(view / "trace.dat", view.iterdir())
        copy = self.spawn("cp", view / "trace.dat", "copy")
        rig.await_tracing(trace.daemon.pid)
        family.communicate()
        self.assertEqual(copy.wait(), 0)
        self.assertEqual(self.count_calls("copy", "span=syscall/filter=name==getppid"), FAMILY_CALLS)

    def test_a_view_that_would_part_ends_from_beginnings_is_refused(self):
        trace, family = self.mount(rig.TRACEFS), self.hold_family()
        for kind, view in [("syscall", "filter=ret<0"), ("syscall", "comm=a"), ("oncpu", "cpu=0"), ("syscall", "last=5"),
                           ("block", f"tgid={family.pid}")]:
            self.assert_refused(trace, f"start/follow={family.pid}/span={kind}/{view}/trace.dat", view, "when you read")
        self.assert_refused(trace, "span=syscall/trace.dat", "cannot take span=")
