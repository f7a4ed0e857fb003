/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the header of a trace.dat says, in either version. */
#pragma once

#include <limits.h>

#include "base/array.h"
#include "source/dat/dat.h"
#include "source/dat/times.h"

#define DAT_MAX_INSTANCES 1024

struct dat_cpu {
	uint32_t number;
	uint64_t offset;
	uint64_t size;
};

struct dat_buffer {
	char name[NAME_MAX + 1]; /* empty for the top level */
	struct trace_clock clock;
	uint32_t page_size;
	bool is_compressed;
	uint64_t v6_offset;	    /* of an instance's table of CPUs */
	ARRAY(struct dat_cpu) cpus; /* by rising number, with none twice */
};

/* All zeroes is an empty one. */
struct dat_header {
	struct input file;
	struct tracing_data data;
	ARRAY(struct dat_buffer) buffers; /* the first is the top level */

	char machine[MACHINE_NAME_SIZE];
	struct dat_times times;
	struct buf btf;
	struct buf
		last_boots; /* each is an instance's name, a colon, its last_boot_info and a NUL */
	struct buf modules; /* as in /proc */

	const char *damage; /* why some of it was skipped, or NULL */
};

/* Returns why the file cannot be used at all, or NULL. */
const char *dat_parse(int fd, struct dat_header *header);
void dat_header_deinit(struct dat_header *header);
