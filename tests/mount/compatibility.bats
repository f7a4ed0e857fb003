#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# What release 0.1.0 wrote and promised still holds. A failure here is never mended in the fixtures.
load ../lib/mount

RELEASED=$ROOT/tests/fixtures/0.1.0

# Prints the lines of the first file that the second lacks.
missing_lines() {
	sort "$1" >wanted
	sort "$2" >present
	[ -s wanted ] || echo "$1 is empty"
	comm -23 wanted present
}

# check_source SOURCE STEM compares it with STEM.txt, STEM.jsonl and STEM.status.
check_source() {
	mount_at "$M" "$1"
	cmp "$2.txt" "$M/history"
	tac "$2.txt" | cmp - "$M/backward"
	"$CHECKS/check-released-json" "$2.jsonl" "$M/history.jsonl"
	"$CHECKS/check-json" "$M"
	grep -v '^daemon: \|^readers: ' "$2.status" >status
	assert_equal "$(missing_lines status "$M/status")" ""
	cmp "$M/error_log" /dev/null
}

@test "a recording by 0.1.0 reads as it did, with its losses and its change of clock" {
	check_source "$RELEASED/recording" "$RELEASED/recording"
}

@test "a recording by 0.1.0 that has rolled reads as it did" {
	tar -xf "$RELEASED/rolled.tar.xz"
	# That release wrongly called it complete.
	sed -i /^complete_since:/d rolled.status
	check_source rolled rolled
	[ "$(status_of complete_since)" != 0.000000000 ]
}

@test "its segments are still numbered as they were: one that goes is a gap" {
	tar -xf "$RELEASED/rolled.tar.xz"
	segments=(rolled/segment-*)
	mount_at "$M" rolled
	position=$(head -n1 "$M/history.jsonl" | jq -r .pos)
	rm "${segments[0]}"
	head -n1 "$M/after=$position/history.jsonl" | grep '"cause":"slow_reader"'
	run -1 grep -q LOST "$M/history"
	rm "${segments[3]}"
	grep -q '"cause":"damaged"' "$M/history.jsonl"
}

@test "a trace.dat by 0.1.0 reads as it did, with the causes of its losses" {
	check_source "$RELEASED/trace.dat" "$RELEASED/trace.dat"
}

@test "the same holds once trace-cmd has compressed it" {
	check_source "$RELEASED/trace-zstd.dat" "$RELEASED/trace.dat"
}

@test "status has every key that it had in 0.1.0" {
	new_instance
	mount_instance record=r
	cut -d: -f1 "$RELEASED/live.status" >released
	cut -d: -f1 "$M/status" >today
	assert_equal "$(missing_lines released today)" ""
}

@test "a pos that 0.1.0 gave is stale, not malformed" {
	position=$(jq -rs 'map(.pos // empty)[0]' "$RELEASED/recording.jsonl")
	[[ $position =~ ^[0-9a-f]+(-[0-9a-f]+){4}$ ]]
	mount_at "$M" "$RELEASED/recording"
	run -1 cat "$M/after=$position/history"
	[[ $output = *"Stale file handle"* ]]
}

# Added calls and enumerators pass. The opaque types are not in the description.
compare_abi() {
	abidiff --no-added-syms --fail-no-debug-info --headers-dir2 "$ROOT/include" --drop-private-types \
		"$1" "$BUILD/lib/api/libtracefs-view.so"
}

# bats test_tags=plain
@test "the library has every call and enumerator of 0.1.0, unchanged" {
	[ "$(uname -m)" = x86_64 ] || skip "the description is of x86-64"
	compare_abi "$RELEASED/libtracefs-view.abi"
	# A library whose types abidiff cannot see would pass too.
	sed "s/'TFV_JSON' value='1'/'TFV_JSON' value='7'/" "$RELEASED/libtracefs-view.abi" >altered.abi
	run ! compare_abi altered.abi
	[[ $output = *TFV_JSON* ]]
}
