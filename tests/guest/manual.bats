#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Every command of the README, the tutorial and the recipes, beside a small workload.
# bats file_tags=guest
# shellcheck disable=SC2016,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
	load_module null_blk irqmode=2 completion_nsec=500000
}

# The server reads its disk and writes its log, and a job waits for another program.
run_page() {
	cat >server <<-'END'
		#!/bin/bash
		while sleep 0.3; do
			dd if=/dev/nullb0 of=/dev/null bs=$((4 << RANDOM % 3))k count=8 iflag=direct status=none
			date '+%FT%T.%3N error: the request timed out' >>server.log
			[ ! -e late.dat ] || echo 'frame missed' >/sys/kernel/tracing/trace_marker
		done
	END
	printf '#!/bin/sh\ncat /etc/job.conf 2>/dev/null\nsleep 0.5\n' >job
	chmod +x server job
	spawn ./server
	PATH=$BUILD/fs:$BUILD/tfv:$PATH "$CHECKS/run-page" "$ROOT/$1" 3>&- | tee session
	[ "${PIPESTATUS[0]}" = 0 ]
	run ! mountpoint -q /mnt/t
}

@test "the README" {
	run_page README.md
	grep -E '^(clock_nanosleep|execve) +1 ' session
	grep -q '<title>do_nanosleep (' flamegraph.svg
	[ -z "${TFV_REWRITE:-}" ] || cp flamegraph.svg "$ROOT/docs/offcpu.svg"
}

@test "the tutorial" {
	run_page docs/tutorial.md
	grep -E '^[0-9]+	[a-z]+	/' session
	grep -x kernel_clone session
	# The trace's own readers must not count as unpaired.
	grep -A5 span=runqueue session | awk '/^.unpaired/ && $2 > 20 { exit 1 }'
	grep -E '^RS? +(4096|8192|16384) ' session
	grep -E '^l[a-z0-9_.-]+ +[0-9]+$' session
}

@test "the recipes" {
	spawn sh -c 'until [ -s stall.dat ]; do
		[ ! -e stall.dat ] || for _ in 1 2 3 4 5 6; do taskset -c 0 timeout 0.3 sh -c "while :; do :; done" & done
		wait; sleep 0.5
	done'
	run_page docs/recipes.md
	grep -E '^job +wait4 +[0-9]+ ' session
	grep -E '^[a-z]+ +ENOENT ' session
	grep -x 'cat	ENOENT	/etc/job.conf' session
	grep -aq sched_switch late.dat
	grep -q '<title>do_nanosleep (' slept.svg
	grep -E 'runqueue: .* <[0-9.]+ m?s>' session
	assert_equal "$(jq -r .pos all.jsonl | sort | uniq -d)$(jq 'select(.fields.filename // "" | endswith("/jq")) | 1' all.jsonl | xargs)" "1 1 1"
	grep -E " $(date +%Y)-..-..T..:..:..\.[0-9]{6}[+-]..:..: sched_process_exec" session
}
