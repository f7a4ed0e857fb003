#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# What tail, less, grep, cp and the archivers make of a mount.
# shellcheck disable=SC2016,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

# bats test_tags=guest
@test "tail gives the last lines of a stream, however many are before them" {
	new_instance
	echo 16384 >"$I/buffer_size_kb"
	mount_instance
	assert_equal "$(tail "$M/events")" ""
	markers 0 3
	assert_equal "$(tail "$M/events" | account)" "3 0"
	count=$(scaled 200000)
	markers 3 "$count"
	for tail in tail "busybox tail"; do
		$tail -n 60 "$M/events" >out
		assert_equal "$(account out)" "60 0"
		has_marker $((count + 2)) out
	done
	assert_equal "$(tail -n 5000 "$M/events" | account)" "5000 0"
	assert_equal "$(tail -n 1 "$M/events.jsonl" | jq -r .text | cut -d' ' -f3)" $((count + 2))
}

@test "tail is told when it asks for more than a stream keeps, but a program can go back to the start" {
	new_instance
	echo 16384 >"$I/buffer_size_kb"
	mount_instance
	markers 0 200000
	run -1 tail -n 150000 "$M/events"
	grep 'last=N/history' "$M/error_log"
	python3 -c 'import os, sys
file = os.open(sys.argv[1], os.O_RDONLY)
size = os.lseek(file, 0, os.SEEK_END)
os.lseek(file, 0, os.SEEK_SET)
text = b"".join(iter(lambda: os.read(file, 65536), b""))
sys.stdout.buffer.write(text)
sys.exit(len(text) != size)' "$M/events" >whole
	assert_equal "$(account whole)" "200000 0"
}

# bats test_tags=guest
@test "tail -f follows a stream as it does a log, and misses nothing" {
	new_instance
	mount_instance
	markers 0 20
	spawn tail -s 0.05 -f "$M/events" >gnu 2>&1
	spawn tail -s 0.05 -F "$M/events" "$M/comm=nobody/events" >both 2>&1
	spawn busybox tail -f "$M/events" >busy 2>&1
	spawn tail -s 0.05 -f "$M/since=now/events" >fresh 2>&1
	for out in gnu both busy; do eventually has_marker 19 $out; done
	eventually status_is readers 5
	markers 20 3000
	for out in gnu both busy; do eventually has_marker 3019 $out; done
	markers 3020 1
	for out in gnu both busy fresh; do eventually has_marker 3020 $out; done
	assert_equal "$(account gnu), $(account busy), $(grep -v '^==>\|^$' both | account)" "3011 0, 3011 0, 3011 0"
	assert_equal "$(grep -c '^==>' both)" 3
}

@test "tail finds the end of a stream whose writer never pauses" {
	new_instance
	mount_instance
	spawn "$TOOLS/markers" "$I/trace_marker" 0 1000000000 >/dev/null
	eventually has_marker '[0-9]*' "$M/last=1/history"
	assert_equal "$(tail -n 7 "$M/events" | wc -l)" 7
}

@test "tail waits for a stream that has an end, and cannot skip through raw" {
	new_instance
	mount_instance
	markers 0 20
	assert_equal "$(tail -n 5 "$M/until=now/events" | account)" "5 0"
	run -1 python3 -c 'import os, sys; os.lseek(os.open(sys.argv[1], os.O_RDONLY), 0, os.SEEK_END)' "$M/cpu0/raw"
	[[ $output = *"Illegal seek"* ]]
}

@test "a search for holes does not turn a stream into a log" {
	new_instance
	mount_instance
	markers 0 1
	run -124 timeout 1 python3 -c 'import contextlib, os, sys
file = os.open(sys.argv[1], os.O_RDONLY)
with contextlib.suppress(OSError): os.lseek(file, 0, os.SEEK_HOLE)
while os.read(file, 4096): pass' "$M/events"
}

@test "less +F shows what is held, and then what comes" {
	new_instance
	mount_instance
	markers 0 3
	mkfifo keys
	exec {keys}<>keys
	LESS="" LESSOPEN="" LESSHISTFILE=- TERM=vt100 spawn sh -c 'exec script -qfc "exec less -S +F $0" /dev/null <keys >screen' "$M/events"
	eventually has_marker 2 screen
	markers 3 500
	eventually has_marker 502 screen
	exec {keys}>&-
}

@test "grep -r finds what is held, and a file with an end never tells it to try again" {
	new_instance
	mount_instance
	markers 0 3
	for view in until=now last=1min/for=50ms; do
		run -0 grep -r --include='events*' --include=history -c ' m 2 ' "$M/$view/cpu0"
		assert_equal "$(grep -c ':1$' <<<"$output") ${#lines[@]}" "3 3"
	done
	run -2 grep -r --include=events ' m 2 ' "$M/cpu0"
	[[ ${lines[0]} = *" m 2 "* && ${lines[1]} = *"Resource temporarily unavailable" ]]
}

@test "copies are their owner's to overwrite and remove, though the mount is read-only" {
	mount_at "$M" "$CAPTURE"
	cp -r "$M/last=5/cpu0" copy
	assert_equal "$(stat -c %a copy copy/history | xargs)" "700 600"
	[ ! -w "$M/history" ]
	run -1 tee "$M/history" </dev/null
}

@test "tools that trust the size before open get the whole file from a pipe or a descriptor" {
	mount_at "$M" "$CAPTURE"
	cp "$M/history" whole
	[ "$(wc -c <whole)" -gt 4096 ]
	zstd <"$M/history" | zstd -d | cmp - whole
	tar -C "$M" -c history | tar -xO | cmp - whole
	python3 -c 'import sys, tarfile
with tarfile.open("out.tar", "w") as tar, open(sys.argv[1], "rb") as file:
    tar.addfile(tar.gettarinfo(arcname="history", fileobj=file), file)' "$M/history"
	tar -xOf out.tar | cmp - whole
}
