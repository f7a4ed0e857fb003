// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The records that come beside samples, and tell of tasks and their mappings. Each call takes what
 * follows a record's header, and passes over a record that is not for it, or is too short.
 */
#pragma once

#include "program/address_spaces.h"
#include "program/files.h"
#include "source/perf/format.h"
#include "task/store.h"

struct side_band_map {
	struct mapped_file file; /* it points into the record */
	uint64_t offset;
	uint32_t protection, flags; /* 0 if the record does not say */
	bool is_code;
	bool is_kernel; /* or a module: perf makes these up */
};

/* For MMAP and MMAP2. A guest's mappings are passed over. */
bool side_band_parse_map(struct abi abi, struct perf_event_header header, struct bytes body,
			 struct side_band_map *ret);

/* These two are for COMM, FORK and EXIT. */
int side_band_tell_tasks(struct task_store *tasks, struct abi abi, struct perf_event_header header,
			 struct bytes body, uint64_t time);
int side_band_tell_spaces(struct address_spaces *spaces, struct abi abi,
			  struct perf_event_header header, struct bytes body);
