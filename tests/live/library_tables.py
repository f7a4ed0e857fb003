# SPDX-License-Identifier: LGPL-2.1-or-later
"""The library's summaries of the running kernel."""

import case
import rig


class LibraryTables(case.LiveCase):
    def test_each_interval_comes_through_the_descriptor(self):
        instance = self.new_instance()
        instance.mark("one")
        tables = self.capture_output(rig.BUILD / "tests/unit/test-rows", f"instances/{instance.name}/every=10ms/summary")
        tables.await_match(rb'"count":1}')
        instance.mark("two")
        rig.wait_for(lambda: tables.read_bytes().count(b"\n") == 2, "the second table")
        first, second = rig.records(tables)
        self.assertEqual([(row["keys"], row["count"]) for row in (first, second)], [({"event": "print"}, 1)] * 2)
        self.assertLess(float(first["time"]), float(second["time"]))
