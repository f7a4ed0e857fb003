// SPDX-License-Identifier: LGPL-2.1-or-later
/* span=block. The events do not identify a request, so its device and first sector have to. */
#include "stage/span/matcher.h"

#define SECTOR_SIZE 512

enum {
	DEVICE,
	SECTOR,
	SECTOR_COUNT,
	RWBS,
	BYTES,
	ERROR = BYTES
};

struct request_key {
	uint64_t device;
	uint64_t sector;
	char rwbs[16]; /* only of one that has no sectors, such as a flush */
};

/* The tag is its length, which a completion in part does not have. */
static struct request_key identify(struct edge *edge)
{
	struct request_key key = { edge_number(edge, DEVICE), edge_number(edge, SECTOR), "" };
	struct bytes rwbs = edge_text(edge, RWBS);

	edge->tag = key.sector == UINT64_MAX ? 0 : edge_number(edge, SECTOR_COUNT);
	if (!edge->tag) {
		key.sector = 0;
		if (rwbs.len)
			memcpy(key.rwbs, rwbs.data, MIN(rwbs.len, sizeof(key.rwbs)));
	}
	return key;
}

/* While two requests have one key, there is no telling which a completion is for. */
static void issue(struct matcher *matcher, struct edge *edge)
{
	struct request_key key = identify(edge);
	struct slot *slot = slot_get(matcher, KEY(key));

	if (!slot)
		return;
	slot->owed_ends += slot->depth;
	pairing_give_up_all(&matcher->pairing, slot);
	if (slot->owed_ends) {
		slot->owed_ends++;
		matcher->pairing.unpaired++;
	} else {
		span_begin(matcher, slot, edge);
	}
}

/* The slot of the request that @edge takes off the device, if that one can be told. */
static struct slot *take_back(struct matcher *matcher, struct edge *edge)
{
	struct request_key key = identify(edge);
	struct slot *slot = slot_find(matcher, KEY(key));

	if (slot && slot->owed_ends)
		slot->owed_ends--;
	else if (slot && slot->innermost && slot->innermost->edge.tag != edge->tag)
		pairing_give_up(&matcher->pairing, slot);
	return slot && slot->innermost ? slot : NULL;
}

static void requeue(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = take_back(matcher, edge);

	if (slot)
		pairing_close(&matcher->pairing, slot);
}

static void complete(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = take_back(matcher, edge);
	const struct edge *issued;
	struct span *span;

	if (!slot)
		return;
	span = span_to(matcher, slot, edge);
	issued = &span->beginning->edge;
	span->values[0].number = edge_number(issued, DEVICE);
	span->values[1].number = edge_number(issued, SECTOR);
	span->values[2].number = edge_number(issued, BYTES) ?: issued->tag * SECTOR_SIZE;
	span->values[3].text = edge_text(issued, RWBS);
	span->values[4].number = edge_number(edge, ERROR);
	span_end(matcher, slot, span);
}

#define REQUEST_FIELDS "dev", "sector", "nr_sector", "rwbs"

const struct kind block_kind = {
	&(const struct span_shape){
		{ "unsigned int dev", "u64 sector", "unsigned int bytes", "__data_loc char[] rwbs",
		  "int error" },
		"dev=%u,%u sector=%llu bytes=%u rwbs=%s error=%d",
		.arguments = ", REC->dev >> 20, REC->dev & 0xfffff, REC->sector, REC->bytes, __get_str(rwbs), REC->error" },
	{ "block:block_rq_issue", "block:block_rq_complete" },
	.has_many_keys = true,
	.reach = REACHES_ANY_TASK,
	.rules = {
		{ "block:block_rq_issue", BEGINS, issue, .fields = { REQUEST_FIELDS, "bytes|" } },
		{ "block:block_rq_complete", ENDS, complete, .fields = { REQUEST_FIELDS, "error|errors|" } },
		{ "block:block_rq_requeue", 0, requeue, .fields = { REQUEST_FIELDS } },
	},
};
