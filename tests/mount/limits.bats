#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

# A refusal must come without the memory or the time that the input asks for.
capped() {
	WRAPPER=(timeout 60)
	is_sanitized || WRAPPER+=(prlimit --as=$((400 << 20)))
}

@test "1,000 readers come and go at random, and the rest are still answered" {
	new_instance
	mount_instance
	"$CHECKS/check-crowd" "$M" "$I/trace_marker" "$(scaled 1000)"
	eventually status_is readers 0
}

@test "past 4,096 open files, open fails with EMFILE" {
	mount_at "$M" "$CAPTURE"
	prlimit --nofile=8192: python3 - "$M/README" <<-'END'
		import errno, os, sys
		files = [os.open(sys.argv[1], os.O_RDONLY) for _ in range(4096)]
		try:
		    os.open(sys.argv[1], os.O_RDONLY)
		except OSError as error:
		    sys.exit(error.errno != errno.EMFILE)
		sys.exit("it opened")
	END
	eventually grep -q 'close some' "$M/error_log"
}

@test "running out of descriptors gives errors, and then it recovers" {
	new_instance
	markers 0 10
	mount_instance
	cat "$M/README" >/dev/null
	failures=0
	for spare in 0 1 2 3 4 5 6; do
		prlimit --pid "$DAEMON" --nofile=$(($(find "/proc/$DAEMON/fd" -mindepth 1 | wc -l) + spare)):
		for file in until=now/events history trace.dat status metadata; do
			cat "$M/$file" &>/dev/null || failures=$((failures + 1))
		done
	done
	prlimit --pid "$DAEMON" --nofile=1024:
	[ "$failures" -gt 0 ]
	assert_equal "$(account "$M/history")" "10 0"
}

@test "whichever allocation fails, a reader gets the right bytes or an error" {
	need_fuse
	HELPER=$BUILD/tests/tools/mount-short-of-memory
	new_instance
	markers 0 3000
	for source in "$CAPTURE" "$ROOT/tests/fuzz/corpus/dat/v7.dat" "$ROOT/tests/fixtures/recording-v1" \
		"$ROOT/tests/fuzz/corpus/perf/call-chains" none; do
		mount_at "$M" "$source" "$([ "$source" != none ] || echo "instance=$NAME")"
		"$CHECKS/check-shortage" "$M" "$DAEMON" "$(scaled 60)"
		unmount
	done
}

@test "a saved source leads nowhere outside itself" {
	cp -r "$CAPTURE" capture
	echo "ffffffff00000000 T secret" >outside
	ln -sf "$PWD/outside" capture/kallsyms
	mv capture/events/kp kp
	ln -s "$PWD/kp" capture/events/kp
	rm capture/saved_cmdlines
	mkfifo capture/saved_cmdlines
	mount_at "$M" capture
	run -1 grep -E 'secret| open: ' "$M/history" "$M/trace.dat"
	grep -q 'cannot read kallsyms' "$M/error_log"
}

@test "a size that a trace.dat merely claims costs nothing" {
	need_fuse
	capped
	for file in "$ROOT"/tests/fuzz/corpus/dat/v{6,7}.dat; do
		"$CHECKS/check-claims" "$file" "${WRAPPER[@]}" "$BUILD/examples/count-events"
	done
}

@test "oversized files in a capture are refused quickly" {
	capped
	cp -r "$CAPTURE" capture
	truncate -s 1T capture/{saved_cmdlines,btf,trace_clock,dynamic_events,events/kp/open/format}
	mount_at "$M" capture
	grep -q ' open: __probe_ip=' "$M/history"
	grep -q 'over 1 MiB' "$M/error_log"
	unmount
	truncate -s 1T capture/events/header_page
	assert_refused 32 "File too large" capture "$M"
}

@test "views are limited to 64 at once" {
	mount_at "$M" "$CAPTURE"
	views=$(printf 'cpu=0/%.0s' $(seq 64))
	cmp "$M/$views/history" "$M/cpu0/history"
	run ! cat "$M/$views/cpu=0/history"
	grep 'no more than 64 views' "$M/error_log"
}

@test "gaps in CPU numbers, a CPU with no buffer, and zeros that claim to be data are no error" {
	cp -r "$CAPTURE" capture
	mv capture/per_cpu/cpu3 capture/per_cpu/cpu300
	mkdir capture/per_cpu/cpu7
	dd if=/dev/zero of=capture/per_cpu/cpu0/trace_pipe_raw bs=1 seek=16 count=4080 conv=notrunc
	mount_at "$M" capture
	grep -q '\[300\]' "$M/history"
	cmp "$M/cpu7/history" /dev/null
	assert_equal "$(head -n1 "$M/cpu0/history")" "CPU:0 [LOST EVENTS]"
	assert_equal "$(tail -n1 "$M/cpu0/history")" "$(tail -n1 "$CAPTURE/per_cpu/cpu0/trace")"
	status_is uncounted_gaps 1
	cp "$M/trace.dat" .
	mount_at "$M2" trace.dat
	cmp "$M/history" "$M2/history"
}

@test "a short soak accounts for every marker" {
	need_tracefs
	"$ROOT/scripts/soak" --seconds 6 --seed 1
	"$ROOT/scripts/soak" --seconds 6 --seed 2 --options nommap
}

@test "tracing its own work and its reader's does not make the daemon spin" {
	new_instance
	mount_instance
	follow "$M/events" out
	reader=$!
	(cd "/proc/$DAEMON/task" && echo "$reader" *) >"$I/set_event_pid"
	echo raw_syscalls:sys_enter sched:sched_waking >"$I/set_event"
	reads() { sed -n 's/^syscr: //p' "/proc/$reader/io"; }
	has_read_on() { (($(reads) > before + 3)); }
	markers 0 1
	eventually has_marker 0 out
	before=$(reads) start=${EPOCHREALTIME/./}
	sleep 1
	eventually has_read_on
	count=$(($(reads) - before)) ticks=$(((${EPOCHREALTIME/./} - start) / 10000))
	echo "$count reads in $ticks ticks"
	((count < 10 * ticks))
}
