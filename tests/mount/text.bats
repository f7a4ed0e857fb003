#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

compare_all_cpus() {
	local pairs=() cpu
	for cpu in "$1"/per_cpu/cpu*; do
		cat "$cpu/trace" >"kernel-${cpu##*/}"
		pairs+=("kernel-${cpu##*/}" "$M/${cpu##*/}/history")
	done
	"$CHECKS/compare-text" "${@:2}" "${pairs[@]}"
}

@test "probes, synthetic events, stacks and markers print as the kernel printed them" {
	mount_at "$M" "$CAPTURE"
	compare_all_cpus "$CAPTURE" | grep ' 0 partial, 0 wrong'
	"$CHECKS/check-json" "$M"
	cp "$M/error_log" log
	assert_equal "$(cat log)" ""
}

# bats test_tags=guest
@test "with all events on, no type is wrong, and every JSON line is strict and right" {
	new_instance
	echo 40000 >"$I/per_cpu/cpu0/buffer_size_kb"
	echo 1 >"$I/events/enable"
	# shellcheck disable=SC2016
	trace sh -c '"$0" 20; mkdir d; echo x >d/f; sync d/f; ln -s f d/l; ls -lR d; mv d e; rm -r e
		sleep 0.01; timeout 0.01 sleep 5; busybox nc 127.0.0.1 1; flock . true; true' "$TOOLS/load" &>/dev/null
	echo 0 >"$I/tracing_on"
	echo 0 >"$I/events/enable"
	for cpu in "$I"/per_cpu/cpu*; do
		mkdir -p "saved/per_cpu/${cpu##*/}"
		cat "$cpu/trace" >"saved/per_cpu/${cpu##*/}/trace"
	done
	mount_instance
	compare_all_cpus saved --live >&3
	"$CHECKS/check-json" "$M"
	cp "$M/trace.dat" .
	"$BUILD/tests/unit/test-fields" trace.dat
}

@test "every clock prints as the kernel prints it" {
	new_instance
	mount_instance
	for clock in $(tr -d '[]' <"$I/trace_clock"); do
		echo "$clock" >"$I/trace_clock"
		markers 0 2 150000
		kernel_text "$I/trace" | cut -c 17- >expected
		cut -c 17- "$M/history" | diff expected -
	done
}

@test "no task name or marker can forge a line, a key or a terminal sequence" {
	new_instance
	echo sched:sched_switch >"$I/set_event"
	ln -s "$(command -v sleep)" $'a b\npid=1"'
	trace ./a* 0.01
	env printf 'x\n\033[2J\x9b\xe2\x80\x9c\xff\xc2\x9b\n' >"$I/trace_marker"
	mount_instance
	grep -aF 'a b\npid=1"-' "$M/history"
	grep -aF 'tracing_mark_write: x\n\x1b[2J\x9b“' "$M/history"
	grep -aF '\xc2\x9b' "$M/history"
	assert_equal "$(grep -acvE '\[[0-9]{3}\] ' "$M/history")" 0
	grep -qF '"comm":"a b\npid=1\""' "$M/history.jsonl"
	"$CHECKS/check-json" "$M"
}

@test "Unicode's line breaks and bidi controls are escaped in every text" {
	need_tracefs
	suffix=-$'\xe2\x80\xa8'
	mount_at "$M" none "instance=$NAME$suffix"
	controls=$(python3 -c 'import sys
codes = [0x85, 0x61c, 0x200e, 0x200f, *range(0x2028, 0x202f), *range(0x2066, 0x206a)]
sys.stdout.buffer.write("".join(map(chr, codes)).encode())')
	escaped=$(printf %s "$controls" | od -An -v -tx1 | tr -d '\n' | sed 's/ /\\x/g')
	echo "a${controls}z" >"$I$suffix/trace_marker"
	ln -s "$(command -v cat)" $'c\xe2\x80\xae'
	spawn ./c$'\xe2\x80\xae' "$M/events" >events
	eventually grep -qF 'c\xe2\x80\xae-' "$M/status"
	eventually test -s events
	run ! stat "$M/pid=a${controls}z"
	for file in events "$M"/{history,trace.systrace,error_log}; do
		grep -F "a${escaped}z" "$file"
	done
	grep -F '"buf":"a\u0085\u061c\u200e\u200f\u2028\u2029\u202a' "$M/history.jsonl"
	LC_ALL=C run -1 grep -a '[^ -~]' events daemon.log "$M"/{history,history.jsonl,trace.systrace,status,error_log}
}

@test "a name that looks like a line of saved_cmdlines renames no other task" {
	new_instance
	echo sched:sched_switch >"$I/set_event"
	mount_instance record=r
	# The kernel lists the name of a task that has had an event, but not for a marker.
	spawn "$TOOLS/markers" "$I/trace_marker" 0 0 10000
	unlisted=$!
	# shellcheck disable=SC2016
	spawn sh -c 'echo $$ >>"$0" && exec "$@"' "$I/set_event_pid" "$TOOLS/markers" "$I/trace_marker" 0 0 10000
	listed=$!
	for victim in "$unlisted" "$listed"; do
		eventually grep -q "markers-$victim " "$M/history"
		ln -s "$BASH" $'x\n'"$victim sshd"
		# It leaves a harmless name in the kernel's list, which the whole machine shares.
		# shellcheck disable=SC2016
		spawn $'./x\n'"$victim sshd" -c 'echo $$ >>"$0"; until [ -e copied ]; do sleep 0.01; done
			printf tidy >/proc/self/comm; sleep 0.01; true' "$I/set_event_pid"
		eventually grep -qF "x\\n$victim sshd-$! " "$M/history"
	done
	cp "$M/history" "$M/trace.dat" .
	touch copied
	wait "${CHILDREN[@]:2}"
	unmount
	mount_at "$M" r
	mount_at "$M2" trace.dat
	for file in history "$M/history" "$M2/history"; do
		grep -q "markers-$listed " "$file"
		run -1 grep '^ *sshd-' "$file"
	done
}

@test "a task keeps its name after it has gone, even if the kernel never knew it" {
	new_instance
	mount_instance
	follow "$M/events" out
	cp "$TOOLS/markers" short-lived
	spawn ./short-lived "$I/trace_marker" 0 0 10000
	writer=$!
	eventually has_marker 0 out
	stop "$writer"
	head -n1 "$M/history" | cmp - <(head -n1 out)
	# Unless the kernel still has the name of an earlier task with that pid.
	grep -q "^$writer " "$TRACEFS/saved_cmdlines" || grep -q "short-lived-$writer " out
}

@test "a format that is damaged or missing costs detail, and no event" {
	cp -r "$CAPTURE" capture
	sed -i 's/^print fmt: .*/print fmt: "%d", REC->/' capture/events/sched/sched_switch/format
	rm -r capture/events/kp/open
	mount_at "$M2" "$CAPTURE"
	mount_at "$M" capture
	assert_equal "$(wc -l <"$M/history")" "$(wc -l <"$M2/history")"
	grep -q 'sched_switch: prev_comm=.* prev_state=1 next_comm=' "$M/history"
	assert_equal "$(grep -c 'sched_switch prints as name=value' "$M/error_log")" 1
	grep -q 'Unknown type' "$M/history"
}

@test "a capture's text files may have CRLF, or no final newline" {
	mount_at "$M2" "$CAPTURE"
	for change in 's/\n/\r\n/g' 's/\n$//'; do
		rm -rf capture
		cp -r "$CAPTURE" capture
		find capture -type f ! -path '*/per_cpu/*' -exec sed -zi "$change" {} +
		mount_at "$M" capture
		cmp "$M/history" "$M2/history"
		unmount
	done
}
