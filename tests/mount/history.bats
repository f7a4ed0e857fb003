#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

check_against_kernel() {
	kernel_text "$I/per_cpu/cpu0/trace" >expected
	entries=$(stat_of entries)
	mount_instance
	"$CHECKS/compare-text" --live expected "$M/cpu0/history"
	tac "$M/cpu0/history" | cmp - "$M/cpu0/backward"
	tac "$M/history.jsonl" | cmp - "$M/backward.jsonl"
	status_is access read || assert_equal "$(stat_of entries)" "$entries"
}

@test "history of a ring that has not wrapped is the kernel's trace, and consumes nothing" {
	new_instance
	markers 0 3000
	check_against_kernel
}

# bats test_tags=guest
@test "history of a wrapped ring is the kernel's trace, and consumes nothing" {
	new_instance
	echo 64 >"$I/buffer_size_kb"
	markers 0 20000
	check_against_kernel
	assert_total "$M/history" 20000
}

# bats test_tags=guest
@test "what was kept joins what is in the ring, with the same positions" {
	new_instance
	mount_instance
	markers 0 1000
	cp "$M/history.jsonl" before
	cat "$M/until=now/events" >/dev/null
	markers 1000 1000
	assert_equal "$(account "$M/history")" "2000 0"
	head -n 1000 "$M/history.jsonl" | cmp - before
}

# The writer laps it during some opens, but not all.
mount_small_ring() {
	echo $((${TFV_GUEST:-0} ? 640 : 32)) >"$I/buffer_size_kb"
	mount_instance keep=128K,frozen_max=64M
}

check_under_writer() {
	spawn taskset -c 0 "$TOOLS/markers" "$I/trace_marker" 0 0
	"$CHECKS/check-history" "$M/history" "${TFV_HISTORY_OPENS:-$(scaled 400)}"
}

@test "history under a writer at full rate has no torn event, duplicate or unreported gap" {
	new_instance
	mount_small_ring
	check_under_writer
}

@test "the same holds beside a follower" {
	new_instance
	mount_small_ring
	follow "$M/events" /dev/null
	check_under_writer
}

# shellcheck disable=SC2016
@test "ordinary tools treat history as they treat a copy of it" {
	new_instance
	markers 0 "$(scaled 30000)"
	mount_instance
	mkdir copy
	cat "$M/history" >copy/history
	while read -r command; do
		echo "$command"
		(cd copy && sh -c "$command" 2>&1) >expected </dev/null
		(cd "$M" && sh -c "$command" 2>&1) >ours </dev/null
		[ -s expected ]
		cmp expected ours
	done <<-'END'
		head -n 5 history; tail -n 5 history; tail -c 70000 history; tail -n +900 history
		tac history
		wc <history; wc -c <history; wc -l history; wc -c history
		sort -r history
		cp history "$OLDPWD/c" && cat "$OLDPWD/c" && rm -f "$OLDPWD/c"
		tar -c history | tar -xO
		gzip -c history | gunzip
		less history
		dd if=history bs=4099 skip=30 count=9 status=none; dd if=history bs=2M count=1 status=none
		bash -c 'read -r a; read -r b; echo "$b"; head -n1; cat' <history
		busybox cat history | cat
		cat /dev/stdin <history
		python3 -c 'import shutil; shutil.copyfile("history", "/dev/stdout")' | cat
		python3 -c 'import mmap; f = open("history"); print(mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE)[9000:99000])'
	END
}

@test "a file that ends can be read at any offset, by several threads" {
	new_instance
	echo 4000 >"$I/per_cpu/cpu0/buffer_size_kb"
	markers 0 "$(scaled 80000)"
	mount_instance
	for file in history backward.jsonl trace.dat 'filter=buf~"*77 *"/history'; do
		"$CHECKS/check-offsets" "$M/$file"
	done
}

@test "past frozen_max, open fails with ENOMEM until something is closed" {
	new_instance
	markers 0 10000
	mount_instance frozen_max=700K
	exec 4<"$M/history"
	markers 10000 10000
	run ! cat "$M/history"
	[[ $output = *"Cannot allocate memory"* ]]
	grep frozen_max "$M/error_log"
	exec 4<&-
	eventually status_is frozen 0
}

@test "a history too large to hold is refused without consuming, and last= brings it within the limit" {
	for options in "" nommap; do
		new_instance
		echo 4000 >"$I/buffer_size_kb"
		markers 0 40000
		mount_instance "keep=256K,$options"
		run -1 cat "$M/history"
		assert_equal "$(stat_of entries)" 40000
		assert_equal "$(account "$M/last=5000/history")" "5000 0"
		has_marker 39999 "$M/last=1/backward"
		has_marker 39999 "$M/last=60s/last=1/history"
		unmount
		rmdir "$I"
	done
}

@test "an open is not failed by a signal that its caller survives, and is by SIGINT" {
	new_instance
	markers 0 30000
	mount_instance
	python3 - "$M/history.jsonl" <<-'END'
		import ctypes, signal, subprocess, sys
		plain_open, path = ctypes.CDLL(None).open, sys.argv[1].encode()
		for name, should_fail in ("SIGCHLD", False), ("SIGINT", True):
		    signal.signal(getattr(signal, name), lambda *_: None)
		    with subprocess.Popen(["bash", "-c", f"echo; while kill -s {name} $PPID; do :; done"], stdout=subprocess.PIPE) as pest:
		        pest.stdout.readline()
		        has_failed = any(plain_open(path, 0) < 0 for _ in range(200 if should_fail else 5))
		        pest.kill()
		    assert has_failed == should_fail, name
	END
}

# bats test_tags=guest
@test "under any clock, a ring that has wrapped while it was mapped is in order, with nothing consumed twice" {
	new_instance
	echo 64 >"$I/buffer_size_kb"
	for clock in local counter uptime; do
		echo "$clock" >"$I/trace_clock"
		mount_instance keep=128K,frozen_max=64M
		markers 0 1000
		cat "$M/cpu0/until=now/events" >/dev/null
		markers 1000 10
		assert_equal "$(account "$M/cpu0/history")" "1010 0"
		exec 4<"$M/cpu0/events"
		for first in 1010 4010 7010; do
			markers "$first" 3000
			account "$M/cpu0/history"
			has_marker $((first + 2999)) "$M/cpu0/last=1/history"
		done
		exec 4<&-
		unmount
	done
}
