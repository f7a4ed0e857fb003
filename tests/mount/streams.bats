#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

check_four_readers() {
	count=$(scaled 200000)
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance "$1"
	for reader in 1 2 3; do follow "$M/cpu0/events" "out$reader"; done
	follow "$M/events" out4
	markers 0 "$count"
	for reader in 1 2 3 4; do eventually has_marker $((count - 1)) "out$reader"; done
	assert_equal "$(account out1)" "$count 0"
	for reader in 2 3 4; do cmp out1 "out$reader"; done
}

# bats test_tags=guest
@test "four readers each get every marker, in order" {
	check_four_readers
}

@test "four readers each get every marker, without the mapping" {
	check_four_readers nommap
	status_is access read
}

@test "head takes nothing from the next reader, even of a large backlog, and prints no warning" {
	new_instance
	echo 12000 >"$I/per_cpu/cpu0/buffer_size_kb"
	markers 0 100000
	mount_instance
	head -n1 "$M/cpu0/events" 2>warnings | grep ': m 0 '
	[ ! -s warnings ]
	assert_equal "$(account "$M/until=now/cpu0/events")" "100000 0"
}

# bats test_tags=guest
@test "a lone marker arrives, whatever buffer_percent is" {
	new_instance
	mount_instance
	follow "$M/events" out
	for percent in 50 100 0; do
		[ ! -e "$I/buffer_percent" ] || echo "$percent" >"$I/buffer_percent"
		markers "$percent" 1
		eventually has_marker "$percent" out
	done
}

# bats test_tags=guest
@test "markers that trickle across sub-buffers come once each, and cost little to keep" {
	new_instance
	mount_instance
	follow "$M/cpu0/events" out
	markers 0 400 1500
	eventually has_marker 399 out
	assert_equal "$(account out)" "400 0"
	[ "$(status_of kept)" -lt $((400 * 512)) ]
}

# bats test_tags=guest
@test "a new mount takes up a half-consumed sub-buffer, with the kernel's times" {
	new_instance
	for options in "" nommap; do
		markers 0 20 1000
		mount_instance "$options"
		cat "$M/until=now/events" >/dev/null
		unmount
		markers 20 20 1000
		kernel_text "$I/trace" >expected
		mount_instance
		cat "$M/until=now/events" >ours
		unmount
		assert_equal "$(account ours)" "20 0"
		"$CHECKS/compare-text" --live expected ours
	done
}

@test "CPUs are merged by time" {
	new_instance
	mount_instance
	last=$(($(nproc) - 1))
	for round in 0 1 2 3 4 5; do
		taskset -c $((round % 2 * last)) "$TOOLS/markers" "$I/trace_marker" $((round * 300)) 300
	done
	assert_equal "$(account "$M/until=now/events")" "1800 0"
}

@test "a tie goes to the lower CPU, in either direction" {
	cp -r "$CAPTURE" capture
	cp capture/per_cpu/cpu{1,2}/trace_pipe_raw
	mount_at "$M" capture
	jq -r '"\(.ts) \(.cpu)"' "$M/cpu=1-2/history.jsonl" >order
	assert_equal "$(head -n2 order | cut -d' ' -f2 | xargs)" "1 2"
	sort -c -k1,1n -k2,2n order
	jq -r '"\(.ts) \(.cpu)"' "$M/cpu=1-2/backward.jsonl" | tac | cmp - order
}

@test "status counts the readers of its own CPUs, and only streams as holders" {
	new_instance
	mount_instance
	exec 4<"$M/cpu0/history"
	status_is readers 1
	status_is holders none
	exec 4<&-
	mount_at "$M2" "$CAPTURE"
	exec 4<"$M2/cpu0/history"
	assert_equal "$(status_of readers "$M2/cpu0") $(status_of readers "$M2/cpu1")" "1 0"
	exec 4<&-
}

# bats test_tags=guest
@test "the ring is held only while someone reads" {
	new_instance
	mount_instance
	follow "$M/cpu0/events" /dev/null
	reader=$!
	run ! rmdir "$I"
	eventually status_is holders "cat-$reader"
	status_is readers 1
	stop "$reader"
	eventually status_is holders none
	echo 100 >"$I/buffer_size_kb"
	if grep -qw blk "$I/available_tracers"; then echo blk >"$I/current_tracer"; fi
	rmdir "$I"
}

@test "reads of any size, seeks back, O_NONBLOCK, poll and fork behave" {
	new_instance
	markers 0 300
	mount_instance
	"$CHECKS/check-stream" "$M/cpu0" "$I/trace_marker"
}

@test "bash's read, and a cat that splices, get the data" {
	new_instance
	markers 0 200
	mount_instance
	for _ in $(seq 200); do
		IFS= read -r line
		echo "$line"
	done <"$M/events" >out
	assert_equal "$(account out)" "200 0"
	busybox cat "$M/until=now/events" | cmp - out
	tail -n 3 "$M/until=now/events" | cmp - <(tail -n 3 out)
	python3 -c 'import shutil, sys; shutil.copyfile(*sys.argv[1:])' "$M/until=now/events" copy
	cmp copy out
}

@test "a signal ends a waiting reader at once, and cat survives being stopped" {
	new_instance
	mount_instance
	for signal in INT KILL; do
		run timeout -s "$signal" 0.3 cat "$M/events"
		[[ $status = @(124|137) ]]
	done
	follow "$M/events" out
	reader=$!
	markers 0 1
	eventually has_marker 0 out
	pause "$reader"
	kill -CONT "$reader"
	markers 1 1
	eventually has_marker 1 out
}

@test "raw and metadata make a file that trace-cmd reads whole" {
	new_instance
	markers 0 5000
	mount_instance
	cat "$M/cpu0/until=now/raw" >cpu0
	# shellcheck disable=SC2002
	cat "$M/metadata" | cat >head.dat
	trace-cmd restore -i head.dat -o trace.dat cpu0
	assert_equal "$(trace-cmd report -i trace.dat | sed 1d | account)" "5000 0"
}

@test "raw goes on after the last whole sub-buffer given, and takes nothing from the other files" {
	new_instance
	markers 0 5000
	mount_instance
	dd if="$M/cpu0/raw" of=first bs=4096 count=3 iflag=fullblock
	dd if="$M/cpu0/raw" of=/dev/null bs=100 count=1
	cat first "$M/cpu0/until=now/raw" >cpu0
	cp "$M/metadata" head.dat
	trace-cmd restore -i head.dat -o trace.dat cpu0
	assert_equal "$(trace-cmd report -i trace.dat | sed 1d | account)" "5000 0"
	cmp "$M/cpu0/until=now/raw" /dev/null
	assert_equal "$(account "$M/history")" "5000 0"
}

@test "raw gives a loss once, and under a view takes nothing from the next reader" {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	echo 0 >"$I/options/overwrite"
	markers 0 2000
	mount_instance
	for view in last=1 event=print since=0.1 'filter=ip>0'; do
		[ "$(wc -c <"$M/cpu0/$view/until=now/raw")" -gt 0 ]
	done
	cat "$M/cpu0/until=now/raw" >all
	grep -qa 'm 0 ffffffff' all
	cmp "$M/cpu0/until=now/raw" /dev/null
}

@test "head takes nothing even where keep= is far less than the backlog" {
	for options in "" nommap; do
		new_instance
		markers 0 30000
		taskset -c $(($(nproc) - 1)) "$TOOLS/markers" "$I/trace_marker" 30000 5000
		mount_instance "keep=512K,$options"
		(head -n1 && sleep 0.1) <"$M/events"
		assert_equal "$(account "$M/until=now/events")" "35000 0"
		unmount
		rmdir "$I"
	done
}

@test "each open of metadata is one bundle, however the source changes" {
	cp -r "$CAPTURE" capture
	mount_at "$M" capture
	cp "$M/metadata" before
	exec 4<"$M/metadata"
	dd bs=1000 count=1 of=slow <&4
	echo "77 newcomer" >>capture/saved_cmdlines
	grep -q newcomer "$M/metadata"
	cat <&4 >>slow
	exec 4<&-
	cmp before slow
}

@test "the library follows a ring through its descriptor" {
	new_instance
	markers 0 1
	spawn "$BUILD/tests/unit/test-api" "instances/$NAME/events" >out 2>waits
	eventually has_marker 0 out
	eventually grep -q waiting waits
	markers 1 99 100
	eventually has_marker 99 out
	assert_equal "$(account out)" "100 0"
}
