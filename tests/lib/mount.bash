# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash disable=SC2034
# For the tests on real mounts. Each has $M to mount on and, if it asks, an instance $I of its own.
bats_require_minimum_version 1.5.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
BUILD=${TFV_BUILD:-$ROOT/build}
HELPER=$BUILD/fs/mount.tracefs-view
TFV=$BUILD/tfv/tfv
TOOLS=$BUILD/tests/tools
CHECKS=$ROOT/tests/tools
CAPTURE=$ROOT/tests/fixtures/capture
TRACEFS=/sys/kernel/tracing

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	M=$PWD/m
	M2=$PWD/m2
	NAME=tfv-test-$$
	I=$TRACEFS/instances/$NAME
	mkdir "$M" "$M2"
	CHILDREN=()
	DAEMONS=()
}

teardown() {
	local pid instance status=0
	for pid in "${CHILDREN[@]}"; do stop "$pid"; done
	# A daemon's exit status is where a sanitizer's report shows.
	for pid in "${DAEMONS[@]}"; do
		kill -CONT "$pid" 2>/dev/null || true
		kill "$pid" 2>/dev/null || true
		wait "$pid" || status=1
	done
	[ "$status" = 0 ] || cat "$BATS_TEST_TMPDIR/daemon.log"
	umount -l "$M" "$M2" "$BATS_TEST_TMPDIR/disk" 2>/dev/null || true
	for instance in "$I" "$I"-*; do
		[ ! -d "$instance" ] || eventually rmdir "$instance"
	done
	return "$status"
}

need_fuse() {
	[ -w /dev/fuse ] || skip "needs /dev/fuse"
}

need_root() {
	need_fuse
	[ "$EUID" = 0 ] || skip "needs root"
}

need_tracefs() {
	need_root
	[ -w "$TRACEFS/instances" ] || skip "needs tracefs"
}

# An empty instance, in which only what trace() starts can cause events.
new_instance() {
	need_tracefs
	mkdir "$I"
	sh -c 'echo $$' >"$I/set_event_pid"
	echo 1 >"$I/options/event-fork"
	# Linux 6.1 prints wrong text without it, and is booted with no_hash_pointers instead.
	[[ $(uname -r) = 6.1.* ]] || echo 0 >"$I/options/hash-ptr"
}

trace() {
	# shellcheck disable=SC2016
	taskset -c 0 sh -c 'echo $$ >>"$0" && exec "$@"' "$I/set_event_pid" "$@"
}

# markers FIRST COUNT [PAUSE_US], on CPU 0.
markers() {
	taskset -c 0 "$TOOLS/markers" "$I/trace_marker" "$@" >/dev/null
}

# Emulated CPUs get a smaller share of the larger counts.
scaled() {
	echo $(($1 / ${TFV_SLOWNESS:-1}))
}

eventually() {
	local deadline=$((SECONDS + 60))
	until "$@" 2>/dev/null; do
		((SECONDS < deadline)) || { echo "never true: $*" >&2 && return 1; }
		sleep 0.02
	done
}

# load_module NAME PARAMETER...: modprobe ignores the parameters of a module that is already loaded.
load_module() {
	[ -n "${TFV_GUEST:-}" ]
	[ ! -d "/sys/module/$1" ] || eventually rmmod "$1"
	modprobe "$@"
}

# Leaves the pid in $!. Teardown ends it.
spawn() {
	"$@" 3>&- &
	CHILDREN+=($!)
}

stop() {
	local pid kept=()
	for pid in "${CHILDREN[@]}"; do [ "$pid" = "$1" ] || kept+=("$pid"); done
	CHILDREN=("${kept[@]}")
	kill -9 "$1" 2>/dev/null || true
	wait "$1" 2>/dev/null || true
}

# mount_at DIR SOURCE [OPTIONS] leaves the pid in $DAEMON.
mount_at() {
	need_fuse
	rm -f ready
	"${WRAPPER[@]}" "$HELPER" "$2" "$1" -v -o "foreground,${3:-}" >ready 2>>daemon.log 3>&- &
	DAEMON=$!
	DAEMONS+=("$DAEMON")
	eventually is_up_or_dead
	[ -s ready ]
}

is_up_or_dead() {
	[ -s ready ] || ! kill -0 "$DAEMON"
}

mount_instance() {
	mount_at "$M" none "instance=$NAME,${1:-}"
}

# Both are for the latest daemon.
unmount() {
	kill "$DAEMON"
	unset 'DAEMONS[-1]'
	wait "$DAEMON"
}

kill_daemon() {
	unset 'DAEMONS[-1]'
	stop "$DAEMON"
}

# A process's threads run on until one of them has taken the signal.
pause() {
	kill -STOP "$1"
	eventually is_paused "$1"
}

is_paused() {
	! grep -q '^State:.[^T]' "/proc/$1"/task/*/status
}

status_of() {
	sed -n "s/^$1: //p" "${2:-$M}/status"
}

status_is() {
	[ "$(status_of "$1")" = "$2" ]
}

stat_of() {
	sed -n "s/^$1: //p" "$I/per_cpu/cpu0/stats"
}

is_drained() {
	[ "$(stat_of entries)" = 0 ]
}

memory_kib() {
	awk -v key="$1:" '$1 == key { print $2 }' "/proc/$DAEMON/status"
}

is_sanitized() {
	[[ $BUILD = *san ]]
}

# follow FILE OUTPUT returns once the file is open, with the reader's pid in $!.
follow() {
	local fd
	exec {fd}<"$1"
	cat <&"$fd" >"$2" 3>&- &
	CHILDREN+=($!)
	exec {fd}<&-
}

has_marker() {
	grep -q "m $1 " "$2"
}

# Prints "DELIVERED LOST" for numbered markers in text. Fails on a torn or repeated one, or on a
# jump with no loss record before it.
account() {
	awk '
		/^CPU:[0-9]+ \[LOST/ { lost += $3; is_excused = 1; next }
		$(NF - 2) != "m" || $NF != sprintf("ff%06x", 16777215 - $(NF - 1)) { bad = "torn" }
		count && $(NF - 1) <= last { bad = "repeated" }
		count && $(NF - 1) != last + 1 && !is_excused { bad = "unreported gap" }
		bad { print bad ": " $0 >"/dev/stderr"; exit 1 }
		{ last = $(NF - 1) + 0; count++; is_excused = 0 }
		END { if (!bad) print count + 0, lost + 0 }' "$@"
}

assert_equal() {
	[ "$1" = "$2" ] || { printf 'got:      %s\nexpected: %s\n' "$1" "$2" >&2 && return 1; }
}

# assert_total FILE WRITTEN: some were lost, and every one is accounted for.
assert_total() {
	local counts
	counts=$(account "$1")
	assert_equal $((${counts% *} + ${counts#* })) "$2"
	[ "${counts#* }" -gt 0 ]
}

# assert_refused STATUS PATTERN ARGUMENT...: one line, and nothing left behind.
# shellcheck disable=SC2154
assert_refused() {
	run "-$1" "${WRAPPER[@]}" "$HELPER" "${@:3}" 3>&-
	[[ ${#lines[@]} = 1 && $output = "mount.tracefs-view: "*$2* ]] || { echo "$output" && return 1; }
	[ "$(findmnt -n "$M")" = "" ]
}

kernel_text() {
	grep -av '^#' "$@"
}
