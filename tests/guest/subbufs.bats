#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# For a guest whose kernel can change the size of its sub-buffers.
# bats file_tags=guest
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

@test "sub-buffers of 4, 16 and 64 KiB decode, changed between opens and differing between instances" {
	new_instance
	mkdir "$I-other"
	echo "m 0 ffffffff" >"$I-other/trace_marker"
	mount_at "$M" none
	for size in 16 4 64; do
		eventually sh -c "echo $size >'$I/buffer_subbuf_size_kb'"
		markers 0 3000
		assert_equal "$(account "$M/instances/$NAME/history")" "3000 0"
		assert_equal "$(account "$M/instances/$NAME/until=now/events")" "3000 0"
		assert_equal "$(account "$M/instances/$NAME-other/history")" "1 0"
		assert_equal "$(($(wc -c <"$M/instances/$NAME/cpu0/until=now/raw") % (size * 1024)))" 0
		assert_equal "$(trace-cmd report -i "$M/instances/$NAME/trace.dat" | sed 1d | account)" "3000 0"
	done
}

# Each event's CPU, time and name.
outline() {
	sed -nE 's/.*\[([0-9]+)\] (.{5} )? *([0-9]+\.[0-9]{6}): ([a-z_]+):.*/\1 \3 \4/p'
}

@test "what trace-cmd records has the same events as it reports" {
	for size in 4 16; do
		mkdir "$I" "$I-b"
		echo "$size" | tee "$I/buffer_subbuf_size_kb" "$I-b/buffer_subbuf_size_kb" "$TRACEFS/buffer_subbuf_size_kb"
		trace-cmd record -o "$size.dat" -e sched_switch -B "$NAME" -e sched_waking -B "$NAME-b" -e sys_enter \
			"$TOOLS/load" 50 >/dev/null
		rmdir "$I" "$I-b" 2>/dev/null || true
		mount_at "$M" "$size.dat"
		trace-cmd report -i "$size.dat" | outline | sort >expected
		cat "$M/history" "$M"/instances/*/history | outline | sort | diff expected -
		[ "$(wc -l <expected)" -gt 200 ]
		unmount
	done
	echo 4 >"$TRACEFS/buffer_subbuf_size_kb"
}
