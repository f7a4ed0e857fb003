// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/block_notes.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "stage/span/matcher.h"

/* These issue flushes, write-back, journal commits and whatever had to wait in a queue. */
static bool works_for_others(const struct task *task)
{
	static const char *const globs[] = { "kworker/*",	 "jbd2/*", "xfsaild/*",
					     "btrfs-transacti*", "f2fs_*", "md*_raid*",
					     "dmcrypt_write*" };

	for (size_t i = 0; i < ARRAY_SIZE(globs); i++)
		if (!fnmatch(globs[i], task_display_name(task), 0))
			return true;
	return false;
}

void block_note_request(struct matcher *matcher, const struct task *issuer, struct bytes rwbs)
{
	struct block_notes *notes = &matcher->block_notes;

	if (!matcher->is_for_some_tasks || !works_for_others(issuer))
		return;
	notes->delegated++;
	notes->flushes += rwbs.len && *rwbs.data == 'F';
}

void block_notes_tell(struct matcher *matcher)
{
	const struct block_notes *notes = &matcher->block_notes;

	if (notes->delegated)
		error_log_add(
			matcher->instance->source->log,
			"span=block: a request counts for the task that issues it, and kworkers and journal threads issued %" PRIu64
			" meanwhile, %" PRIu64
			" of them flushes: span=block/by=comm,rwbs/summary of every task has those",
			notes->delegated, notes->flushes);
}

void tell_of_device_with_no_queue(struct error_log *log, const struct block_device *disk)
{
	error_log_add(
		log,
		"span=block: %s (%u,%u) has no request queue, only bios, so no span is of that device: read event=block_bio_queue%s",
		disk->name, disk->major, disk->minor,
		disk->is_stacked ? ", or the spans of the devices under it" : "");
}

void block_note_bio(struct matcher *matcher, struct edge *edge)
{
	struct block_notes *notes = &matcher->block_notes;
	struct source *source = matcher->instance->source;
	uint64_t device = edge_number(edge, 0);
	struct block_device disk;

	if (!source->is_live || notes->device_count == MAX_NOTED_DEVICES ||
	    !matcher_wants(matcher, edge->task.pid))
		return;
	for (size_t i = 0; i < notes->device_count; i++)
		if (notes->devices[i] == device)
			return;
	notes->devices[notes->device_count++] = device;
	if (block_device_describe(device, &disk) && !disk.has_queue && !disk.is_stacked)
		tell_of_device_with_no_queue(source->log, &disk);
}
