#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
load ../lib/mount

load_events() {
	new_instance
	echo "sched:sched_switch sched:sched_waking sched:sched_wakeup raw_syscalls:* kmem:kmem_cache_alloc" >"$I/set_event"
}

@test "each view, and random stacks of them, equal filtering the whole JSON" {
	mount_at "$M" "$CAPTURE"
	"$CHECKS/check-views" "$M" "$(scaled 600)"
}

@test "the same holds on a live ring with gaps and ties" {
	load_events
	echo 64 >"$I/buffer_size_kb"
	echo uptime >"$I/trace_clock"
	trace "$TOOLS/load" 2000
	echo 0 >"$I/tracing_on"
	mount_instance
	"$CHECKS/check-views" "$M" "$(scaled 200)"
}

@test "filter= agrees with the kernel's own filter" {
	new_instance
	echo sched:sched_switch >"$I/set_event"
	mkdir "$I-kernel"
	cat "$I/set_event_pid" >"$I-kernel/set_event_pid"
	echo 1 >"$I-kernel/options/event-fork"
	echo sched:sched_switch >"$I-kernel/set_event"
	mount_instance
	bodies() { sed -n 's/.* sched_switch: //p' "$1" | sort; }
	while read -r filter; do
		echo "$filter" | tee "$I-kernel/events/sched/sched_switch/filter"
		echo | tee "$I/trace" >"$I-kernel/trace"
		# It is in both instances' pid lists before it starts what is compared.
		# shellcheck disable=SC2016
		trace sh -c 'echo $$ >>"$0"; echo go >"$1"; "$2" 30; sleep 0.01; echo end >"$1"' \
			"$I-kernel/set_event_pid" "$I/trace_marker" "$TOOLS/load"
		bodies "$I-kernel/trace" | grep '=load ' >expected
		bodies "$M/filter=$filter/history" | grep '=load ' >ours
		diff expected ours
		[ "$(wc -l <ours)" -lt "$(bodies "$M/history" | grep -c '=load ')" ]
	done <<-'END'
		prev_state == 1 || prev_state & 2
		next_comm ~ "l?a*" && !(prev_pid & 0x1)
		prev_comm != "load" || (prev_state > 1 && next_prio <= 120) || prev_prio < -1
		common_pid & 1 && CPU == 0 || next_comm ~ "!lo*"
		COMM == "load" && next_pid & 1 || prev_state >= 010
	END
}

@test "pid= has the wake-ups of its task by others" {
	load_events
	trace "$TOOLS/load" 50
	mount_instance
	pid=$(sed -n 's/.*sched_waking: comm=load pid=\([0-9]*\).*/\1/p' "$M/history" | head -n1)
	grep -v -- "-$pid " "$M/pid=$pid/history" | grep -q "sched_waking: comm=load pid=$pid "
}

@test "streams honour last=, since= and until=" {
	new_instance
	markers 0 1000
	mount_instance
	follow "$M/last=3/events" last
	follow "$M/since=now/events" since
	markers 1000 5
	eventually has_marker 1004 last
	eventually has_marker 1004 since
	assert_equal "$(account last)" "8 0"
	assert_equal "$(account since)" "5 0"
	time=$(sed -n 's/.* \([0-9.]*\): .* m 1004 .*/\1/p' since)
	has_marker 1004 "$M/since=$time/until=$time/events"
	assert_equal "$(account "$M/until=$((${time%.*} + 1))/last=1M/events")" "1005 0"
}

@test "a reader that stops at random and resumes with after= sees every event once" {
	new_instance
	mount_instance
	spawn taskset -c 0 "$TOOLS/markers" "$I/trace_marker" 0 3000 50
	RANDOM=1 view=.
	touch seen
	while ! has_marker 2999 seen; do
		file=$( ((RANDOM % 2)) && echo history || echo until=now/events)
		head -n $((RANDOM % 300 + 1)) "$M/$view/$file.jsonl" >>seen
		[ ! -s seen ] || view=after=$(tail -n1 seen | sed 's/.*"pos":"\(.*\)"}/\1/')
	done
	assert_equal "$(sed 's/.*"text":"\([^"]*\)".*/\1/' seen | account)" "3000 0"
}

@test "a position that is no longer held starts with a loss; another mount's is stale" {
	new_instance
	mount_instance keep=128K,frozen_max=64M
	markers 0 1
	position=$(sed 's/.*"pos":"\(.*\)"}/\1/' "$M/history.jsonl")
	markers 1 20000
	cat "$M/until=now/events" >/dev/null
	head -n1 "$M/after=$position/cpu0/history" | grep '^CPU:0 \[LOST [0-9]* EVENTS\]$'
	assert_total "$M/after=$position/cpu0/history" 20000
	mount_at "$M2" "$CAPTURE"
	run ! cat "$M2/after=$position/history"
	[[ $output = *"Stale file handle"* ]]
}

@test "a malformed view is EINVAL, and error_log quotes it" {
	mount_at "$M" "$CAPTURE"
	deep=$(printf '(%.0s' $(seq 65))a==1$(printf ')%.0s' $(seq 65))
	for view in pid= pid=1,x cpu=3-1 cpu=9999 event= comm= comm=%2 since=1.2.3 until=-1 \
		last=2x last=99999999999999999999 after=zz 'filter=a^1' 'filter=a=="b' 'filter=(a>1' "filter=$deep"; do
		run ! cat "$M/$view/history"
		[[ $output = *"Invalid argument"* ]]
		tail -n1 "$M/error_log" | grep -F "view '$view': " | grep expected
	done
	run ! cat "$M/colour=red/history"
	[[ $output = *"No such file"* ]]
}

@test "a time that the clock cannot honour is EINVAL" {
	new_instance
	echo counter >"$I/trace_clock"
	mount_instance
	run ! cat "$M/last=2s/history"
	[[ $output = *"Invalid argument"* ]]
	grep 'counter clock' "$M/error_log"
}

# look_up_views FIRST COUNT, with long names.
look_up_views() {
	python3 -c 'import os, sys
first, count = map(int, sys.argv[2:])
for number in range(first, first + count):
    os.stat(f"{sys.argv[1]}/comm={number:0240}")' "$M" "$@"
}

@test "a view is a directory that one can be in, however many others are looked up" {
	mount_at "$M" "$CAPTURE"
	for directory in pid=185 cpu=1/event=sched_switch last=5/cpu0; do
		spawn env -C "$M/$directory" sleep infinity
		eventually test "/proc/$!/cwd" -ef "$M/$directory"
	done
	look_up_views 0 12000
	# A directory that the kernel has dropped has " (deleted)" after its name.
	assert_equal "$(readlink "/proc/${CHILDREN[0]}/cwd")" "$M/pid=185"
	assert_equal "$(readlink "/proc/${CHILDREN[1]}/cwd")" "$M/cpu=1/event=sched_switch"
	assert_equal "$(env -C "/proc/${CHILDREN[2]}/cwd/.." readlink /proc/self/cwd)" "$M/last=5"
	cmp "/proc/${CHILDREN[1]}/cwd/history" "$M/cpu1/event=sched%3A*sw*/history"
}

# bats test_tags=plain
@test "thousands of views do not pile up" {
	! is_sanitized || skip "a sanitizer keeps what is freed"
	mount_at "$M" "$CAPTURE"
	start=$(memory_kib RssAnon)
	look_up_views 0 4000
	full=$(memory_kib RssAnon)
	look_up_views 4000 40000
	# Kept, they would take ten times as much as the first 4,000.
	(($(memory_kib RssAnon) - full < 2 * (full - start)))
}

@test "SIGTERM ends the daemon while views are being looked up and dropped" {
	mount_at "$M" "$CAPTURE"
	for client in 1 2 3; do
		spawn python3 -c 'import itertools, os, sys
for pid in itertools.count(int(sys.argv[2]) * 10**6):
    os.stat(f"{sys.argv[1]}/pid={pid}")
    if pid % 10**6 == 3000: open("busy" + sys.argv[2], "w")' "$M" "$client" 2>/dev/null
	done
	eventually test -e busy1 -a -e busy2 -a -e busy3
	kill "$DAEMON"
	is_unmounted() { ! grep -q " $M " /proc/self/mounts; }
	eventually is_unmounted
}

@test "a filter that cannot apply to the one event asked for matches nothing, and error_log says why" {
	mount_at "$M" "$CAPTURE"
	for filter in prev_pdi==0 'prev_pid~1' 'prev_comm>"a"'; do
		cmp /dev/null "$M/event=sched_switch/filter=$filter/history"
		grep -F "filter=$filter: sched_switch has no such field" "$M/error_log"
	done
}
