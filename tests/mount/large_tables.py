# SPDX-License-Identifier: LGPL-2.1-or-later
"""A summary whose text is past its limit."""

import errno

import case
import traces

# Each row of a histogram repeats its group's keys, so 100 groups of 60 rows have over 256 MiB.
WIDE = traces.Type("test:wide", ["int key", "u64 n", "__data_loc char[] pad"], f'"{"%s" * 24}"' + ", __get_str(pad)" * 24)


class LargeTables(case.MountCase):
    @case.tagged("slow")
    def test_past_its_limit_a_table_is_too_big_with_or_without_every(self):
        mount = self.mount_trace(WIDE(traces.SECOND, key=key, n=1 << bit, pad="x" * 3900)
                                 for key in range(100) for bit in range(60))
        for view in "by=key,text,pad/value=n", "by=key,text,pad/value=n/every=1s":
            self.assert_refused(mount, f"{view}/histogram.tsv", "256 MiB", "top=", code=errno.EFBIG)
            self.assertEqual(len(case.lines_of(mount / view / "top=1/histogram.tsv")), 61)
