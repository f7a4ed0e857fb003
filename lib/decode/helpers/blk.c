// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/helpers/blk.h"

#include <inttypes.h>
#include <linux/blktrace_api.h>

#include "decode/print/conversion.h"

#define SECTOR_OFFSET 16
#define BYTES_OFFSET 24
#define CGROUP_FLAG 0x100 /* the payload starts with a cgroup's id */
#define MINOR_BITS 20

/* Where the other members are. Linux 6.19 widened the action. */
static const struct layout {
	uint8_t action, action_size, device, error, payload_len, size;
} narrow = { 28, 4, 36, 44, 46, 48 }, wide = { 32, 8, 40, 48, 50, 64 };

static const struct abi network_order = { .big_endian = true };

struct request {
	uint64_t sector;
	uint32_t bytes;
	uint64_t categories;
	uint16_t action;
	uint32_t device;
	uint16_t error;
	const uint8_t *cgroup; /* or NULL */
	struct bytes payload;
};

uint16_t blk_find_id(struct catalog *catalog)
{
	for (uint16_t id = BLK_OLD_ID; id <= BLK_OLD_ID + 1; id++) {
		const struct event_type *before = catalog_find(catalog, id - 1, UINT32_MAX);

		if (before && before->stack == STACK_USER)
			return id;
	}
	return 0;
}

int blk_add_format(struct catalog *catalog, uint16_t id, struct error *error)
{
	auto_type_builder struct type_builder type = { 0 };

	if (!id || catalog_find(catalog, id, UINT32_MAX))
		return 0;
	type_builder_init(&type, catalog->abi, "ftrace", BLK_EVENT);
	type_builder_add(&type, "u64", "sector", SECTOR_OFFSET, 8);
	type_builder_add(&type, "u32", "bytes", BYTES_OFFSET, 4);
	type_builder_add_array(&type, "u8", "request", BYTES_OFFSET + 4, 0);
	buf_add_str(&type.print_format, "\"sector=%llu bytes=%u\", REC->sector, REC->bytes");
	return catalog_add_built(catalog, &type, id, NULL, error);
}

static bool fits(const struct evaluation *eval, const struct layout *layout)
{
	const struct record *record = &eval->record;

	return record->size >= layout->size &&
	       record->size - layout->size -
			       load_u16(eval->abi, record->data + layout->payload_len) <
		       sizeof(uint64_t);
}

static bool read_request(const struct evaluation *eval, struct request *ret)
{
	const struct layout *layout = fits(eval, &narrow) ? &narrow : &wide;
	const uint8_t *data = eval->record.data;
	struct abi abi = eval->abi;
	uint64_t action;

	if (!fits(eval, layout))
		return false;
	action = load_uint(abi, data + layout->action, layout->action_size);
	*ret = (struct request){
		.sector = load_u64(abi, data + SECTOR_OFFSET),
		.bytes = load_u32(abi, data + BYTES_OFFSET),
		.categories = action >> BLK_TC_SHIFT,
		.action = action & ~CGROUP_FLAG,
		.device = load_u32(abi, data + layout->device),
		.error = load_u16(abi, data + layout->error),
		.payload = { data + layout->size, load_u16(abi, data + layout->payload_len) },
	};
	if (!(action & CGROUP_FLAG))
		return true;
	if (ret->payload.len < sizeof(uint64_t))
		return false;
	ret->cgroup = ret->payload.data;
	ret->payload.data += sizeof(uint64_t);
	ret->payload.len -= sizeof(uint64_t);
	return true;
}

static void add_head(struct evaluation *eval, const struct request *request, const char *action)
{
	uint64_t categories = request->categories;
	char rwbs[8] = "F", *to = rwbs + !!(categories & BLK_TC_FLUSH);

	*to++ = (char)(categories & BLK_TC_DISCARD ? 'D' :
		       categories & BLK_TC_WRITE   ? 'W' :
		       request->bytes		   ? 'R' :
						     'N');
	to = stpcpy(to, categories & BLK_TC_FUA ? "F" : "");
	to = stpcpy(to, categories & BLK_TC_AHEAD ? "A" : "");
	to = stpcpy(to, categories & BLK_TC_SYNC ? "S" : "");
	stpcpy(to, categories & BLK_TC_META ? "M" : "");

	buf_printf(eval->out, "%3u,%-3u ", request->device >> MINOR_BITS,
		   request->device % (1U << MINOR_BITS));
	if (request->cgroup) {
		uint64_t id = load_u64(eval->abi, request->cgroup);

		buf_printf(eval->out, "%" PRIx32 ",%" PRIx64 " ", (uint32_t)id, id >> 32);
	}
	buf_printf(eval->out, "%2s %3s ", action, rwbs);
}

/* A command that bypasses the filesystem is shown up to its first trailing zero. */
static void add_command(struct buf *out, struct bytes command)
{
	size_t len = command.len;

	while (len && !command.data[len - 1])
		len--;
	len = MIN(len + 1, command.len);
	if (!len)
		return;
	buf_add_char(out, '(');
	add_hex_bytes(out, command.data, len, ' ');
	buf_add_str(out, len < command.len ? " ..) " : ") ");
}

static void add_extent(struct buf *out, const struct request *request, bool has_ended)
{
	if (request->categories & BLK_TC_PC) {
		if (!has_ended)
			buf_printf(out, "%u ", request->bytes);
		add_command(out, request->payload);
	} else if (request->bytes >> 9) {
		buf_printf(out, "%" PRIu64 " + %u ", request->sector, request->bytes >> 9);
	} else if (has_ended) {
		buf_printf(out, "%" PRIu64 " ", request->sector);
	}
}

static void add_details(struct evaluation *eval, const struct request *request, char action)
{
	const uint8_t *payload = request->payload.data;
	const char *comm = eval->context.comm;
	struct buf *out = eval->out;

	if (request->payload.len < (action == 'A' ? 16 : strchr("UX", action) ? 8 : 0)) {
		eval_fail(eval, FAULT_SHORT_RECORD);
	} else if (action == 'A') {
		uint32_t from = load_u32(network_order, payload);

		buf_printf(out, "%" PRIu64 " + %u <- (%u,%u) %" PRIu64, request->sector,
			   request->bytes >> 9, from >> MINOR_BITS, from % (1U << MINOR_BITS),
			   load_u64(network_order, payload + 8));
	} else if (action == 'U') {
		buf_printf(out, "[%s] %" PRIu64, comm, load_u64(network_order, payload));
	} else if (action == 'X') {
		buf_printf(out, "%" PRIu64 " / %" PRIu64 " [%s]", request->sector,
			   load_u64(network_order, payload), comm);
	} else if (action == 'R' || action == 'C') {
		add_extent(out, request, true);
		buf_printf(out, "[%u]", request->error);
	} else {
		add_extent(out, request, false);
		buf_printf(out, "[%s]", comm);
	}
}

void print_blk(struct evaluation *eval)
{
	/* By enum blktrace_act, which counts from 1. */
	static const char actions[][3] = { "Q", "M", "F",  "G", "S", "R", "D", "C",
					   "P", "U", "UT", "I", "X", "B", "A" };
	struct request request;

	if (!read_request(eval, &request)) {
		eval_fail(eval, FAULT_SHORT_RECORD);
	} else if (request.categories == BLK_TC_NOTIFY && request.action == __BLK_TN_MESSAGE) {
		add_head(eval, &request, "m");
		buf_add(eval->out, request.payload.data, request.payload.len);
	} else if (request.action - 1U >= ARRAY_SIZE(actions) || request.categories > UINT16_MAX) {
		eval_fail(eval, NULL);
	} else {
		add_head(eval, &request, actions[request.action - 1]);
		add_details(eval, &request, *actions[request.action - 1]);
	}
}
