#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

has_recorded() {
	has_marker "$1" "$M2/last=1/history"
}

check_recording() {
	count=$(scaled 200000)
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance "record=r,record_io=$1"
	markers 0 100
	mount_at "$M2" r
	eventually has_recorded 99
	unmount
	DAEMON=${DAEMONS[0]}
	markers 100 "$count"
	cp "$M/history" live
	engine=$(status_of record_io)
	unmount
	mount_at "$M2" r
	assert_equal "$(account "$M2/history")" "$((count + 100)) 0"
	cut -c 17- live | cmp - <(cut -c 17- "$M2/history")
	assert_equal "$(stat -c %a r/* | sort -u)" 600
}

@test "a recording can be read as it grows, and a clean unmount loses nothing" {
	check_recording auto
}

@test "the same holds without io_uring" {
	check_recording pwrite
	assert_equal "$engine" pwrite
}

@test "after kill -9 at random moments, a recording mounts and has no torn event" {
	RANDOM=1
	for round in 1 2 3 4; do
		new_instance
		mount_instance "record=r$round,record_io=$( ((round % 2)) && echo auto || echo pwrite)"
		markers 0 100
		eventually grep -qa ' m 99 \|m 99 ' "r$round/segment-000000"
		spawn taskset -c 0 "$TOOLS/markers" "$I/trace_marker" 100 0
		writer=$!
		sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
		kill_daemon
		stop "$writer"
		mount_at "$M2" "r$round"
		counts=$(account "$M2/history")
		[ "${counts% *}" -ge 100 ]
		unmount
		eventually rmdir "$I"
	done
}

@test "a reset and a clock change cost a recording nothing" {
	new_instance
	mount_instance record=r
	markers 0 10
	eventually is_drained
	echo counter >"$I/trace_clock"
	markers 10 10
	unmount
	mount_at "$M2" r
	assert_equal "$(account "$M2/history")" "20 0"
	tac "$M2/history" | cmp - "$M2/backward"
	grep -q '"cause":"reset"' "$M2/cpu0/history.jsonl"
}

@test "past record_max, the oldest goes" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance record=r,record_max=4M
	markers 0 200000
	unmount
	[ "$(cat r/segment-* | wc -c)" -le $((4 << 20)) ]
	mount_at "$M2" r
	counts=$(account "$M2/history")
	((${counts% *} > 70000 && ${counts% *} < 200000))
	has_recorded 199999
}

@test "status counts the events that are on disk, and not those that record_max dropped" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance record=r,record_max=4M
	status_is holders "mount.tracefs-v-$DAEMON"
	markers 0 200000
	mount_at "$M2" r
	eventually has_recorded 199999
	eventually status_is record_events "$(grep -c ' m ' "$M2/history")"
	status_is record_size "$(cat r/segment-* | wc -c)"
}

@test "a full disk stops only the recording, and leaves it readable" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mkdir disk
	mount -t tmpfs -o "size=$(($(wc -c </proc/kallsyms) + 2000000))" none disk
	for engine in auto pwrite; do
		mount_instance "record=disk/r,record_io=$engine"
		markers 0 100000
		eventually status_is record "stopped: No space left on device"
		grep 'recording .* has stopped' "$M/error_log"
		status_is holders none
		status_is record_size "$(cat disk/r/segment-* | wc -c)"
		events=$(status_of record_events)
		assert_equal "$(account "$M/until=now/events")" "100000 0"
		unmount
		mount_at "$M2" disk/r
		assert_equal "$(account "$M2/history")" "$events 0"
		[ "$events" -gt 10000 ]
		unmount
		rm -r disk/r
	done
}

@test "a directory that is not empty is refused untouched" {
	need_tracefs
	mkdir r
	echo mine >r/version
	assert_refused 1 "is not empty" "$M" -o "instance=$NAME,record=r"
	assert_equal "$(cat r/*)" mine
}

@test "a recording of version 1 still opens" {
	mount_at "$M" "$ROOT/tests/fixtures/recording-v1"
	cmp "$M/history" "$ROOT/tests/fixtures/recording-v1.txt"
}

@test "a damaged frame costs only itself, and a later version is refused" {
	cp -r "$ROOT/tests/fixtures/recording-v1" r
	printf X | dd of=r/segment-000000 bs=1 seek=100 conv=notrunc
	mount_at "$M2" r
	grep -q '"cause":"damaged"' "$M2/history.jsonl"
	assert_equal "$(tail -n1 "$M2/history")" "$(tail -n1 "$ROOT/tests/fixtures/recording-v1.txt")"
	sed -i '1s/1/3/' r/version
	assert_refused 32 "use a newer" r "$M"
}

@test "whatever is cut from a finished recording, or garbled in any, is a gap" {
	new_instance
	mount_instance record=whole
	markers 0 20000
	unmount
	second=$(od -An -tu4 -j4 -N4 whole/segment-000000)
	garble() { printf X | dd of=r/segment-000000 bs=1 seek=$((second + $1)) conv=notrunc; }
	for damage in "truncate -s $((second)) r/segment-000000" "truncate -s -8 r/segment-000000" \
		"rm r/segment-000000" "garble 0" "garble 7" "garble 0; rm r/end"; do
		rm -rf r
		cp -r whole r
		eval "$damage"
		mount_at "$M" r
		grep -q '"cause":"damaged"' "$M/history.jsonl"
		unmount
	done
}
