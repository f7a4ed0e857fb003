// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/helpers/scsi.h"

#include <inttypes.h>

#define MAX_COMMAND_SIZE 32
#define MAX_OPERANDS 5
#define VARIABLE_LENGTH 0x7f
#define WRITE_ATOMIC_16 0x9c

/* Big-endian, from byte @at: @bits of it, which leave @shift unused in its last byte. */
struct operand {
	const char *name;
	uint8_t at, bits, shift;
	uint64_t (*adjust)(uint64_t value);
};

struct command {
	uint8_t opcodes[3];
	uint8_t action;
	const char *action_name; /* NULL if the operation code says it all */
	struct operand operands[MAX_OPERANDS];
};

static uint64_t zero_is_256(uint64_t blocks)
{
	return blocks ?: 256;
}

static uint64_t count_descriptors(uint64_t list_size)
{
	return (uint32_t)(list_size - 8) / 16;
}

/* clang-format off */
#define PROTECT(at) { "protect", at, 3, .shift = 5 }
#define UNMAP(at) { "unmap", at, 1, .shift = 3 }
#define BLOCKS_10 { "lba", 2, .bits = 32 }, { "txlen", 7, .bits = 16 }, PROTECT(1)
#define BLOCKS_16 { "lba", 2, .bits = 64 }, { "txlen", 10, .bits = 32 }, PROTECT(1)
#define BLOCKS_32 { "lba", 12, .bits = 64 }, { "txlen", 28, .bits = 32 }, PROTECT(10), { "ei_lbrt", 20, .bits = 32 }
#define QUERY_16 { "lba", 2, .bits = 64 }, { "alloc_len", 10, .bits = 32 }
#define QUERY_12 { "alloc_len", 6, .bits = 32 }
#define ZONE { "zone", 2, .bits = 64 }, { "all", 14, .bits = 1 }

static const struct command commands[] = {
	{ { 0x08, 0x0a }, .operands = { { "lba", 1, .bits = 21 }, { "txlen", 4, 8, .adjust = zero_is_256 } } },
	{ { 0x28, 0x2a, 0x2f }, .operands = { BLOCKS_10 } },
	{ { 0x41 }, .operands = { BLOCKS_10, UNMAP(1) } },
	{ { 0x42 }, .operands = { { "regions", 7, 16, .adjust = count_descriptors } } },
	{ { 0x7f }, 0x09, "READ_32", { BLOCKS_32 } },
	{ { 0x7f }, 0x0a, "VERIFY_32", { BLOCKS_32 } },
	{ { 0x7f }, 0x0b, "WRITE_32", { BLOCKS_32 } },
	{ { 0x7f }, 0x0d, "WRITE_SAME_32", { BLOCKS_32, UNMAP(10) } },
	{ { 0x88, 0x8a, 0x8f }, .operands = { BLOCKS_16 } },
	{ { 0x93 }, .operands = { BLOCKS_16, UNMAP(1) } },
	{ { 0x94 }, 0x01, "CLOSE_ZONE", { ZONE } },
	{ { 0x94 }, 0x02, "FINISH_ZONE", { ZONE } },
	{ { 0x94 }, 0x03, "OPEN_ZONE", { ZONE } },
	{ { 0x94 }, 0x04, "RESET_WRITE_POINTER", { ZONE } },
	{ { 0x95 }, 0x00, "REPORT_ZONES",
	  { { "zone", 2, .bits = 64 }, { "alloc_len", 10, .bits = 32 }, { "options", 14, .bits = 6 }, { "partial", 14, 1, .shift = 7 } } },
	{ { 0x9e }, 0x10, "READ_CAPACITY_16", { QUERY_16 } },
	{ { 0x9e }, 0x12, "GET_LBA_STATUS", { QUERY_16 } },
	{ { 0xa3 }, 0x05, "REPORT_IDENTIFYING_INFORMATION", { QUERY_12 } },
	{ { 0xa3 }, 0x0a, "REPORT_TARGET_PORT_GROUPS", { QUERY_12 } },
	{ { 0xa3 }, 0x0b, "REPORT_ALIASES", { QUERY_12 } },
	{ { 0xa3 }, 0x0c, "REPORT_SUPPORTED_OPERATION_CODES", { QUERY_12 } },
	{ { 0xa3 }, 0x0d, "REPORT_SUPPORTED_TASK_MANAGEMENT_FUNCTIONS", { QUERY_12 } },
	{ { 0xa3 }, 0x0e, "REPORT_PRIORITY", { QUERY_12 } },
	{ { 0xa3 }, 0x0f, "REPORT_TIMESTAMP", { QUERY_12 } },
	{ { 0xa3 }, 0x10, "MANAGEMENT_PROTOCOL_IN", { QUERY_12 } },
	{ { 0xa4 }, 0x06, "SET_IDENTIFYING_INFORMATION", { QUERY_12 } },
	{ { 0xa4 }, 0x0a, "SET_TARGET_PORT_GROUPS", { QUERY_12 } },
	{ { 0xa4 }, 0x0b, "CHANGE_ALIASES", { QUERY_12 } },
	{ { 0xa4 }, 0x0e, "SET_PRIORITY", { QUERY_12 } },
	{ { 0xa4 }, 0x0f, "SET_TIMESTAMP", { QUERY_12 } },
	{ { 0xa4 }, 0x10, "MANAGEMENT_PROTOCOL_OUT", { QUERY_12 } },
	{ { 0xa8, 0xaa, 0xaf }, .operands = { { "lba", 2, .bits = 32 }, { "txlen", 6, .bits = 32 }, PROTECT(1) } },
};
/* clang-format on */

static uint64_t read_operand(const uint8_t *block, struct operand operand)
{
	uint64_t value = 0;

	for (int i = 0; 8 * i < operand.bits; i++)
		value = value << 8 | block[operand.at + i];
	value >>= operand.shift;
	if (operand.bits < 64)
		value &= (UINT64_C(1) << operand.bits) - 1;
	return operand.adjust ? operand.adjust(value) : value;
}

static void describe(const struct command *command, const uint8_t *block, struct buf *out)
{
	buf_add_str(out, command->action_name ?: "");
	for (size_t i = 0; i < MAX_OPERANDS && command->operands[i].name; i++)
		buf_printf(out, "%s%s=%" PRIu64, i || command->action_name ? " " : "",
			   command->operands[i].name, read_operand(block, command->operands[i]));
}

bool scsi_describe(struct bytes bytes, struct buf *out)
{
	uint8_t block[MAX_COMMAND_SIZE] = { 0 };
	bool has_actions = false;
	uint64_t action;

	memcpy(block, bytes.data, MIN(bytes.len, sizeof(block)));
	if (block[0] == WRITE_ATOMIC_16)
		return false;
	action = read_operand(block, block[0] == VARIABLE_LENGTH ?
					     (struct operand){ "", 8, .bits = 16 } :
					     (struct operand){ "", 1, .bits = 5 });
	for (const struct command *row = commands;
	     block[0] && row < commands + ARRAY_SIZE(commands); row++) {
		if (!memchr(row->opcodes, block[0], sizeof(row->opcodes)))
			continue;
		if (!row->action_name || row->action == action) {
			describe(row, block, out);
			return true;
		}
		has_actions = true;
	}
	buf_add_str(out, has_actions && block[0] != VARIABLE_LENGTH ? "UNKNOWN" : "-");
	return true;
}

bool scsi_find_enum(const char *name, size_t len, uint64_t *ret)
{
	/* clang-format off */
	static const char *const names[][0x41] = {
		{ "SCSI_PROT_NORMAL", "SCSI_PROT_READ_INSERT", "SCSI_PROT_WRITE_STRIP",
		  "SCSI_PROT_READ_STRIP", "SCSI_PROT_WRITE_INSERT", "SCSI_PROT_READ_PASS",
		  "SCSI_PROT_WRITE_PASS" },
		{ "DID_OK", "DID_NO_CONNECT", "DID_BUS_BUSY", "DID_TIME_OUT", "DID_BAD_TARGET",
		  "DID_ABORT", "DID_PARITY", "DID_ERROR", "DID_RESET", "DID_BAD_INTR",
		  "DID_PASSTHROUGH", "DID_SOFT_ERROR", "DID_IMM_RETRY", "DID_REQUEUE",
		  "DID_TRANSPORT_DISRUPTED", "DID_TRANSPORT_FAILFAST",
		  [0x14] = "DID_TRANSPORT_MARGINAL" },
		{ "SAM_STAT_GOOD", [0x02] = "SAM_STAT_CHECK_CONDITION",
		  [0x04] = "SAM_STAT_CONDITION_MET", [0x08] = "SAM_STAT_BUSY",
		  [0x10] = "SAM_STAT_INTERMEDIATE", [0x14] = "SAM_STAT_INTERMEDIATE_CONDITION_MET",
		  [0x18] = "SAM_STAT_RESERVATION_CONFLICT", [0x22] = "SAM_STAT_COMMAND_TERMINATED",
		  [0x28] = "SAM_STAT_TASK_SET_FULL", [0x30] = "SAM_STAT_ACA_ACTIVE",
		  [0x40] = "SAM_STAT_TASK_ABORTED" },
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (*ret = 0; *ret < ARRAY_SIZE(*names); ++*ret)
			if (names[i][*ret] && strlen(names[i][*ret]) == len &&
			    !memcmp(names[i][*ret], name, len))
				return true;
	return false;
}
