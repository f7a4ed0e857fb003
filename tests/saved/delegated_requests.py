# SPDX-License-Identifier: LGPL-2.1-or-later
"""Block requests that the kernel's threads issue for other tasks."""

import case
import kernel_events as k
from traces import SECOND as S

TASKS = {5: "db", 6: "kworker/0:1H", 7: "jbd2/vda-8", 8: "backup"}


def request(time, task, rwbs, sectors=8):
    fields = {"dev": 254 << 20, "sector": time if sectors else 0, "nr_sector": sectors, "rwbs": rwbs}
    return [k.ISSUE(S + time, 0, task, **fields), k.COMPLETE(S + time + 5, 0, 0, **fields)]


class DelegatedRequests(case.SavedCase):
    def test_the_requests_of_some_tasks_come_with_a_count_of_the_kernels(self):
        entries = [*request(10, 5, "WS"), *request(20, 6, "FF", 0), *request(30, 7, "WS"), *request(40, 6, "FF", 0),
                   *request(50, 8, "R")]
        for view in "pid=5", "tgid=5":
            trace = self.open_trace(entries, tasks=TASKS)
            self.assertEqual(self.spans(trace, f"span=block/{view}", "rwbs"), ([("WS",)], 0))
            self.assert_told(trace, "issued 3 meanwhile, 2 of them flushes")

    def test_nothing_is_said_where_nothing_is_missing(self):
        for view, issuer in ("span=block", 6), ("span=block/pid=5", 8):
            trace = self.open_trace([*request(10, 5, "WS"), *request(20, issuer, "FF", 0)], tasks=TASKS)
            self.assertIn(("WS",), self.spans(trace, view, "rwbs")[0])
            self.assertEqual(trace.messages(), [])
