/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sample as an event, such as sample:cpu-clock. Its stacks follow it: see stack_record.h. */
#pragma once

#include "decode/catalog.h"

#define SAMPLE_RECORD_SIZE (RECORD_HEADER_SIZE + 16)

/* @name is perf's for the counter. */
int sample_add_type(struct catalog *catalog, const char *name, uint16_t id, struct error *error);

/* Writes a record of the type @id. @period is in the counter's unit, which for a clock is ns. */
void sample_write(struct abi abi, uint16_t id, int32_t pid, uint64_t ip, uint64_t period,
		  uint8_t out[SAMPLE_RECORD_SIZE]);
