// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * span=block. The events do not identify a request, so its device, operation and first sector have
 * to. The tag of a beginning is its length. Its note is how long its key had been quiet, if that
 * suggests that the requests before it will never complete.
 */
#include "stage/span/matcher.h"

#define SECTOR_SIZE 512

/* A request is taken for lost once it is this old, and this many times as old as the next takes. */
#define LOST_AFTER_NS 1000000000
#define LOST_RATIO 10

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
	char rwbs[16]; /* all of it for one that has no sectors, such as a flush; else its operation
			*/
};

static struct request_key identify(struct edge *edge)
{
	struct request_key key = { edge_number(edge, DEVICE), edge_number(edge, SECTOR), "" };
	struct bytes rwbs = edge_text(edge, RWBS);

	edge->tag = key.sector == UINT64_MAX ? 0 : edge_number(edge, SECTOR_COUNT);
	if (!edge->tag)
		key.sector = 0;
	if (!rwbs.len)
		return key;
	/* An F before the operation asks for a flush first. */
	if (edge->tag)
		key.rwbs[0] = (char)rwbs.data[rwbs.len > 1 && *rwbs.data == 'F'];
	else
		memcpy(key.rwbs, rwbs.data, MIN(rwbs.len, sizeof(key.rwbs)));
	return key;
}

static bool is_in_flight(const struct slot *slot)
{
	return slot && (slot->innermost || slot->owed_ends);
}

static void give_up_but_expect(struct matcher *matcher, struct slot *slot)
{
	slot->owed_ends += slot->depth;
	pairing_give_up_all(&matcher->pairing, slot);
}

/* While two requests have one key, there is no telling which a completion is for. */
static void issue(struct matcher *matcher, struct edge *edge)
{
	struct request_key key = identify(edge);
	struct slot *slot = slot_get(matcher, KEY(key));
	struct open_span *request;
	int64_t quiet;

	if (!slot)
		return;
	quiet = (int64_t)(edge->time - slot->state.last_issue);
	slot->state.last_issue = edge->time;
	give_up_but_expect(matcher, slot);
	if (slot->owed_ends && (quiet < LOST_AFTER_NS || !matcher->clock.in_nanoseconds)) {
		slot->owed_ends++;
		span_give_up_edge(matcher, edge);
		return;
	}
	request = span_begin(matcher, slot, edge);
	if (request)
		request->note = quiet;
}

/*
 * A zone append is issued at the start of its zone, and completes at the sector that the device
 * chose. A zone's size is a power of two. Older kernels have no letter for it, and show N.
 */
static struct slot *find_in_flight(struct matcher *matcher, struct request_key key)
{
	struct slot *slot = slot_find(matcher, KEY(key));
	bool may_be_append = key.rwbs[0] == 'Z' || key.rwbs[0] == 'N';

	while (!is_in_flight(slot) && may_be_append && key.sector) {
		key.sector &= key.sector - 1;
		slot = slot_find(matcher, KEY(key));
	}
	return is_in_flight(slot) ? slot : NULL;
}

static bool are_earlier_ones_lost(const struct open_span *request, const struct edge *end)
{
	return request && end->time - request->edge.time <= (uint64_t)request->note / LOST_RATIO;
}

/* The slot of the request that @edge takes off the device, if that one can be told. */
static struct slot *take_back(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = find_in_flight(matcher, identify(edge));

	if (!slot)
		return NULL;
	if (slot->owed_ends && !are_earlier_ones_lost(slot->innermost, edge)) {
		give_up_but_expect(matcher, slot);
		slot->owed_ends--;
		return NULL;
	}
	slot->owed_ends = 0;
	if (slot->innermost->edge.tag == edge->tag)
		return slot;
	/* It has completed in part. */
	pairing_give_up(&matcher->pairing, slot);
	return NULL;
}

static void requeue(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = take_back(matcher, edge);

	if (slot)
		pairing_close(&matcher->pairing, slot);
}

static void take_request(struct span *span)
{
	const struct edge *issued = &span->beginning->edge;

	span->values[0].number = edge_number(issued, DEVICE);
	span->values[1].number = edge_number(issued, SECTOR);
	span->values[2].number = edge_number(issued, BYTES) ?: issued->tag * SECTOR_SIZE;
	span->values[3].text = edge_text(issued, RWBS);
}

static void complete(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = take_back(matcher, edge);
	struct span *span;

	if (!slot)
		return;
	span = span_to(matcher, slot, edge);
	take_request(span);
	span->values[4].number = edge_number(edge, ERROR);
	block_note_request(matcher, span->task, span->values[3].text);
	span_end(matcher, slot, span);
}

static enum span_outcome describe(struct matcher *matcher, struct span *span,
				  enum span_outcome outcome, uint64_t within)
{
	take_request(span);
	return outcome;
}

#define REQUEST_FIELDS "dev", "sector", "nr_sector", "rwbs"

#define OWN_FIELDS "unsigned int dev", "u64 sector", "unsigned int bytes", "__data_loc char[] rwbs"
#define TEXT "dev=%u,%u sector=%llu bytes=%u rwbs=%s"
#define ARGUMENTS ", REC->dev >> 20, REC->dev & 0xfffff, REC->sector, REC->bytes, __get_str(rwbs)"

static const struct span_shape completed = { { OWN_FIELDS, "int error" },
					     TEXT " error=%d",
					     .arguments = ARGUMENTS ", REC->error" };
static const struct span_shape in_flight = { { OWN_FIELDS },
					     TEXT " error=?",
					     .arguments = ARGUMENTS };

const struct kind block_kind = {
	&completed,
	{ "block:block_rq_issue", "block:block_rq_complete" },
	.has_many_keys = true,
	.reach = REACHES_ANY_TASK,
	.open_shape = &in_flight,
	.describe = describe,
	.conclude = block_notes_tell,
	.rules = {
		{ "block:block_rq_issue", BEGINS, issue, .fields = { REQUEST_FIELDS, "bytes|" } },
		{ "block:block_rq_complete", ENDS, complete, .fields = { REQUEST_FIELDS, "error|errors|" } },
		{ "block:block_rq_requeue", 0, requeue, .fields = { REQUEST_FIELDS } },
		{ BIO_SYSTEM ":" BIO_NAME, 0, block_note_bio, { "dev" }, NOT_NEEDED },
	},
};
