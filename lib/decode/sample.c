// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/sample.h"

#define IP_AT RECORD_HEADER_SIZE
#define PERIOD_AT (IP_AT + 8)

int sample_add_type(struct catalog *catalog, const char *name, uint16_t id, struct error *error)
{
	auto_type_builder struct type_builder type;

	type_builder_init(&type, catalog->abi, SAMPLE_SYSTEM, name);
	type_builder_add(&type, "u64", "ip", IP_AT, 8);
	type_builder_add(&type, "u64", "period", PERIOD_AT, 8);
	buf_add_str(&type.print_format, "\"ip=0x%llx period=%llu\", REC->ip, REC->period");
	return catalog_add_built(catalog, &type, id, NULL, error);
}

void sample_write(struct abi abi, uint16_t id, int32_t pid, uint64_t ip, uint64_t period,
		  uint8_t out[SAMPLE_RECORD_SIZE])
{
	memset(out, 0, RECORD_HEADER_SIZE);
	store_u16(abi, out, id);
	store_u32(abi, out + USUAL_PID_OFFSET, pid);
	store_u64(abi, out + IP_AT, ip);
	store_u64(abi, out + PERIOD_AT, period);
}
