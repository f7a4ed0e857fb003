#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

# The time that gigabytes take depends on the disk.
# shellcheck disable=SC2034
BATS_TEST_TIMEOUT=1200

# bats test_tags=plain
@test "a source past 4 GiB does not wrap" {
	# A hole reads as empty sub-buffers.
	cp -r "$CAPTURE" capture
	raw=capture/per_cpu/cpu0/trace_pipe_raw
	dd if="$CAPTURE/per_cpu/cpu0/trace_pipe_raw" of="$raw" bs=4096 skip=1 seek=$((5 << 18))
	dd if=/dev/zero of="$raw" bs=4096 seek=1 count=100 conv=notrunc
	mount_at "$M" capture
	mount_at "$M2" "$CAPTURE"
	cmp "$M/history" "$M2/history"
}

# bats test_tags=plain
@test "a stream, an export and a recording past 4 GiB do not wrap" {
	new_instance
	echo 40000 >"$I/per_cpu/cpu0/buffer_size_kb"
	mount_instance record=r
	"$CHECKS/check-large" "$M" "$I" "${TFV_LARGE_GIB:-4.1}"
	unmount
	mount_at "$M" r
	"$CHECKS/check-large" "$M" - "${TFV_LARGE_GIB:-4.1}"
}
