#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Rings that are large enough to be read many sub-buffers at a time, and counted from their end.
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

# fill RING_KIB MARKERS
fill() {
	new_instance
	echo "$1" >"$I/per_cpu/cpu0/buffer_size_kb"
	markers 0 "$2"
}

# bats test_tags=guest
@test "a backlog that has wrapped is counted exactly, whatever the size of its blocks" {
	fill 2200 1
	for options in keep=1M keep=64M; do
		echo >"$I/trace"
		markers 0 70000
		mount_instance "$options"
		follow "$M/cpu0/events" out
		eventually has_marker 69999 out
		assert_total out 70000
		stop $!
		unmount
	done
}

@test "the end of a ring has the same positions, whichever end it is counted from" {
	fill 2200 70000
	mount_instance
	head -c 8192 "$I/trace_pipe" >/dev/null
	cat "$M/cpu0/history.jsonl" >all
	tail -n 300 all >expected
	cmp "$M/cpu0/last=300/history.jsonl" expected
	position=$(tail -n 301 all | sed -n '1s/.*"pos":"\([^"]*\)".*/\1/p')
	cmp "$M/cpu0/after=$position/history.jsonl" expected
}

# bats test_tags=plain
@test "the memory of a copy goes back to the system when its file is closed" {
	fill 30000 600000
	mount_instance
	has_marker 599999 "$M/last=1/history"
	before=$(memory_kib RssAnon)
	exec {fd}<"$M/cpu0/history"
	(($(memory_kib RssAnon) > before + 22000))
	exec {fd}<&-
	has_shrunk() { (($(memory_kib RssAnon) < before + 12000)); }
	eventually has_shrunk
}
