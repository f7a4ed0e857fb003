#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Two consumers of one flooded ring are hard on a kernel, so these run only in a guest.
# bats file_tags=guest
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

has_lines() {
	(($(grep -c "$2" out) >= $1))
}

has_rival_taken() {
	(($(status_of lost_other_consumer) >= $1))
}

# check_beside OPTIONS FILE: the rival reads FILE of the instance.
# shellcheck disable=SC2016
check_beside() {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	WRAPPER=(env "LD_PRELOAD=$TOOLS/pause-after-ioctl.so")
	mount_instance "$1"
	follow "$M/cpu0/events" out
	reader=$!
	markers 0 1
	eventually has_marker 0 out
	spawn python3 -c '
import os, sys, time
pipe = open(os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK), "rb", 0)
while True:
    pipe.read(4096)
    time.sleep(0.002)' "$I/$2"
	rival=$!
	spawn taskset -c 0 "$TOOLS/markers" "$I/trace_marker" 1 0 >written
	writer=$!
	eventually has_rival_taken 500
	eventually has_lines 5000 ' m '
	eventually has_lines 10 LOST
	kill "$writer"
	wait "$writer"
	stop "$rival"
	eventually is_drained
	markers "$(<written)" 1
	eventually has_marker "$(<written)" out
	stop "$reader"
	assert_total out $(($(<written) + 1))
}

@test "beside a reader of trace_pipe_raw, a stream repeats nothing and marks every gap" {
	check_beside "" per_cpu/cpu0/trace_pipe_raw
}

@test "so it does beside a reader of trace_pipe" {
	check_beside "" trace_pipe
}

@test "so it does with nommap" {
	check_beside nommap per_cpu/cpu0/trace_pipe_raw
}
