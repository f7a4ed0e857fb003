/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads last_boot_info, and puts this boot's tables at the previous boot's addresses. What cannot
 * be placed is left out. Every text ends with a NUL.
 */
#pragma once

#include "base/buf.h"

enum boot {
	BOOT_THIS,
	BOOT_LAST,
	BOOT_EITHER, /* before Linux 6.15, the file cannot tell if the kernel has not moved */
};

enum boot boot_info_classify(const char *info);

struct boot_texts {
	const char *info;
	const char *kallsyms; /* these two are this boot's, from /proc */
	const char *modules;
};

/* These append a table in the kernel's format, and return 0 or -ENOMEM. */
int boot_info_kallsyms(const struct boot_texts *texts, struct buf *out);
int boot_info_printk_formats(const struct boot_texts *texts, const char *formats, struct buf *out);
