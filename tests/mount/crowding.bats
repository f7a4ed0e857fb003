#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck disable=SC2016,SC2034,SC2153 # it cannot see the variables of what is loaded, or of bash -c
# No reader stalls another or the mount, and open files stay within their limits.
load ../lib/mount

# Mounts on $M2 a trace.dat that is served by a daemon that has been stopped, so that reading it blocks.
mount_stuck_trace() {
	mount_at "$M" "$CAPTURE"
	STUCK=$DAEMON
	mount_at "$M2" "$M/trace.dat"
	pause "$STUCK"
}

has_ended() {
	! grep -q '^State:.[^Z]' "/proc/$1/status"
}

@test "readers that are stuck hold up no other, and can be killed whatever signal came first" {
	mount_stuck_trace
	readers=()
	for signal in WINCH STOP WINCH STOP $(yes 0 | head -n 32); do
		spawn bash -c 'trap : WINCH; echo >opening; read -r <"$0"' "$M2/history"
		readers+=($!)
		eventually rm opening
		sleep 0.05
		kill "-$signal" $!
	done
	timeout 60 cat "$M2/README" "$M2/error_log" >/dev/null
	for reader in "${readers[@]}"; do
		run ! has_ended "$reader"
	done
	kill -9 "${readers[@]}"
	for reader in "${readers[@]}"; do
		eventually has_ended "$reader"
	done
	kill -CONT "$STUCK"
	cmp "$M/history" "$M2/history"
	unmount
}

@test "a reader that does not wait gets all of a backlog, even while the ring is being copied" {
	new_instance
	echo 8192 >"$I/buffer_size_kb"
	count=$(scaled 100000)
	markers 0 "$count"
	mount_instance
	spawn bash -c 'while : <"$0"; do : >copied; done' "$M/history"
	eventually test -e copied
	dd if="$M/cpu0/events" iflag=nonblock bs=64k of=out 2>/dev/null || true
	assert_equal "$(account out)" "$count 0"
}

# bats test_tags=plain
@test "open files of a wide trace stay within frozen_max" {
	cp -r "$CAPTURE" capture
	mkdir capture/per_cpu/cpu{4..255}
	python3 -c 'import os
for cpu in range(4, 256): os.link("capture/per_cpu/cpu0/trace_pipe_raw", f"capture/per_cpu/cpu{cpu}/trace_pipe_raw")'
	mount_at "$M" capture frozen_max=8M
	python3 - "$M" "$DAEMON" <<-'END'
		import errno, os, re, sys
		def memory():
		    return int(re.search(r"RssAnon:\s+(\d+)", open(f"/proc/{sys.argv[2]}/status").read())[1]) << 10
		whole = open(sys.argv[1] + "/history", "rb").read()
		before = memory()
		for _ in range(50):
		    tail = os.read(os.open(sys.argv[1] + "/last=10/history", os.O_RDONLY), 99999)
		    assert tail.count(b"\n") >= 10 and whole.endswith(tail)
		assert memory() < before + (4 << 20)
		try:
		    for count in range(500):
		        assert os.read(os.open(sys.argv[1] + "/history", os.O_RDONLY), 100) == whole[:100]
		except OSError as error:
		    assert error.errno == errno.ENOMEM and count > 4, count
		assert count < 499 and memory() < before + (40 << 20)
		assert len(os.listdir(f"/proc/{sys.argv[2]}/fd")) < 512
	END
	grep -q 'frozen_max=8388608' "$M/error_log"
}
