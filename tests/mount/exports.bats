#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

# An overrun, a task that changes its name to one with spaces, and a marker that ends a script.
make_trace() {
	new_instance
	echo 64 >"$I/buffer_size_kb"
	markers 0 9000
	echo "sched:sched_switch kmem:kmem_cache_alloc syscalls:sys_exit_read" >"$I/set_event"
	mount_instance
	cat "$M/until=now/events" >/dev/null
	# shellcheck disable=SC2016
	trace bash -c 'sleep 0.01; cat "$1/until=now/events" >/dev/null; printf "two words" >/proc/self/comm
		sleep 0.01; echo "</script>" >"$0"' "$I/trace_marker" "$M"
	echo 0 >"$I/tracing_on"
	cp "$M/history" expected
	events=$(grep -vc LOST expected)
	lost=$(sed -n '1s/.*LOST \([0-9]*\).*/\1/p' expected)
	[ "$lost" -gt 0 ]
}

@test "trace-cmd reads trace.dat in place, with its gap and names" {
	make_trace
	trace-cmd report -i "$M/last=60s/trace.dat" >reported
	assert_equal "$(grep -c '\[00.\] ' reported)" "$events"
	grep -qF "[$lost EVENTS DROPPED" reported
	grep -q 'two words-' reported
	[ "$(wc -c <"$M/event=print/last=1/trace.dat")" -le 16384 ]
}

@test "a mounted export has the same history, also as version 7 with zstd" {
	make_trace
	cp "$M/trace.dat" v6.dat
	trace-cmd convert -i v6.dat -o v7.dat --file-version 7 --compression zstd
	sed 's/,"pos":.*//' "$M/history.jsonl" >expected.jsonl
	for file in v6.dat v7.dat; do
		mount_at "$M2" "$file"
		cmp expected "$M2/history"
		sed 's/,"pos":.*//' "$M2/history.jsonl" | cmp - expected.jsonl
		assert_equal "$(status_of access "$M2")" file
		unmount
	done
}

@test "an export needs nothing that it does not carry" {
	mount_at "$M" "$CAPTURE"
	cp "$M/trace.dat" .
	mount_at "$M2" trace.dat
	cmp "$M/history" "$M2/history"
	cmp "$M/trace.dat" "$M2/trace.dat"
}

@test "perf script and perf report show every event" {
	make_trace
	# shellcheck disable=SC2002
	cat "$M/perf.data" | perf script -i - --show-lost-events >scripted
	assert_equal "$(grep -cE ' (ftrace|sched|kmem|syscalls):' scripted)" "$events"
	grep -q 'two words ' scripted
	grep -q "PERF_RECORD_LOST lost $lost$" scripted
	perf script -i - --ns -F time <"$M/perf.data" | tr -d ' :' >stamps
	jq -r '.time // empty' "$M/history.jsonl" | cmp - stamps
	perf report -i - --stdio <"$M/perf.data" >reported
	assert_equal "$(awk '/Event count/ { sum += $NF } END { print sum }' reported)" "$events"
}

@test "trace.systrace fits Perfetto's importer" {
	make_trace
	mount_at "$M2" "$CAPTURE"
	for file in "$M2/trace.systrace" "$M/trace.systrace"; do
		assert_equal "$(head -n1 "$file")" "# tracer: nop"
		run -1 grep -avE '^#|^.+-[0-9]+ +(\( *[0-9]+\) )?\[[0-9]+\] [^ ]{5} +[0-9]+\.[0-9]+: [a-z_0-9]+: ' "$file"
		run -1 grep -a '</script>' "$file"
	done
	assert_equal "$(grep -vc '^#' "$file")" "$events"
	grep -q '^# CPU:0 \[LOST' "$file"
}

@test "a source that is something else says what it is and what to do" {
	need_fuse
	echo hello >other
	gzip -c "$ROOT/tests/fuzz/corpus/dat/v6.dat" >zipped
	printf 'PERFILE2........' >perf.data
	head -c 300 "$ROOT/tests/fuzz/corpus/dat/v6.dat" >short
	mkdir empty
	mkfifo pipe
	assert_refused 32 "not a trace: give" other "$M"
	assert_refused 32 "is a text trace" "$CAPTURE/per_cpu/cpu0/trace" "$M"
	assert_refused 32 "run gunzip" zipped "$M"
	assert_refused 32 "cannot use the perf.data" perf.data "$M"
	assert_refused 32 "truncated" short "$M"
	assert_refused 32 "is not tracefs, a copy of it or a recording" empty "$M"
	assert_refused 32 "is empty" pipe "$M"
}

@test "the example program counts a trace's events" {
	run -0 "$BUILD/examples/count-events" "$CAPTURE" cpu0/event=sched_switch/backward
	assert_equal "${lines[0]}" "first: $(grep ' sched_switch: ' "$CAPTURE/per_cpu/cpu0/trace" | tail -n1)"
	assert_equal "${lines[1]}" "$(grep -c ' sched_switch: ' "$CAPTURE/per_cpu/cpu0/trace") events, 0 gaps"
}
