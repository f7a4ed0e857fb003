# SPDX-License-Identifier: LGPL-2.1-or-later
"""A stack belongs to its event."""

import case
import traces
from traces import SECOND, address, kernel_stack

TICK = traces.Type("test:tick", ["int n"])


class Stacks(case.MountCase):
    def test_without_the_view_a_stack_is_a_line_of_its_own(self):
        tick = TICK(SECOND, n=5)
        mount = self.mount_trace([tick, kernel_stack(tick, [address(1)])], symbols=["outer", "inner"])
        self.assertIn("<stack trace>\n => inner\n", (mount / "history").read_text())
        self.assertNotIn("<stack trace>", (mount / "event=tick/history").read_text())
