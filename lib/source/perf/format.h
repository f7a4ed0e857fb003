// SPDX-License-Identifier: LGPL-2.1-or-later
/* What perf itself adds to <linux/perf_event.h>, as its perf.data-file-format.txt describes. */
#pragma once

#include <linux/perf_event.h>

#include "block/clock.h"
#include "decode/record.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", in the file's byte order */
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_FILE_HEADER_SIZE 104
#define PERF_SECTION_SIZE 16 /* an offset and a size */
#define PERF_FEATURE_COUNT 256
#define PERF_CLOCK_DATA_VERSION 1

enum perf_own_record {
	PERF_OWN_FIRST = 64,
	PERF_OWN_ATTRIBUTE = 64,
	PERF_OWN_TRACING_DATA = 66,
	PERF_OWN_BUILD_ID = 67,
	PERF_OWN_FINISHED_ROUND = 68,
	PERF_OWN_ID_INDEX = 69,
	PERF_OWN_AUXTRACE = 71,
	PERF_OWN_EVENT_UPDATE = 78,
	PERF_OWN_FEATURE = 80,
	PERF_OWN_COMPRESSED = 81,
	PERF_OWN_COMPRESSED_PADDED = 83,

	SIMPLEPERF_KERNEL_SYMBOLS = 32769,
	SIMPLEPERF_SPLIT = 32772, /* a piece of a record that is too large for its header */
	SIMPLEPERF_SPLIT_END = 32773,
	SIMPLEPERF_EVENT_IDS = 32774,
	SIMPLEPERF_TRACING_DATA = 32777,
};

enum perf_feature {
	PERF_FEATURE_TRACING_DATA = 1,
	PERF_FEATURE_BUILD_IDS = 2,
	PERF_FEATURE_HOST_NAME = 3,
	PERF_FEATURE_RELEASE = 4,
	PERF_FEATURE_ARCHITECTURE = 6,
	PERF_FEATURE_CPU_COUNTS = 7,
	PERF_FEATURE_COMMAND_LINE = 11,
	PERF_FEATURE_EVENT_NAMES = 12,
	PERF_FEATURE_DIRECTORY = 24,
	PERF_FEATURE_CLOCK_DATA = 29,

	SIMPLEPERF_FEATURE_FILES = 128,
	SIMPLEPERF_FEATURE_META_INFO = 129,
	SIMPLEPERF_FEATURE_FILES_2 = 132,
};

#define PERF_UPDATE_OF_NAME 2 /* what a PERF_OWN_EVENT_UPDATE is of */

#define PERF_MAP_HAS_BUILD_ID (1U << 14) /* PERF_RECORD_MISC_MMAP_BUILD_ID */
#define PERF_MAP_BUILD_ID_SIZE 20

/* In our own exports, a mapping's protection has the id of its object from this bit on. */
#define PERF_EXPORTED_OBJECT_SHIFT 12
/* The bits of the id that do not fit there are in its flags. */
#define PERF_EXPORTED_OBJECT_HIGH_BITS 0xfff00000

/* What the kernel's map and build-id are listed under. */
#define PERF_KERNEL_NAME "[kernel.kallsyms]"

/* Since Linux 6.19, a sample's chain may end in this mark and a cookie. The record has the rest. */
#define PERF_DEFERRED_MARK ((uint64_t)-640)
#define PERF_DEFERRED_RECORD 22

/* The bit-fields of struct perf_event_attr, by their place. */
enum perf_flag {
	PERF_ATTR_INHERIT = 1,
	PERF_ATTR_EXCLUDE_USER = 4,
	PERF_ATTR_EXCLUDE_KERNEL = 5,
	PERF_ATTR_EXCLUDE_HYPERVISOR = 6,
	PERF_ATTR_FREQ = 10,
	PERF_ATTR_PRECISE_IP = 15, /* two bits */
	PERF_ATTR_SAMPLE_ID_ALL = 18,
	PERF_ATTR_USE_CLOCKID = 25,
	PERF_ATTR_CONTEXT_SWITCH = 26,
	PERF_ATTR_WRITE_BACKWARD = 27,
};

#define PERF_ATTR_FLAGS_OFFSET 40

/* A big-endian compiler fills bit-fields from the top. */
static inline uint64_t perf_flag_mask(struct abi abi, enum perf_flag flag)
{
	return UINT64_C(1) << (abi.big_endian ? 63 - flag : flag);
}

#define PERF_NO_CLOCKID (-1)

/* These two give perf's own clock for any that has no counterpart. */
struct trace_clock perf_clock_of(int32_t clockid);
int32_t perf_clockid_of(struct trace_clock clock);
