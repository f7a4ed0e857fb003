#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

@test "the helper returns once the mount answers, read-only and of its own type" {
	need_root
	"$HELPER" "$CAPTURE" "$M" -n -o rw,nofail,_netdev,noatime,user,noexec,dev,suid 3>&-
	grep -q 'grep -r' "$M/README"
	assert_equal "$(findmnt -no FSTYPE,SOURCE "$M")" "fuse.tracefs-view $CAPTURE"
	run ! touch "$M/new"
	"$HELPER" "$CAPTURE" "$M" -o remount
	umount "$M"
	run ! findmnt "$M"
}

@test "-f only checks, and -s forgives an unknown option" {
	need_tracefs
	"$HELPER" none "$M" -sf -o "nonsense,instance=$NAME,record=$PWD/r"
	[ ! -e "$I" ]
	[ ! -e r ]
	run ! findmnt "$M"
	"$HELPER" --help | grep -q keep=SIZE
	"$HELPER" --version | grep -q '^mount.tracefs-view [0-9]'
}

@test "bad usage gives the cause, the cure and status 1" {
	need_tracefs
	assert_refused 1 "give a mount point"
	assert_refused 1 "unknown option 'kep': see --help" "$M" -o kep=1M
	assert_refused 1 "did you mean sched_waking" "$M" -o "instance=$NAME,enable=sched_switch,sched_wakin"
	assert_refused 1 "such as 64M" "$M" -o keep=lots
	assert_refused 1 "no event matches 'sched:nothing'" "$M" -o "instance=$NAME,enable=sched:nothing"
	assert_refused 1 "no slash" "$M" -o instance=../../escape
	assert_refused 1 "no slash" "$M" -o instance=..
	assert_refused 1 "add record=DIR" "$M" -o "instance=$NAME,record_max=4M"
	assert_refused 1 "add allow_other" "$M" -o gid=0
	assert_refused 1 "for the running kernel" "$CAPTURE" "$M" -o enable=sched
	[ ! -e "$I" ]
}

@test "a missing mount point gives status 32, and leaves no instance or recording" {
	need_tracefs
	assert_refused 32 "create it with mkdir" "$PWD/absent" -o "instance=$NAME,record=$PWD/r"
	assert_refused 32 "cannot create record=" "$M" -o "instance=$NAME,record=$PWD/no/such"
	[ ! -e "$I" ]
	[ ! -e r ]
}

@test "no tracefs, no /dev/fuse and no permission each say what to do" {
	need_tracefs
	# shellcheck disable=SC2016
	WRAPPER=(unshare -m sh -c 'umount -al -t tracefs,debugfs; exec "$@"' -)
	assert_refused 2 "mount -t tracefs" "$M"
	WRAPPER=(unshare -m sh -c 'mount -t tmpfs none /dev; exec "$@"' -)
	assert_refused 2 "modprobe fuse" "$CAPTURE" "$M"
	cp "$HELPER" helper
	HELPER=./helper WRAPPER=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	assert_refused 1 "no permission" "$M"
}

@test "the tree has its files, and looking at it holds no ring" {
	new_instance
	mount_instance
	assert_equal "$(cd "$M/cpu0" && echo *)" \
		"backward backward.jsonl events events.jsonl fields flamegraph.svg folded graph history history.jsonl metadata perf.data raw status summary trace.dat trace.perf trace.pftrace trace.systrace"
	markers 0 10
	ls -lR "$M" >/dev/null
	assert_equal "$(stat -c '%s %o %a' "$M/events")" "4096 1048576 600"
	assert_equal "$(stat_of entries)" 10
	rmdir "$I"
}

@test "instances follow mkdir and rmdir, and a new one starts empty" {
	new_instance
	mount_at "$M" "$TRACEFS"
	markers 0 10
	head -n1 "$M/instances/$NAME/events"
	eventually rmdir "$I"
	[ ! -e "$M/instances/$NAME" ]
	new_instance
	markers 100 3
	find "$M/instances" -maxdepth 1 | grep -q "/$NAME$"
	assert_equal "$(account "$M/instances/$NAME/history")" "3 0"
}

@test "unmounting undoes enable=, and only that" {
	new_instance
	echo sched:sched_waking >"$I/set_event"
	mount_instance 'enable=sched:sched_wak*+irq:softirq_entry,enable=page_fault_user'
	grep -q softirq_entry "$I/set_event"
	trace true
	grep -q page_fault_user "$M/history"
	umount "$M"
	wait "$DAEMON"
	DAEMONS=()
	assert_equal "$(cat "$I/set_event")" sched:sched_waking
}

@test "a mount waits for the daemon that has just been unmounted from its directory" {
	need_tracefs
	for round in 1 2 3; do
		mount_instance "record=r$round"
		markers 0 10
		umount "$M"
	done
	mount_at "$M" r3
	assert_equal "$(account "$M/history")" "10 0"
	[ ! -e "$I" ]
}

@test "a mount whose instance has been removed says so" {
	new_instance
	mount_instance
	rmdir "$I"
	run -1 cat "$M/history" "$M/status"
	assert_equal "$(grep -c 'has been removed' "$M/error_log")" 2
}

@test "a copy of tracefs without its rings is refused" {
	need_fuse
	cp -r "$CAPTURE" capture
	ln -sf "$CAPTURE/per_cpu/cpu0/trace_pipe_raw" capture/per_cpu/cpu0
	assert_refused 32 "copy the file" capture "$M"
	rm capture/per_cpu/*/trace_pipe_raw
	assert_refused 32 "has no per_cpu" capture "$M"
	rm -r capture/per_cpu
	assert_refused 32 "has no per_cpu" capture "$M"
}

@test "SIGTERM with readers waiting ends them, and removes the instance that it made" {
	need_tracefs
	mount_instance
	follow "$M/events" /dev/null
	reader=$!
	eventually status_is holders "cat-$reader"
	unmount
	wait "$reader" && false
	[ ! -e "$I" ]
	run ! findmnt "$M"
}

@test "a daemon that ends removes no mount but its own" {
	need_root
	for leaving in "umount -l" true; do
		mount_at "$M" "$CAPTURE"
		exec {inside}<"$M/README"
		$leaving "$M"
		mount -t tmpfs none "$M"
		touch "$M/precious"
		unmount
		exec {inside}<&-
		[ -e "$M/precious" ]
		umount "$M"
	done
	run ! cat "$M/README"
	[[ $output = *"not connected"* ]]
}

@test "after umount -l, ending the old daemon leaves the new one's mount" {
	need_root
	mount_at "$M" "$CAPTURE"
	old=$DAEMON
	exec {inside}<"$M/README"
	umount -l "$M"
	mount_at "$M" "$CAPTURE"
	DAEMONS=("$DAEMON")
	kill "$old"
	wait "$old"
	status_is daemon "$DAEMON"
	unmount
	run ! findmnt "$M"
}

@test "after kill -9, readers get an error and the next mount works" {
	new_instance
	mount_instance
	follow "$M/events" /dev/null
	reader=$!
	kill_daemon
	wait "$reader" && false
	mount_instance
	markers 0 5
	assert_equal "$(account "$M/history")" "5 0"
}

@test "only the mounting user can read, unless a group is allowed" {
	need_root
	as() { setpriv --reuid 65534 --regid "$1" --clear-groups "${@:2}"; }
	mount_at "$M" "$CAPTURE"
	mount_at "$M2" "$CAPTURE" allow_other,gid=4242
	run ! as 4242 cat m/history
	as 4242 cat m2/pid=185/history | cmp - m/pid=185/history
	run ! as 4243 cat m2/history
	run ! as 4243 ls m2/cpu0
}

@test "status says why nothing can arrive" {
	new_instance
	mount_instance
	status_of hint | grep 'no event is enabled'
	echo sched:sched_switch >"$I/set_event"
	status_is enabled_events 1
	echo 0 >"$I/options/event-fork"
	sh -c 'echo $$' >"$I/set_event_pid"
	status_of hint | grep 'matches no task'
	echo "$DAEMON" >>"$I/set_event_pid"
	status_of hint | grep 'tracing itself'
	echo 0 >"$I/tracing_on"
	status_is tracing_on 0
	status_of hint | grep 'tracing is off'
}
