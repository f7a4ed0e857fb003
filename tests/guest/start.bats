#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# start/ and tfv, where they trace the whole machine, or use probes and the function tracers.
# bats file_tags=guest
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	[ -n "${TFV_GUEST:-}" ]
}

# All that a trace could leave behind, or change for others.
kernel_state() {
	ls "$TRACEFS/instances"
	(cd "$TRACEFS" && cat dynamic_events enabled_functions set_event current_tracer set_ftrace_filter trace_options)
}

state_is() {
	kernel_state | cmp -s - "$1"
}

is_tracing() {
	local instance count=0
	for instance in "$TRACEFS"/instances/tracefs-view.*.*; do
		[ "$(cat "$instance/tracing_on")" = 0 ] || [ "$(cat "$instance/set_event" "$instance/current_tracer")" = nop ] ||
			count=$((count + 1))
	done
	[ "$count" = "$1" ]
}

# refused PATH WORDS: under start/.
refused() {
	run -1 cat "$M/start/$1"
	tail -n1 "$M/error_log" | grep -F -- "$2" || { tail -n1 "$M/error_log" && false; }
}

is_before() {
	[ "$(printf '%s\n' "$1" "$(uname -r)" | sort -V | tail -n1)" = "$1" ]
}

# Prints the first two columns of a summary, without its header.
counts() {
	"$TFV" "$1/summary.tsv" -- "${@:2}" | awk -F'\t' 'NR > 1 && $1 != "done" && $2 != "count" { print $1, $2 }' | sort | xargs
}

@test "the manual's first examples work as typed" {
	PATH=$BUILD/tfv:$PATH
	mount_at "$M" none enable=kmem:kmalloc+raw_syscalls+sched:sched_switch+sched:sched_wakeup
	printf 'all:\n\t@cat /no/such/file 2>/dev/null || true\n' >Makefile
	tfv span=syscall/by=name/summary -- make | grep -E '^execve +3 '
	here=$PWD
	cd "$M"
	grep -E '^cat +sys_enter +[0-9]+$' by=comm,event/summary
	grep -E '^[a-z_]+\+0x.* [0-9]+$' event=kmalloc/by=call_site/value=bytes_alloc/summary
	grep -m1 ' = -2 ENOENT <' span=syscall/'filter=ret<0'/events
	cp 'when=span:runqueue if duration>10ms'/last=2s/trace.dat "$here/slow.dat" 3>&- &
	slow=$!
	cat start/span=runqueue/for=10s/histogram >"$here/histogram" 3>&- &
	histogram=$!
	(until [ -s "$here/slow.dat" ]; do for _ in 1 2 3 4; do taskset -c 0 timeout 0.3 sh -c 'while :; do :; done' & done && wait; done) 3>&- &
	cp start/span=offcpu/stack=kernel/for=10s/flamegraph.svg "$here"
	wait "$slow" "$histogram" $!
	cd "$here"
	grep -E ' [mu]s +[0-9]+ +\|#' histogram
	grep -q '<title>schedule (' flamegraph.svg
	tfv -i slow.dat 'span=runqueue/filter=duration>10ms/last=1/history' | grep 'runqueue: '
}

@test "a trace of the whole machine leaves out the daemon, its reader, the pipeline and the terminal" {
	mount_at "$M" none
	cp "$(command -v cat)" reader
	cp "$(command -v cat)" piped
	cp "$(command -v script)" terminal
	mkdir -p /dev/pts && { mountpoint -q /dev/pts || mount -t devpts none /dev/pts; }
	(while [ ! -e out.done ]; do sleep 0.2; done) 3>&- &
	./terminal -qec "./reader $M/start/event=sys_enter,sched_waking/for=2s/fields=comm,event,text/events.tsv | ./piped" /dev/null >out
	# This reader is not the one that opens the file, and is known once it reads.
	exec {file}<"$M/start/span=syscall/for=2s/fields=comm,name/events.tsv"
	./reader <&"$file" >handed
	touch out.done
	wait $!
	grep -q '^sleep' out
	run -1 grep -E '^(reader|piped|terminal|tfv-[a-z]*|mount.tracefs-v)\ssys_enter|comm=(reader|piped|terminal|tfv-)' out
	grep -q '^sleep' handed
	run -1 grep -E '^reader\swrite' handed
}

@test "an export of a started trace says who had each CPU, even while that was its recorder" {
	"$TFV" -o switches.dat start/event=sched_switch/for=2s/trace.dat
	"$TFV" -i switches.dat fields=cpu,prev_pid,next_pid/history.tsv >switches
	[ "$(wc -l <switches)" -gt 20 ]
	# Only a switch between two of the recorder's threads is missing, so none to or from the idle task.
	awk 'NR > 1 && $1 in on && on[$1] != $2 && !(on[$1] && $2) { print; exit 1 } { on[$1] = $3 }' switches
}

@test "a block span of a followed task ends in another's context, and is only its own" {
	# A timer completes each request, 1 ms later.
	load_module null_blk irqmode=2 completion_nsec=1000000 submit_queues=4
	assert_equal "$(cat /sys/module/null_blk/parameters/completion_nsec)" 1000000
	echo none >/sys/block/nullb0/queue/scheduler
	spawn sh -c 'while :; do busybox dd if=/dev/nullb0 of=/dev/null bs=8k count=4 iflag=direct 2>/dev/null; sleep 0.1; done'
	assert_equal "$(counts 'span=block/filter=duration>=1ms/by=bytes' \
		sh -c 'dd if=/dev/nullb0 of=/dev/null skip=64 bs=4k count=9 iflag=direct status=none; true')" "4096 9"
}

@test "probes have arguments, return values and spans, and two of one function do not collide" {
	echo 'p:probe/__x64_sys_getppid __x64_sys_getppid' >>"$TRACEFS/kprobe_events"
	kernel_state >before
	mount_at "$M" none
	spawn cat "$M/start/kprobe=__x64_sys_getppid other=%di/events" >other
	other=$!
	eventually is_tracing 1
	"$TFV" 'kprobe=__x64_sys_getppid mine=\7/kretprobe=__x64_sys_getppid ret=$retval:s32/fields=system,event,mine,ret/events.tsv' \
		-- "$TOOLS/family" >out
	assert_equal "$(grep -c '^probe	__x64_sys_getppid	0x7	$' out) $(grep -c '^probe	__x64_sys_getppid__return		[1-9]' out)" "420 420"
	eventually grep -q '__x64_sys_getppid: (.*getppid+0x.*) other=0x' other
	run -1 grep mine= other
	assert_equal "$(counts kprobe=__x64_sys_getppid/span=function "$TOOLS/family")" "function 420"
	"$TFV" 'when=probe:__x64_sys_getppid/kprobe=__x64_sys_getppid/stack=kernel/trace.dat' -o probe.dat -- "$TOOLS/family"
	"$TFV" -i probe.dat event=probe:/stack=kernel/history | grep '=> do_syscall_64'

	refused kprobe=no_such_function/events "the kernel refuses to probe no_such_function: Invalid probed address or symbol"
	refused 'kprobe=vfs_write/kprobe=vfs_read x=%zz/events' "Invalid register name, at '%zz'"
	stop "$other"
	eventually state_is before
	echo '-:probe/__x64_sys_getppid' >>"$TRACEFS/kprobe_events"
}

@test "a uprobe finds its file by path, on PATH and as a library" {
	mkdir 'a dir#'
	cp "$TOOLS/family" 'a dir#/family'
	PATH="$PWD/a dir#:$PATH"
	assert_equal "$(counts 'uprobe=family:ask_for_parent round=%di:s32/filter=round>=98/by=round' family)" "98 4 99 4"
	assert_equal "$(counts 'uretprobe=a dir#%2Ffamily:ask_for_parent/span=function/by=name' family)" "ask_for_parent 400"
	assert_equal "$(counts uprobe=libc:getppid,libc.so.6:_Fork family)" "_Fork 20 getppid 420"
	mount_at "$M" none
	refused uprobe=libc:getpppid/events "did you mean getppid"
	refused uprobe=libc:strlen/events "picks a version of itself"
	refused uprobe=no_such_thing:f/events "neither on PATH nor a library"
	refused uprobe=%2Fetc%2Fpasswd:f/events "not a compiled program"
	refused "uprobe=${M//\//%2F}%2Fstart%2Fevent=sched_switch%2Fevents:f/events" "not a compiled program"
}

@test "the function tracers run in the instance, or are refused with the reason" {
	kernel_state >before
	# An emulated CPU can stop for longer than a live reader waits for a stack.
	"$TFV" -o calls.dat function=__task_pid_nr_ns/stack=kernel/trace.dat -- "$TOOLS/family"
	"$TFV" -i calls.dat by=event,stack/folded | tee out
	assert_equal "$(awk '/^function;.*sys_getppid/ { n += $NF } END { print n }' out)" 420
	mount_at "$M" none
	refused 'function=vfs_*/stack=kernel/events' "name no more than 64"
	if is_before 6.11; then
		refused graph=vfs_read/events "only at the top level"
	else
		"$TFV" 'graph=__do_sys_getppid,__task_pid_nr_ns/graph' -- "$TOOLS/family" >out
		assert_equal "$(grep -c '|  .*sys_getppid() {' out)" 420
		grep -q 'us *|    __task_pid_nr_ns();' out
	fi
	eventually state_is before
}

@test "markers are copied from the top level where the kernel can" {
	write="echo 'B|1|job' >$TRACEFS/trace_marker; echo 'E|1' >$TRACEFS/trace_marker"
	if is_before 6.17; then
		run -125 "$TFV" span=marker/summary -- sh -c "$write"
		[[ $output = *"top level only"* ]]
	else
		assert_equal "$(counts span=marker/by=name sh -c "$write")" "job 1"
	fi
}

@test "a trace of markers can wait for one, and never fails another program's write" {
	if is_before 6.17; then
		run -1 "$TFV" 'start/event=sched_switch/when=print if buf~"frame*"/history'
		[[ $output = *"top level only"* ]]
		return
	fi
	spawn bash -c "while :; do echo 'frame missed' >$TRACEFS/trace_marker || echo failed; done" >failures 2>&1
	for view in 'event=sched_switch/when=print if buf~"frame*"/last=1s' event=print/cpu=0-3/by=buf/for=1s; do
		"$TFV" "start/$view/summary" | grep count
	done
	"$TFV" start/event=print/cpu=0/for=200ms/summary
	"$TFV" start/event=print/cpu=3/for=200ms/summary
	stop $!
	: >"$TRACEFS/trace"
	assert_equal "$(cat failures)" ""
}

@test "a remount changes probes and tracers under a reader, and kill -9 takes them all away" {
	kernel_state >before
	mount_at "$M" none 'kprobe=__x64_sys_getppid a=\1+__x64_sys_sync,buffer=1M'
	follow "$M/events" out
	for options in 'kprobe=__x64_sys_getppid b=\2' 'kprobe=,function=__task_pid_nr_ns' 'uprobe=libc:getppid,stack=kernel'; do
		"$TOOLS/family"
		"$HELPER" "$M" -o "remount,$options"
	done
	run -1 "$HELPER" "$M" -o remount,function=no_such_function,kprobe=vfs_read
	assert_equal "$(grep -c . "$TRACEFS/dynamic_events")" 1
	"$TOOLS/family"
	has_all() { [ "$(grep -c ': getppid: (0x' out)" -ge 420 ]; }
	eventually has_all
	(($(grep -c ' a=0x1$' out) >= 420 && $(grep -c ' b=0x2$' out) >= 420 && $(grep -c ': __task_pid_nr_ns <-' out) >= 840))
	grep -q '^CPU:0 \[LOST EVENTS\]' out
	kill_daemon
	eventually state_is before
}

# TFV_STARTS=200 is the full run.
@test "random starts and kills, four at a time, leave the kernel and the daemon as they were" {
	paths=(span=runqueue/for=200ms/histogram span=syscall/events 'kprobe=vfs_read n=$arg3/for=100ms/trace.dat'
		kprobe=vfs_write/span=function/stack=kernel/for=1m/summary uprobe=libc:getppid/events span=block/stack=kernel/events
		'when=sched_process_exec/last=1s/history' 'kprobe=vfs_read/kretprobe=vfs_read x=%zz/events'
		"follow=$$/event=sched:*/clock=mono/buffer=2M/backward")
	churn() {
		local i path reader
		RANDOM=$1
		for ((i = 0; i < $2; i++)); do
			path=start/${paths[RANDOM % ${#paths[@]}]}
			if ((RANDOM % 4)); then cat "$M/$path" & else "$TFV" "$path" & fi
			reader=$!
			sleep "$((RANDOM % 3)).$((RANDOM % 10))"
			if ((RANDOM % 2)); then kill -9 "$reader"; else kill "$reader"; fi || true
			wait "$reader" || true
		done &>/dev/null
	}
	run_round() {
		local seed workers=()
		for seed in 1 2 3 4; do
			churn $((seed + $1)) $(($1 / 4)) 3>&- &
			workers+=($!)
		done
		wait "${workers[@]}"
		eventually state_is before
	}
	has_descriptors() { [ "$(find "/proc/$DAEMON/fd" | wc -l)" = "$1" ]; }
	has_memory() { (($(memory_kib VmRSS) <= $1 + 8192)); }

	kernel_state >before
	mount_at "$M" none
	# The first readers load symbols, formats and BTF, and give each worker its buffers, which stay.
	for path in "${paths[@]}"; do timeout 2 cat "$M/start/$path" &>/dev/null || true; done
	run_round 8
	descriptors=$(find "/proc/$DAEMON/fd" | wc -l) memory=$(memory_kib VmRSS)
	run_round "${TFV_STARTS:-24}"
	eventually has_descriptors "$descriptors"
	echo "# $descriptors descriptors; $memory KiB before, and $(memory_kib VmRSS) KiB after" >&3
	eventually has_memory "$memory"
	run -1 pgrep -x tfv
	assert_equal "$(pgrep -xc tfv-guard)" 1
}

@test "without privilege, or in another pid namespace, the message says what is missing" {
	cp "$TFV" "$BUILD"/lib/api/libtracefs-view.so.0 /tmp
	as_user() { LD_LIBRARY_PATH=/tmp setpriv --reuid 65534 --regid 65534 --clear-groups /tmp/tfv span=syscall/summary -- true; }
	run -125 as_user
	[[ $output = "tfv: no permission to read"* ]]
	mount -o remount,gid=65534,mode=750 "$TRACEFS"
	run -125 as_user
	mount -o remount,gid=0,mode=700 "$TRACEFS"
	[[ $output = "tfv: no permission to create instance"*"run as root" ]]
	run -125 unshare -pf --mount-proc "$TFV" span=syscall/summary -- true
	[[ $output = *"root pid namespace"* ]]
}

# Only a reboot ends a lockdown, so this is the last test of the last file.
@test "under lockdown, the message says so" {
	mount_at "$M" none
	mount -t securityfs none /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	run -1 cat "$M/start/event=sched_switch/events"
	grep '^events: .*lockdown' "$M/error_log"
	run -125 "$TFV" span=syscall/summary -- true
	[[ $output = *lockdown* ]]
}
