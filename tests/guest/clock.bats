#!/usr/bin/env bats
# SPDX-License-Identifier: LGPL-2.1-or-later
# A wrong clock makes every test that traces for a time fail for no visible reason, so this one runs first.
# bats file_tags=guest

@test "the guest's clock keeps time with QEMU's" {
	[ -n "${TFV_GUEST:-}" ]
	rtc=/sys/class/rtc/rtc0/since_epoch
	IFS=. read -r start _ </proc/uptime
	read -r before <$rtc
	sleep 3
	read -r after <$rtc
	IFS=. read -r end _ </proc/uptime
	# Each bound holds however long the guest is kept waiting.
	((3 <= after - before && after - before <= end - start + 1))
}
