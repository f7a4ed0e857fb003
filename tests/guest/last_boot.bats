#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# Run by last-boot, in a guest's second boot. /mnt/trace is the kernel's text from the first.
# The tests share one trace, and the last one uses it up.
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

OLD=$TRACEFS/instances/boot_map

setup_file() {
	[ -n "${TFV_GUEST:-}" ] && [ "$TFV_BOOT" = 2 ]
}

is_6_12() {
	[[ $(uname -r) = 6.12.* ]]
}

queued() {
	awk '$1 == "entries:" { n += $2 } END { print n }' "$OLD"/per_cpu/*/stats
}

# What the events' addresses stand for. The size of a module's last function is not known.
meanings() {
	grep -aoE 'call_site=[^=]* ptr|rcu_utilization: .*|[^ ]*: m [0-9]+' "$@" |
		sed -E 's/=0x[0-9a-f]+/=NUMBER/; s,/[^ ]* \[, [,' | sort
}

# Linux 6.12 does not say where the modules were.
write_expected() {
	meanings /mnt/trace >expected
	grep -q '\[9pnet\]' expected && grep -q 'Start context switch' expected || return
	! is_6_12 || sed -E 's/=.*\]/=NUMBER/' expected | sort -o expected
}

as_pid() {
	echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
	"${@:2}"
}

@test "files that end leave the previous boot's trace in the ring" {
	before=$(queued)
	mount_at "$M" none
	old=$M/instances/boot_map
	[[ $(status_of hint "$old") = *"previous boot's trace"* ]]
	if is_6_12; then
		assert_equal "$(status_of access "$old")" read
		for file in history cpu1/backward trace.dat last=5/events last=1s/events; do
			run -1 head -n1 "$old/$file"
			[[ $output = *"not permitted" ]]
		done
		grep "previous boot's trace.*nommap.*own trace" "$M/error_log"
	else
		assert_equal "$(status_of access "$old")" mmap
		write_expected
		meanings "$old/history" | diff expected -
		has_marker 99 "$old/last=10s/until=now/history"
	fi
	assert_equal "$(queued)" "$before"
}

@test "the previous boot has its own symbols and names, until this one uses the instance" {
	write_expected
	as_pid 5001 spawn sleep 1000
	assert_equal $! 5001
	mount_at "$M" none instance=boot_map,nommap,record=r
	meanings "$M/history" | diff expected -
	assert_equal "$(grep -c '^ *<\.\.\.>-5001 .* m ' "$M/history")" 100
	grep -q '^ *busybox-old-5000 ' "$M/history"
	has_marker 99 "$M/last=10s/history"
	timeout 60 cat "$M/until=now/events" | meanings | diff expected -
	cp "$M/trace.dat" .
	grep -aqFf /mnt/symbol "$M/metadata"

	follow "$M/events" out
	eventually has_marker 99 out
	echo 1 >"$OLD/events/sched/sched_kthread_stop/enable"
	echo 1 >"$OLD/tracing_on"
	as_pid 5000 "$TOOLS/markers" "$OLD/trace_marker" 100 1
	echo "m 101 " >"$OLD/trace_marker"
	eventually grep -q "[a-z]-$BASHPID .* tracing_mark_write: m 101 " out
	run -1 grep 'busybox-old.* m 100 ' out
	assert_equal "$(meanings "$M/history" | xargs)" "tracing_mark_write: m 100 tracing_mark_write: m 101"
	[[ $(status_of hint) != *previous* ]]
	eventually grep -q 'a recording of the previous boot' "$M/error_log"

	for saved in trace.dat r; do
		mount_at "$M2" "$saved"
		meanings "$M2/history" | diff expected -
		unmount
	done
}
