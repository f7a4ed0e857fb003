#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# What is committed, cloned, built and installed into scratch roots. The clone is then removed.
# shellcheck disable=SC2034,SC2153 # it cannot see the variables of what is loaded
load ../lib/mount

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	git clone -q "file://$ROOT" source
	(cd source && meson setup build --prefix=/usr --libdir=lib --buildtype=plain -Dtests=false &&
		meson install -C build --destdir ../../meson)
	(cd source && git clean -qxdf && DEB_BUILD_OPTIONS="nocheck parallel=$(nproc)" dpkg-buildpackage -us -uc -b)
	dpkg-deb -x tracefs-view_*.deb deb
	rm -rf source
}

# Runs a script with the helper of one scratch root where mount(8) looks.
with_helper() {
	# shellcheck disable=SC2016
	unshare -m bash -euc 'mount -t overlay -o "lowerdir=$0:/usr/sbin" none /usr/sbin; eval "$1"' "$BATS_FILE_TMPDIR/$1" "$2" 3>&-
}

@test "mount -t and fstab find the installed helper" {
	new_instance
	markers 0 3
	echo "none $M fuse.tracefs-view instance=$NAME,nofail,_netdev,x-systemd.automount 0 0" >fstab
	for directory in meson/usr/sbin deb/sbin; do
		for how in "-t tracefs-view -o instance=$NAME none" "-t fuse.tracefs-view -o instance=$NAME none" "-T fstab"; do
			with_helper "$directory" "mount $how $M; head -n3 $M/cpu0/events; mount -o remount $M; umount $M" >out
			assert_equal "$(account out)" "3 0"
			markers 0 3
		done
	done
}

@test "a program builds against the installed library with pkg-config" {
	root=$BATS_FILE_TMPDIR/meson
	read -ra flags < <(PKG_CONFIG_PATH=$root/usr/lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root pkg-config --cflags --libs tracefs-view)
	cc -Wall -Wextra -Werror "$ROOT/examples/count-events.c" "${flags[@]}"
	LD_LIBRARY_PATH=$root/usr/lib ./a.out "$CAPTURE" history >out
	grep '^[1-9][0-9]* events, 0 gaps' out
}

@test "the exported symbols are those of the version script, the header and the manual" {
	names() { grep -o 'tfv_[a-z_]*' | grep -vxE 'tfv_(source|reader|event|format|field_kind|phase)' | sort -u; }
	nm -D --defined-only "$BATS_FILE_TMPDIR/meson/usr/lib/libtracefs-view.so" >symbols
	run -1 grep -v 'tfv_.*@@TRACEFS_VIEW_\| A TRACEFS_VIEW_' symbols
	for file in lib/api/libtracefs-view.sym include/tracefs-view.h docs/libtracefs-view.3.md; do
		diff <(names <symbols) <(names <"$ROOT/$file")
	done
}

@test "the manual and the completion have every option of --help" {
	cd "$BATS_FILE_TMPDIR/meson/usr/share"
	# shellcheck source=packaging/bash/mount.tracefs-view.bash
	source bash-completion/completions/mount.tracefs-view
	options=$("$HELPER" --help | sed -n 's/^  \([a-z_]*\).*/\1/p')
	[[ $options = *instance*foreground* ]]
	for option in $options; do
		grep -q "$option" man/man8/mount.tracefs-view.8
		grep -q "$option" zsh/site-functions/_mount.tracefs-view || [[ $option = *probe ]]
		COMP_LINE="mount.tracefs-view /mnt -o nommap,$option" COMP_POINT=999 _mount_tracefs_view || true
		[[ ${COMPREPLY[0]} = "nommap,$option"* ]]
	done
	COMP_LINE="mount.tracefs-view /mnt -o enable=irq:*+sched:sched_swi" COMP_POINT=999 _mount_tracefs_view || true
	assert_equal "${COMPREPLY[*]}" sched_switch
}

@test "the installed tfv runs, and completes a path" {
	root=$BATS_FILE_TMPDIR/meson/usr tour=$ROOT/tests/fixtures/tour/events.dat
	export LD_LIBRARY_PATH=$root/lib
	[ -e "$BATS_FILE_TMPDIR/deb/usr/share/man/man1/tfv.1.gz" ]
	"$BATS_FILE_TMPDIR/deb/usr/bin/tfv" -i "$tour" top=1/summary | grep kfree
	# shellcheck source=packaging/bash/tfv.bash
	source "$root/share/bash-completion/completions/tfv"
	complete_to() {
		COMP_LINE="tfv $1" COMP_POINT=999 _tfv "$root/bin/tfv" || true
		assert_equal "${COMPREPLY[*]}" "$2"
	}
	complete_to "-i $tour span=sy" syscall/
	complete_to "-i $tour span=syscall/hist" "syscall/histogram syscall/history syscall/history.jsonl"
	complete_to "-i $tour event=kmalloc/by=bytes_r" bytes_req/
	need_tracefs
	complete_to "start/event=sched_swi" sched_switch/
	complete_to "span=block/summ" block/summary
}

@test "Tab completes a path in bash and in zsh, on a mount and for tfv" {
	root=$BATS_FILE_TMPDIR/deb/usr
	mount_at "$M" "$ROOT/tests/fixtures/tour/events.dat"
	cp "$ROOT/tests/fixtures/tour/events.dat" t.dat
	for shell in bash zsh; do
		PATH=$root/bin:$PATH LD_LIBRARY_PATH=$BATS_FILE_TMPDIR/meson/usr/lib "$CHECKS/type-into" $shell "$root/share" \
			'cat m/span/runq\t/by\=comm/top\=1/summ\t >1' \
			"cat >2 'm/span=runqueue/by=comm/top=1/summ\\t" \
			'tfv >3 -i t.dat span=runq\tby=com\ttop=1/summ\t'
		cat "$M/span=runqueue/by=comm/top=1/summary" >expected
		for answer in 1 2 3; do cmp expected $answer; done
		rm 1 2 3
	done
}

@test "the package has every page of the manual, for man and apropos" {
	cd "$BATS_FILE_TMPDIR/deb/usr/share/man"
	for page in tfv tracefs-view mount.tracefs-view tracefs-view-tutorial tracefs-view-recipes; do
		lexgrog "$(man -M "$PWD" -w $page)" | grep -F ": \"$page - "
		assert_equal "$(MANWIDTH=80 man -M "$PWD" --warnings $page 2>&1 >/dev/null)" ""
	done
	LC_ALL=C.UTF-8 man -M "$PWD" tfv | grep -F -- "tfv -o calls span=syscall/'filter=ret<0'/events -- make"
}

@test "the packages are clean under lintian, and the mount unit is not enabled" {
	cd "$BATS_FILE_TMPDIR"
	lintian --allow-root --fail-on error,warning ./*.changes
	[ -e deb/lib/systemd/system/run-trace.mount ]
	[ "$(find deb -name '*.wants')" = "" ]
	# It is postinst that enables and starts a unit. This guard keeps it to one that was enabled before.
	dpkg-deb -I tracefs-view_*.deb postinst >script
	grep -q 'if deb-systemd-helper debian-installed .run-trace.mount' script
	run -1 grep deb-systemd-invoke script
}
