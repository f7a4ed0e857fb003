/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Block devices, as /sys shows them. A device number is in the kernel's encoding, as in events. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/array.h"

#define DEVICE_MINOR_BITS 20

struct block_device {
	uint32_t major;
	uint32_t minor;
	char name[NAME_MAX + 1];
	bool has_queue;	 /* without one it gets bios, and never a request */
	bool is_stacked; /* it passes its bios on to other devices, as md and dm do */
};

/* False if there is no such device. A partition is described as its disk is, but for its name. */
bool block_device_describe(uint64_t device, struct block_device *ret);

struct device_list {
	ARRAY_OF(uint32_t);
};

/* Appends the disks that take bios and never make a request, such as brd, zram and pmem. */
int block_devices_without_requests(struct device_list *list);
