/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A trace.dat file as a source. */
#pragma once

#include "source/saved/tracing_data.h"

#define DAT_TAG_SIZE 10
#define DAT_OPTIONS_TAG "options  "
#define DAT_DATA_TAG "flyrecord"

/* In our own exports, this instance has the top level's perf buffers. */
#define DAT_SAMPLES_INSTANCE "samples"

/* In version 7, an option that locates a section has that section's id. */
enum dat_option {
	DAT_OPTION_DONE = 0,
	DAT_OPTION_DATE = 1,
	DAT_OPTION_BUFFER = 3,
	DAT_OPTION_CLOCK = 4,
	DAT_OPTION_UNAME = 5,
	DAT_OPTION_OFFSET = 7,
	DAT_OPTION_TIME_SHIFT = 12,
	DAT_OPTION_TSC_TO_NS = 14,
	DAT_OPTION_HEADERS = 16,
	DAT_OPTION_FTRACE_FORMATS = 17,
	DAT_OPTION_EVENT_FORMATS = 18,
	DAT_OPTION_KALLSYMS = 19,
	DAT_OPTION_PRINTK_FORMATS = 20,
	DAT_OPTION_CMDLINES = 21,
	DAT_OPTION_BUFFER_TEXT = 22,
	DAT_OPTION_BTF = 23,
	DAT_OPTION_LAST_BOOT = 24,
	DAT_OPTION_MODULES = 25,
};

/* Takes @fd, a regular file that starts with TRACING_DATA_MAGIC, even on failure. @path is for
 * messages. */
int dat_open(int fd, const char *path, struct error_log *log, struct source **ret,
	     struct error *error);
