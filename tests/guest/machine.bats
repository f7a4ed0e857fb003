#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# These change the whole machine's tracing, so they run only in a guest.
# bats file_tags=guest
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

on_cpu() {
	taskset -c "$1" "$TOOLS/markers" "$2/trace_marker" "${@:3}" >/dev/null
}

@test "a plain mount shows the top-level buffer of four CPUs, mapped where it can be" {
	echo >"$TRACEFS/trace"
	"$HELPER" "$M" 3>&-
	follow "$M/events" all
	follow "$M/cpu0/events" first
	for cpu in 0 1 2 3; do on_cpu "$cpu" "$TRACEFS" $((cpu * 20)) 20; done
	eventually has_marker 79 all
	eventually has_marker 19 first
	assert_equal "$(account all)" "80 0"
	assert_equal "$(account first)" "20 0"
	status_is access "$([[ $(uname -r) = 6.1.* ]] && echo read || echo mmap)"
}

@test "enable= alone uses a private instance, which leaves the daemon out and goes at unmount" {
	mount_at "$M" none enable=raw_syscalls:sys_enter
	[ -d "$TRACEFS/instances/tracefs-view.$DAEMON" ]
	head -n 300 "$M/events" >out
	run -1 grep tfv- "$M/history"
	run -1 grep . "$TRACEFS/set_event"
	unmount
	[ ! -e "$TRACEFS/instances/tracefs-view.$DAEMON" ]
}

@test "a private instance leaves out io_uring's workers too, even after they have been idle" {
	mount_at "$M" none enable=kmem:mm_page_alloc,record=r
	status_is record_io io_uring
	private=$TRACEFS/instances/tracefs-view.$DAEMON
	has_recorded() { (($(status_of record_events) >= $1)); }
	# The kernel ends a spare worker that has been idle for five seconds.
	for pause in 0 6; do
		sleep "$pause"
		before=$(status_of record_events)
		on_cpu 0 "$private" 0 1000
		eventually has_recorded $((before + 1000))
		grep -q '^iou-wrk' "/proc/$DAEMON"/task/*/comm
		for thread in "/proc/$DAEMON"/task/*; do
			grep -x "${thread##*/}" "$private/set_event_notrace_pid"
		done
	done
	run -1 grep '^ *iou-wrk' "$M/history"
}

@test "after kill -9 a private instance goes" {
	mount_at "$M" none enable=sched:sched_switch
	private=$TRACEFS/instances/tracefs-view.$DAEMON
	kill_daemon
	eventually test ! -e "$private"
}

@test "a probe that replaces another is decoded without a remount, and old records keep their format" {
	new_instance
	mount_instance record=r
	follow "$M/events" out
	for name in old new; do
		echo "p:$name do_exit ${name}_code=\$arg1:s32" >>"$TRACEFS/kprobe_events"
		cat "$I/events/kprobes/$name/id" >"$name.id"
		echo 1 >"$I/events/kprobes/$name/enable"
		trace true
		eventually grep -q " true-.* $name: (do_exit+0x[0-9a-f/x]*) ${name}_code=0" out
		echo 0 >"$I/events/kprobes/$name/enable"
		echo "-:$name" >>"$TRACEFS/kprobe_events"
	done
	unmount
	mount_at "$M" r
	cp "$M/trace.dat" .
	mount_at "$M2" trace.dat
	for mount in "$M" "$M2"; do
		assert_equal "$(grep -o '[a-z]*_code' "$mount/comm=true/history" | xargs)" "old_code new_code"
	done
}

@test "an id with no format has all formats read once, and again only when the events change" {
	reads() { awk '$1 == "syscr:" { print $2 }' "/proc/$DAEMON/io"; }
	formats=$(wc -l <"$TRACEFS/available_events")
	printf 'p:%s do_exit\n' first second >>"$TRACEFS/kprobe_events"
	echo -:first >>"$TRACEFS/kprobe_events"
	echo sched_process_exec >"$TRACEFS/set_event"
	mount -t tmpfs none "$TRACEFS/events/sched/sched_process_exec"
	mount_at "$M" none
	meet_unknown_id() {
		env true
		grep -q 'Unknown type' "$M/history"
	}
	meet_unknown_id
	is_preloaded() { ! grep -q tfv-preload "/proc/$DAEMON"/task/*/comm; }
	eventually is_preloaded
	before=$(reads)
	meet_unknown_id
	(($(reads) - before < formats))
	echo >"$TRACEFS/set_event"
	umount "$TRACEFS/events/sched/sched_process_exec"

	# Every list is as it was, but the probe now has an id that had no format.
	printf '%s\n' -:second 'p:second do_exit' >>"$TRACEFS/kprobe_events"
	echo 1 >"$TRACEFS/events/kprobes/second/enable"
	env true
	echo 0 >"$TRACEFS/events/kprobes/second/enable"
	grep -q ' second: (do_exit' "$M/history"
	echo -:second >>"$TRACEFS/kprobe_events"
}

@test "a module's events, enums and symbols are decoded as soon as it is loaded" {
	new_instance
	mount_instance
	cat "$M/history"
	modprobe -a loop ext4
	truncate -s 8M image
	mkfs.ext4 -q image
	mkdir disk
	mount -o loop image disk
	echo "ext4:* kmem:kmalloc" >"$I/set_event"
	trace sh -c 'echo text >disk/f; sync disk/f; rm disk/f'
	echo >"$I/set_event"
	kernel_text "$I/per_cpu/cpu0/trace" >expected
	"$CHECKS/compare-text" expected "$M/cpu0/history"
	grep -q 'call_site=.* \[ext4\]' "$M/history"
	follow "$M/events" out
	umount disk
	eventually rmmod ext4
	markers 0 1
	eventually has_marker 0 out
}

@test "a CPU that goes offline with events queued is read, and so is one that has never been on" {
	new_instance
	on_cpu 2 "$I" 0 10
	echo 0 >/sys/devices/system/cpu/cpu2/online
	mount_instance
	follow "$M/events" out
	eventually has_marker 9 out
	echo 1 >/sys/devices/system/cpu/cpu2/online
	on_cpu 2 "$I" 10 10
	eventually has_marker 19 out
	assert_equal "$(account out)" "20 0"
	cmp "$M/cpu4/history" /dev/null
	assert_equal "$(wc -c <"$M/error_log")" 0
}

@test "with a snapshot armed, the ring is read instead of mapped" {
	new_instance
	echo 'snapshot if pid == 0' >"$I/events/sched/sched_kthread_stop/trigger"
	markers 0 100
	mount_instance
	assert_equal "$(account "$M/history")" "100 0"
	status_is access read
}

@test "the function tracers give a line for each record" {
	echo 'do_exit do_group_exit' >"$TRACEFS/set_ftrace_filter"
	mount_at "$M" none
	echo function >"$TRACEFS/current_tracer"
	taskset -c 0 true
	grep -q ' do_exit <-do_group_exit$' "$M/history"
	echo function_graph >"$TRACEFS/current_tracer"
	taskset -c 0 true
	grep -q 'funcgraph_entry: *do_group_exit() {$' "$M/history"
	echo nop >"$TRACEFS/current_tracer"
	echo >"$TRACEFS/set_ftrace_filter"
}

@test "graph is the kernel's own text, with markers and other events as comments" {
	echo 'vfs_* ksys_* rw_verify_area do_exit schedule' >"$TRACEFS/set_ftrace_filter"
	echo 0 >"$TRACEFS/tracing_on"
	echo 'sched:sched_process_exec sched:sched_process_exit' >"$TRACEFS/set_event"
	echo function_graph >"$TRACEFS/current_tracer"
	echo 1 >"$TRACEFS/tracing_on"
	# A closing brace has its function's name only if another task's call came between the two.
	taskset -c 0 sh -c '{ sleep 0.2; "$@"; } | cat' - "$TOOLS/markers" "$TRACEFS/trace_marker" 0 3 >/dev/null
	on_cpu 1 "$TRACEFS" 0 3
	echo 0 >"$TRACEFS/tracing_on"
	cp "$TRACEFS/trace" all
	cp "$TRACEFS/per_cpu/cpu1/trace" second
	mount_at "$M" none
	cp "$M/graph" our-all
	cp "$M/cpu1/graph" our-second
	echo nop >"$TRACEFS/current_tracer"
	echo | tee "$TRACEFS/set_ftrace_filter" >"$TRACEFS/set_event"
	echo 1 >"$TRACEFS/tracing_on"
	for sign in '();$' '() {$' '} /\* ' '/\* m 2 ' '/\* sched_process_exec: ' ' => *cat-'; do grep -q "$sign" all; done
	for file in all second; do
		# We may know a task from /proc whose name the kernel has not saved.
		nameless=$(awk '/<\.\.\.>/ { print NR "d" }' "$file")
		diff <(sed "$nameless" "$file") <(sed "$nameless" "our-$file")
	done
}

@test "counts and sums are those of the kernel's hist triggers" {
	new_instance
	event=$I/events/kmem/kmalloc
	keys=(bytes_req bytes_req.log2 bytes_req.buckets=100 call_site.sym gfp_flags.hex common_pid)
	for key in "${keys[@]}"; do echo "hist:keys=$key:vals=bytes_alloc" >>"$event/trigger"; done
	echo 1 >"$event/enable"
	trace sh -c 'ls -l /proc/self/ /sys/class | cat' >/dev/null
	mount_instance
	for key in "${keys[@]}"; do
		# A row is "{ KEY: VALUE } hitcount: N bytes_alloc: N". The kernel has one for each address of a symbol.
		awk -v key="$key" '
			/^# trigger info/ { is_ours = index($0, "keys=" key ":") }
			is_ours && /^\{/ {
				value = $3 == "~" || $3 ~ /^\[/ ? $4 : $3
				if (key ~ /log2/) value = 2 ^ substr(value, 3)
				if (key ~ /buckets/) sub(/-.*/, "", value)
				if (key ~ /hex/) value = "0x" value
				counts[value] += $(NF - 2)
				sums[value] += $NF
			}
			END { for (value in counts) print value, counts[value], sums[value] }' "$event/hist" | sort >expected
		(($(wc -l <expected) > 1))
		awk -F '\t' 'NR > 1 { sub(/ \[.*/, "", $1); print $1, $2, $3 }' \
			"$M/by=$key/value=bytes_alloc/summary.tsv" | sort | diff expected -
	done
}

@test "with all events on and a reader waiting, the event rate settles" {
	mkdir "$I"
	mount_instance
	follow "$M/events" /dev/null
	echo 1 >"$I/events/enable"
	counts=()
	for _ in 1 2 3; do
		sleep 3
		counts+=("$(cat "$I"/per_cpu/*/stats | awk '/^(entries|overrun|read events):/ { n += $NF } END { print n }')")
	done
	echo 0 >"$I/events/enable"
	echo "# events in each 3 s: $((counts[1] - counts[0])), $((counts[2] - counts[1]))" >&3
	((counts[2] - counts[1] < 3 * (counts[1] - counts[0])))
	# Had it fed on itself, it would have fallen behind for good.
	markers 0 1
	timeout 60 grep -q ' m 0 ' "$M/event=print/events"
}

@test "a user who may read tracefs can mount it without root" {
	mount -o remount,gid=65534,mode=750 "$TRACEFS"
	new_instance
	chgrp -R 65534 "$I/per_cpu"
	markers 0 10
	chmod 755 "$BATS_RUN_TMPDIR"
	chown 65534 "$M"
	cp "$HELPER" helper
	as_user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
	as_user ./helper "$M" -o "instance=$NAME" 3>&-
	assert_equal "$(as_user cat "$M/history" | account)" "10 0"
	as_user fusermount3 -u "$M"
	mount -o remount,gid=0,mode=700 "$TRACEFS"
}
