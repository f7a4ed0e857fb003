# SPDX-License-Identifier: LGPL-2.1-or-later
"""Block requests that never complete, or not at the sector that they were issued at."""

import case
import kernel_events as k
from traces import SECOND as S

ZONE = 1 << 19


def issue(time, sector, rwbs="R", count=8):
    return k.ISSUE(S + time, dev=1, sector=sector, nr_sector=count, rwbs=rwbs)


def complete(time, sector, rwbs="R", count=8):
    return k.COMPLETE(S + time, dev=1, sector=sector, nr_sector=count, rwbs=rwbs)


class Requests(case.SavedCase):
    def requests(self, *entries):
        return self.spans(self.open_trace(entries), "span=block", "sector", "duration")

    def test_a_zone_append_completes_anywhere_in_its_zone(self):
        for rwbs in "NS", "ZAS":
            self.assertEqual(self.requests(
                issue(0, 2 * ZONE, rwbs), issue(1, 3 * ZONE, rwbs), complete(5, 3 * ZONE + 24, rwbs),
                complete(7, 2 * ZONE, rwbs), issue(10, 2 * ZONE, rwbs), complete(13, 2 * ZONE + 8, rwbs),
                issue(20, 3 * ZONE), complete(22, 3 * ZONE)),
                ([(3 * ZONE, 4), (2 * ZONE, 7), (2 * ZONE, 3), (3 * ZONE, 2)], 0))

    def test_appends_in_flight_together_cost_only_themselves(self):
        self.assertEqual(self.requests(issue(0, 0, "N"), issue(1, 0, "N"), complete(2, 16, "N"), complete(3, 8, "N"),
                                       issue(4, 0, "N"), complete(9, 24, "N")), ([(0, 5)], 2))

    def test_no_other_request_completes_at_another_sector(self):
        self.assertEqual(self.requests(issue(0, ZONE, "W"), complete(1, ZONE + 8, "W"), complete(5, ZONE, "W")),
                         ([(ZONE, 5)], 0))

    def test_one_that_never_completes_leaves_other_operations_alone(self):
        self.assertEqual(self.requests(issue(0, 8, "W"), issue(1, 8), complete(4, 8)), ([(8, 3)], 1))

    def test_flags_may_change_in_flight(self):
        self.assertEqual(self.requests(issue(0, 8, "FWFS"), complete(4, 8, "WS")), ([(8, 4)], 0))

    def test_one_that_is_long_overdue_costs_only_itself(self):
        for request in (8, "R", 8), (0, "FF", 0):
            later = [event for at in range(S, S + 30, 10) for event in (issue(at, *request), complete(at + 3, *request))]
            self.assertEqual(self.requests(issue(0, *request), *later), ([(request[0], 3)] * 3, 1))

    def test_one_that_may_only_be_slow_lends_its_completion_to_no_other(self):
        self.assertEqual(self.requests(issue(0, 8), issue(S, 8), complete(2 * S, 8), complete(3 * S, 8),
                                       issue(3 * S + 1, 8), complete(3 * S + 5, 8)), ([(8, 4)], 2))
