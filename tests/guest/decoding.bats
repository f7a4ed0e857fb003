#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Records that take a driver, a tracer or a step of the clock to make.
# bats file_tags=guest
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

@test "every SCSI command has the kernel's text, or a ? where kernels differ" {
	modprobe sg
	# Its only unit refuses nearly every command, so none can do harm.
	load_module scsi_debug delay=0 no_lun_0=1
	echo "0 0 49409" >/sys/class/scsi_host/host0/scan
	new_instance
	: >"$I/set_event_pid"
	echo 4096 >"$I/buffer_size_kb"
	echo scsi_dispatch_cmd_start >"$I/set_event"
	"$TOOLS/scsi-commands" /dev/sg0
	echo >"$I/set_event"
	kernel_text "$I/trace" | grep -v raw=9c | grep -o 'cmnd=.*' >expected
	mount_instance
	(($(wc -l <expected) >= 255 * 32))
	# Linux 6.1 leaves out the space after the sixteenth byte.
	grep -v raw=9c "$M/history" | grep -o 'cmnd=.*' | diff -w expected -
	assert_equal "$(grep -c '? raw=9c' "$M/history")" 32
}

@test "the blk tracer's records have the kernel's text" {
	modprobe loop
	truncate -s 1M image
	device=$(losetup -f --show image)
	echo blk >"$TRACEFS/current_tracer"
	echo 1 >"/sys/block/${device##*/}/trace/enable"
	dd if="$device" of=/dev/null iflag=direct count=3
	dd if=/dev/zero of="$device" bs=4K count=9 conv=fsync
	echo 0 >"/sys/block/${device##*/}/trace/enable"
	kernel_text "$TRACEFS/trace" >expected
	mount_at "$M" none
	cp "$M/history" ours
	unmount
	echo nop >"$TRACEFS/current_tracer"
	losetup -d "$device"
	(($(wc -l <expected) > 20))
	diff <(grep -o '[0-9]: .*' expected) <(grep -o '[0-9]: .*' ours)
}

@test "a function's arguments are the kernel's, where it records them" {
	new_instance
	[ ! -e "$I/options/func-args" ] || echo 1 >"$I/options/func-args"
	echo ksys_read vfs_read do_sys_openat2 >"$I/set_ftrace_filter"
	echo function >"$I/current_tracer"
	taskset -c 0 cat /proc/version
	echo 0 >"$I/tracing_on"
	kernel_text "$I/per_cpu/cpu0/trace" >expected
	mount_instance
	[[ $(uname -r) = 6.1?(2).* ]] || grep -q 'ksys_read(fd=' expected
	diff <(grep -o '[0-9]: .*' expected) <(grep -o '[0-9]: .*' "$M/cpu0/history")
	# Every instance shares this option.
	[ ! -e "$I/options/func-args" ] || echo 0 >"$I/options/func-args"
}

@test "a marker has its time of day to 1 ms across steps of the clock: live, recorded and exported" {
	new_instance
	mount_instance record=recording
	"$CHECKS/mark-wall" write "$I/trace_marker"
	for name in trace.dat trace.perf; do cp "$M/$name" .; done
	"$CHECKS/mark-wall" check "$M/time=wall/history.jsonl"
	unmount
	for source in recording trace.dat trace.perf; do
		mount_at "$M" "$source"
		"$CHECKS/mark-wall" check "$M/time=wall/history.jsonl"
		unmount
	done
}
