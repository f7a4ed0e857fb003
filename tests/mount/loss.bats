#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

# Writes the last marker once there is room for it, and waits for it in "out".
finish_at() {
	eventually is_drained
	markers "$1" 1
	eventually has_marker "$1" out
}

each_access() {
	for options in "" nommap; do
		new_instance
		echo 16 >"$I/buffer_size_kb"
		mount_instance "$options"
		"$1"
		unmount
		rmdir "$I"
	done
}

check_overrun() {
	count=$(scaled 300000)
	markers 0 5000
	follow "$M/cpu0/events" out
	markers 5000 "$count"
	finish_at $((5000 + count))
	assert_total out $((5001 + count))
	status_is lost_overrun "$(stat_of overrun)"
	[[ $(status_of complete_since) = *[1-9]* ]]
}

# bats test_tags=guest
@test "overrun: delivered + lost = written" {
	each_access check_overrun
}

check_dropped() {
	echo 0 >"$I/options/overwrite"
	markers 0 5000
	tail -n1 "$M/history.jsonl" | grep '"cause":"dropped"'
	follow "$M/cpu0/events" out
	finish_at 5000
	assert_total out 5001
	status_is lost_dropped "$(stat_of 'dropped events')"
}

# bats test_tags=guest
@test "overwrite off: delivered + lost = written" {
	each_access check_dropped
}

check_other_consumer() {
	echo 1000 >"$I/buffer_size_kb"
	follow "$M/cpu0/events" out
	markers 0 10
	eventually has_marker 9 out
	pause "$DAEMON"
	markers 10 5000
	head -n 3000 "$I/trace_pipe" >/dev/null
	kill -CONT "$DAEMON"
	finish_at 5010
	assert_total out 5011
	grep -q '"cause":"other_consumer"' "$M/history.jsonl"
}

# bats test_tags=guest
@test "another consumer: delivered + lost = written" {
	each_access check_other_consumer
}

@test "another consumer between two readers leaves a gap in history" {
	new_instance
	mount_instance
	markers 0 10
	cat "$M/until=now/events" >/dev/null
	markers 10 1000
	head -n 500 "$I/trace_pipe" >/dev/null
	cp "$M/history" out
	assert_total out 1010
}

@test "a stalled reader hurts only itself, and the daemon stays under 64 MiB" {
	count=$(scaled 1500000)
	new_instance
	echo 70000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance "keep=$(scaled 8192)K"
	exec 4<"$M/cpu0/events"
	follow "$M/cpu0/events" fast
	markers 0 "$count"
	eventually has_marker $((count - 1)) fast
	assert_equal "$(account fast)" "$count 0"
	is_sanitized || [ "$(memory_kib RssAnon)" -lt 65536 ]
	sed "/ m $((count - 1)) /q" <&4 >slow
	exec 4<&-
	assert_total slow "$count"
	[ "$(status_of lost_slow_reader)" -gt 0 ]
}

@test "a reader that was waiting before another stalled is not held up, whatever each reads" {
	last=$(($(nproc) - 1))
	for stalled in events cpu0/events; do
		new_instance
		echo 4000 >"$I/buffer_size_kb"
		mount_instance keep=256K
		follow "$M/cpu$last/events" out
		reader=$!
		markers 0 1
		exec 4<"$M/$stalled"
		read -r _ <&4
		markers 1 20000
		sleep 0.1
		taskset -c "$last" "$TOOLS/markers" "$I/trace_marker" 20001 20000
		eventually has_marker 40000 out
		run -1 grep LOST out
		exec 4<&-
		stop "$reader"
		unmount
		rmdir "$I"
	done
}

@test "a lone reader loses nothing that the kernel still has, however small keep= is" {
	new_instance
	echo 4000 >"$I/buffer_size_kb"
	mount_instance keep=128K
	exec 4<"$M/events"
	markers 0 25000
	taskset -c $(($(nproc) - 1)) "$TOOLS/markers" "$I/trace_marker" 25000 25000
	sed '/ m 49999 /q' <&4 >out
	exec 4<&-
	assert_equal "$(account out)" "50000 0"
}

check_reset() {
	follow "$M/cpu0/events.jsonl" json
	follow "$M/cpu0/events" out
	markers 0 10
	eventually has_marker 9 out
	exec 4<"$M/history"
	echo >"$I/trace"
	markers 100 20
	eventually has_marker 119 json
	eventually has_marker 119 out
	assert_equal "$(account out)" "30 0"
	assert_equal "$(sed -n 11p out)" "CPU:0 [LOST EVENTS]"
	sed -n 11p json | grep '{"lost":null,"cause":"reset","cpu":0,'
	assert_equal "$(account "$M/history")" "20 0"
	assert_equal "$(account <&4)" "10 0"
	exec 4<&-
}

# bats test_tags=guest
@test "echo > trace: streams are told, new opens start after it, frozen files keep all" {
	each_access check_reset
}

@test "a reset is told even if nothing had been read, and noticed even if nobody was reading" {
	new_instance
	mount_instance
	follow "$M/cpu0/events" out
	reader=$!
	echo >"$I/trace"
	eventually grep -q LOST out
	markers 0 10
	eventually has_marker 9 out
	stop "$reader"
	eventually status_is holders none
	echo >"$I/trace"
	markers 50 20
	assert_equal "$(account "$M/history")" "20 0"
}

check_masked_reset() {
	echo 400 >"$I/buffer_size_kb"
	follow "$M/cpu0/events.jsonl" out
	markers 0 10
	eventually has_marker 9 out
	pause "$DAEMON"
	markers 10 100
	echo >"$I/trace"
	markers 110 3000
	dd if="$I/trace_pipe" of=/dev/null bs=4k count=20
	kill -CONT "$DAEMON"
	eventually has_marker 3109 out
	eventually grep -q '"cause":"reset"' out
	markers 3110 1
	eventually has_marker 3110 out
	assert_equal "$(grep -c '"cause":"reset"' out)" 1
	[ "$(grep -c other_consumer out)" -le 1 ]
}

@test "a reset is told even if another consumer has brought the counters back up" {
	each_access check_masked_reset
}

@test "a clock change is a reset, and each event keeps its own clock" {
	new_instance
	mount_instance
	follow "$M/events" out
	markers 0 1
	eventually has_marker 0 out
	echo counter >"$I/trace_clock"
	markers 1 1
	eventually has_marker 1 out
	grep -E ' [0-9]+\.[0-9]{6}: .* m 0 ' out
	grep -E ' [0-9]+: .* m 1 ' out
	assert_equal "$(account out)" "2 0"
	status_is clock counter
}

@test "a loss stands after the events that came before it, and passes the views that it touches" {
	for cause in dropped other_consumer; do
		new_instance
		echo 400 >"$I/buffer_size_kb"
		echo 0 >"$I/options/overwrite"
		mount_instance
		exec 4<"$M/since=now/cpu0/events"
		pause "$DAEMON"
		markers 0 30000
		[ "$cause" = dropped ] || dd if="$I/trace_pipe" of=/dev/null bs=4k count=20
		kill -CONT "$DAEMON"
		grep -q "$cause" "$M/last=60s/history.jsonl"
		cat "$M/until=now/events" >/dev/null
		markers 30000 1
		sed '/ m 30000 /q' <&4 >>"$cause"
		exec 4<&-
		unmount
		rmdir "$I"
	done
	assert_total dropped 30001
	assert_total other_consumer 30001
}
