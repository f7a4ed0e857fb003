#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# What a reader is told it has missed, when it asks from a position or a time.
load ../lib/mount

# poll DIR OUTPUT adds what is new in DIR to OUTPUT, in JSON, as the manual's recipe does.
poll() {
	local position
	touch "$2"
	position=$(jq -r '.pos // empty' "$2" | tail -n1)
	cat "$1/${position:+after=$position/}history.jsonl" >answer
	cat answer >>"$2"
}

# Prints the events and the counted losses in a file of JSON, together.
total_of() {
	jq -s 'map(if has("lost") then .lost else 1 end) | add' "$1"
}

markers_on_last_cpu() {
	taskset -c $(($(nproc) - 1)) "$TOOLS/markers" "$I/trace_marker" "$@" >/dev/null
}

check_pollers() {
	new_instance
	echo 64 >"$I/buffer_size_kb"
	mount_instance "keep=256K,frozen_max=256M,$1"
	"$CHECKS/check-pollers" "$I" "$M" "${TFV_POLLS:-$((${TFV_GUEST:-0} ? 40 : 90))}" "${TFV_SEED:-1}"
}

# bats test_tags=guest
@test "pollers account for every marker beside floods, clears, head and a follower" {
	check_pollers ""
}

# bats test_tags=plain
@test "so they do with nommap" {
	check_pollers nommap
}

@test "drops are told once, however often a poller asks, and whether or not an event comes" {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	echo 0 >"$I/options/overwrite"
	mount_instance
	for first in 0 2000 4000; do
		markers "$first" 2000
		poll "$M" seen
		poll "$M" seen
		cmp answer /dev/null
		assert_equal "$(total_of seen)" $((first + 2000))
	done
}

# bats test_tags=guest
@test "a clear is told to a poller, even once more has been written than before it" {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	mount_instance
	markers 0 10
	poll "$M/cpu0" seen
	for file in trace per_cpu/cpu0/trace; do
		: >"$I/$file"
		markers 0 $((${#file} * 300))
		poll "$M/cpu0" seen
		head -n1 answer | grep '{"lost":null,"cause":"reset"'
	done
}

@test "what another consumer takes of the events that a poller has had is no loss" {
	new_instance
	mount_instance
	markers 0 1000
	poll "$M" seen
	head -n 500 "$I/trace_pipe" >/dev/null
	markers 1000 1
	poll "$M" seen
	assert_equal "$(jq -r .fields.buf answer)" "m 1000 fffffc17"
}

@test "a stream that takes over from a poller is told only what the poller had not had" {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	mount_instance
	markers 0 100
	poll "$M" seen
	markers 100 5000
	cat "$M/after=$(tail -n1 seen | jq -r .pos)/until=now/events" >out
	assert_total out 5000
}

@test "a poller with a filter is told of a loss once, though no event passes" {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	mount_instance
	markers 0 1
	for first in 1 2001 4001; do
		poll "$M/filter=buf~\"m 0 *\"" seen
		markers "$first" 2000
		poll "$M/filter=buf~\"m 0 *\"" seen
		grep overrun answer
		poll "$M/filter=buf~\"m 0 *\"" seen
		cmp answer /dev/null
	done
}

@test "an overrun from before the mount is marked where it is and nowhere else, in an enlarged ring too" {
	for size in 16 64; do
		new_instance
		echo 16 >"$I/buffer_size_kb"
		markers 0 10
		head -n 10 "$I/trace_pipe" >/dev/null
		markers 10 2000
		echo "$size" >"$I/buffer_size_kb"
		mount_instance
		for file in history until=now/events; do
			account "$M/$file"
			position=$(sed -n 3p "$M/history.jsonl" | jq -r .pos)
			head -n1 "$M/after=$position/$file" | grep ' m 13 '
		done
		unmount
		rmdir "$I"
	done
}

@test "a write to trace_clock that fails is no reset" {
	new_instance
	mount_instance
	markers 0 10
	cat "$M/until=now/events" >/dev/null
	run ! sh -c "echo bogus >$I/trace_clock"
	markers 10 5
	assert_equal "$(account "$M/history")" "15 0"
}

@test "since= in a damaged recording gives every event that is whole, and the gap" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance record=r,record_max=8M
	markers 0 100000
	unmount
	truncate -s 300000 r/segment-000001
	mount_at "$M2" r
	grep -m1 -B3 '"damaged","cpu":0' "$M2/history.jsonl" >edge
	grep -m1 '"time"' edge >first
	head -n 5 "$M2/cpu0/since=$(jq -r .time first)/history.jsonl" >got
	head -n1 got | cmp - first
	grep damaged got
}

has_recorded() {
	has_marker "$1" "$M2/last=1/history"
}

@test "after= on a recording that has rolled has a gap exactly where events are missing" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance record=r,record_max=4M
	mount_at "$M2" r
	markers 0 1
	eventually has_recorded 0
	poll "$M2" seen
	markers 1 200000
	eventually has_recorded 200000
	poll "$M2" seen
	assert_equal "$(jq -c 'select(has("lost")) | [.cpu, .cause]' answer)" '[0,"slow_reader"]'

	# A CPU that was quiet until now has lost nothing, and then loses all that it had.
	markers_on_last_cpu 200001 10
	eventually has_recorded 200010
	poll "$M2" seen
	assert_equal "$(wc -l <answer)" 10
	markers_on_last_cpu 200011 1000
	eventually has_recorded 201010
	markers 201011 200000
	eventually has_recorded 401010
	poll "$M2" seen
	assert_equal "$(total_of seen)" 401011
	[ "$(status_of complete_since "$M2")" != 0.000000000 ]
}

@test "a time that reaches into what keep= has dropped starts with a loss record" {
	new_instance
	echo 4000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance keep=256K,frozen_max=64M
	markers 0 40000
	cat "$M/until=now/events" >/dev/null
	for view in last=60m since=0; do
		assert_equal "$(head -n1 "$M/$view/history")" "CPU:0 [LOST EVENTS]"
		assert_equal "$(head -n1 "$M/$view/events")" "CPU:0 [LOST EVENTS]"
		tac "$M/$view/history" | cmp - "$M/$view/backward"
	done
	oldest=$(head -n1 "$M/history.jsonl" | jq -r .time)
	run -1 grep LOST "$M/since=$oldest/history" "$M/last=60m/last=5/history"
}
