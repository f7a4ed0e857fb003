#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Two consumers of one flooded ring are hard on a kernel, so these run only in a guest.
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

# check_beside OPTIONS FILE: the rival reads FILE of the instance.
# shellcheck disable=SC2016
check_beside() {
	new_instance
	echo 16 >"$I/buffer_size_kb"
	WRAPPER=(env "LD_PRELOAD=$TOOLS/pause-after-ioctl.so")
	mount_instance "$1"
	follow "$M/cpu0/events" out
	markers 0 1
	eventually has_marker 0 out
	spawn python3 -c '
import os, sys, time
pipe = open(os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK), "rb", 0)
open("polling", "w").close()
while True:
    pipe.read(4096)
    time.sleep(0.002)' "$I/$2"
	rival=$!
	eventually test -e polling
	# In bursts, or an emulated reader would fall behind without limit.
	for ((written = 1; $(status_of lost_other_consumer) < 300; written += 4000)); do
		((written < 400000))
		markers "$written" 4000
	done
	stop "$rival"
	markers "$written" 1
	eventually has_marker "$written" out
	assert_total out $((written + 1))
}

# bats test_tags=guest
@test "beside a reader of trace_pipe_raw, a stream repeats nothing and marks every gap" {
	check_beside "" per_cpu/cpu0/trace_pipe_raw
}

# bats test_tags=guest
@test "so it does beside a reader of trace_pipe" {
	check_beside "" trace_pipe
}

# Linux 6.1 makes the others a test of this.
@test "so it does with nommap" {
	check_beside nommap per_cpu/cpu0/trace_pipe_raw
}
