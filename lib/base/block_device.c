// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/block_device.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/parse.h"

#define DEVICES "/sys/dev/block/"

static bool has_entry(const char *directory, const char *pattern)
{
	char path[PATH_MAX];
	glob_t found = { 0 };
	bool has;

	snprintf(path, sizeof(path), "%s/%s", directory, pattern);
	has = !glob(path, GLOB_NOSORT, NULL, &found);
	globfree(&found);
	return has;
}

bool block_device_describe(uint64_t device, struct block_device *ret)
{
	char link[sizeof(DEVICES) + 32];
	auto_free char *path = NULL;

	if (device > UINT32_MAX)
		return false;
	ret->major = device >> DEVICE_MINOR_BITS;
	ret->minor = device & ((1 << DEVICE_MINOR_BITS) - 1);
	snprintf(link, sizeof(link), DEVICES "%u:%u", ret->major, ret->minor);
	path = realpath(link, NULL);
	if (!path)
		return false;
	snprintf(ret->name, sizeof(ret->name), "%s", basename(path));
	if (has_entry(link, "partition"))
		stpcpy(link + strlen(link), "/..");
	ret->has_queue = has_entry(link, "mq");
	/*
	 * An NVMe namespace with no queue passes its bios to hidden disks, which slaves/ does not
	 * list.
	 */
	ret->is_stacked =
		has_entry(link, "slaves/*") || (!ret->has_queue && skip_prefix(ret->name, "nvme"));
	return true;
}

static bool parse_device(const char *text, uint64_t *ret)
{
	uint64_t major, minor;

	if (!parse_digits(&text, 10, &major) || *text != ':' || !parse_number(text + 1, &minor))
		return false;
	*ret = major << DEVICE_MINOR_BITS | minor;
	return true;
}

int block_devices_without_requests(struct device_list *list)
{
	glob_t found = { 0 };
	int err = glob(DEVICES "*", GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE ? -ENOMEM : 0;

	for (size_t i = 0; !err && i < found.gl_pathc; i++) {
		const char *link = found.gl_pathv[i];
		struct block_device disk;
		uint64_t device;

		if (has_entry(link, "mq") || has_entry(link, "partition") ||
		    !parse_device(basename(link), &device) || !block_device_describe(device, &disk))
			continue;
		if (!disk.is_stacked && !array_add(list, (uint32_t)device))
			err = -ENOMEM;
	}
	globfree(&found);
	return err;
}
