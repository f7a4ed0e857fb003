#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# The commands of the manual, as they are written there.
load ../lib/mount

# The commands under a heading of recipes.md, for our mount and instance.
# shellcheck disable=SC2016
recipe() {
	sed -n "/^## $1/,/^## /p" "$ROOT/docs/recipes.md" | sed -n '/^```sh/,/^```$/{/^```/!p}' |
		sed "s|/mnt/t|$M|g; s|/sys/kernel/tracing|$I|g" >recipe
	[ -s recipe ]
	bash -e recipe
}

start() {
	new_instance
	echo "$@" >"$I/set_event"
	mount_instance
}

# bats test_tags=plain
@test "the demo shows live events, and leaves nothing" {
	need_tracefs
	"$ROOT/scripts/demo" >out 3>&-
	grep -q 'sched_process_exec: filename=.*/cat ' out
	[ "$(find "$TRACEFS/instances" -maxdepth 1 -name 'tracefs-view-demo-*')" = "" ]
}

@test "recipe: which opens fail" {
	start syscalls:sys_enter_openat syscalls:sys_exit_openat
	trace cat /no/such/file || true
	recipe "Which opens fail" >out
	grep '^ *cat-.* openat(.*) = -2 ENOENT <' out
}

@test "recipe: the worst wake-up latency of a process" {
	start sched:sched_waking sched:sched_switch
	# shellcheck disable=SC2016
	pid=$(trace bash -c 'echo $$; sleep 0.01; sleep 0.01; true')
	export pid
	recipe "The worst wake-up" >out
	grep -E -- "-$pid .* runqueue: .* <[0-9.]+ [num]?s>$" out
}

@test "recipe: the last two seconds when a marker appears" {
	start
	markers 0 5
	spawn recipe "The last two seconds"
	waiter=$!
	eventually status_is readers 1
	markers 5 5
	echo "frame missed" >"$I/trace_marker"
	wait "$waiter"
	trace-cmd report -i missed.dat >reported
	has_marker 9 reported
	tail -n1 reported | grep 'frame missed'
}

@test "recipe: two watchers at once" {
	start sched:sched_switch sched:sched_process_exec
	trace "$TOOLS/load" 50
	recipe "Two watchers"
	assert_equal "$(wc -l <switches) $(wc -l <execs)" "20 1"
}

@test "recipe: going on where a script stopped" {
	start
	markers 0 150
	recipe "Going on"
	assert_equal "$(cat first second | jq -r .text | account)" "150 0"
}

@test "recipe: handing a trace to others" {
	start sched:sched_switch sched:sched_wakeup
	trace sleep 0.01
	markers 0 10
	recipe "Handing a trace" >out
	assert_equal "$(grep -c ' m 9 ' out)" 2
	grep '^ *sleep:.* avg:' out
	grep -aq 'm 9 ' for-perfetto.pftrace
}

@test "recipe: lining a trace up with a log" {
	start
	markers 0 1
	recipe "Lining a trace up" >out
	grep -E " $(date +%Y)-..-..T..:..:..\.[0-9]{6}[+-]..:..: .* m 0 " out
}

@test "every recipe has a test" {
	assert_equal "$(grep -c '^## ' "$ROOT/docs/recipes.md")" "$(grep -c '^@test "recipe' "$BATS_TEST_FILENAME")"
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
