#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# When the daemon maps a ring, as strace sees it.
# bats file_tags=plain
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

mount_watched() {
	new_instance
	markers 0 10
	WRAPPER=(strace -D -f -y -qq -o calls -e 'trace=mmap,munmap' -e status=successful)
	mount_instance
	status_is access mmap || skip "needs a kernel that maps rings"
}

# Prints how many CPUs' rings were mapped, and how often the count of mappings fell to zero.
mappings() {
	awk '
		match($0, /cpu[0-9]+\/trace_pipe_raw/) {
			cpus += !seen[substr($0, RSTART, RLENGTH)]++
			held[$NF] = 1
			count++
		}
		match($0, /munmap\(0x[0-9a-f]+/) && held[address = substr($0, RSTART + 7, RLENGTH - 7)] {
			held[address] = 0
			falls += !--count
		}
		END { print cpus + 0, falls + 0 }' calls
}

@test "status maps nothing, and history only the rings that have events" {
	mount_watched
	cat "$M/status" "$M/cpu0/status"
	assert_equal "$(mappings)" "0 0"
	has_marker 9 "$M/history"
	assert_equal "$(mappings | cut -d' ' -f1)" 1
}

@test "history keeps some ring mapped from its first CPU to its last" {
	cpus=$(getconf _NPROCESSORS_ONLN)
	((cpus > 1)) || skip "needs two CPUs"
	mount_watched
	for ((cpu = 1; cpu < cpus; cpu++)); do taskset -c "$cpu" "$TOOLS/markers" "$I/trace_marker" 0 1; done
	has_marker 9 "$M/history"
	assert_equal "$(mappings)" "$cpus 1"
}
