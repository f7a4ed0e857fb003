#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# The demo, the benchmark, and the tests that the manual names.
load ../lib/mount

# bats test_tags=plain
@test "the demo shows live events, ends with an answer, and leaves nothing" {
	need_tracefs
	"$ROOT/scripts/demo" >out 3>&-
	grep -q 'sched_process_exec: filename=.*/cat ' out
	tail -n 8 out | grep -E '^sleep +clock_nanosleep +[0-9]+ +[0-9.]+ m?s '
	[ "$(find "$TRACEFS/instances" -maxdepth 1 -name 'tracefs-view-demo-*')" = "" ]
}

@test "every test that guarantees.md names exists" {
	sed -n 's/.*| [a-z]*: \(.*\) |$/\1/p' "$ROOT/docs/guarantees.md" >names
	[ "$(wc -l <names)" -gt 15 ]
	while read -r name; do
		grep -qrF -e "@test \"$name" -e "def test_${name// /_}" "$ROOT"/tests/{mount,guest,questions} || { echo "$name" && false; }
	done <names
}

# bats test_tags=plain
@test "the benchmark runs" {
	need_tracefs
	"$ROOT/scripts/bench" --rounds 500 --repeats 1 merged raw saved perf exports >out
	grep 'M/s .*x ' out
}
