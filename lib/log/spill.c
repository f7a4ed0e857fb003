// SPDX-License-Identifier: LGPL-2.1-or-later
#include "log/spill.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file.h"

/* A spill goes to disk once it has this much in memory, or this share of frozen_max=. */
#define MEMORY_FIRST (64 * MIB)
#define MEMORY_SHARE 4

/* Extents share no block of the file, so each can be given back by itself. */
#define DISK_UNIT (4 * KIB)

struct spill {
	atomic_uint refs;
	struct store *store;
	struct error_log *log;
	enum spill_use use;
	atomic_bool is_full;

	int fd; /* negative until the disk is needed */
	uint64_t end;
	uint64_t in_memory;
	uint64_t on_disk;
};

struct spill *spill_create(struct store *store, enum spill_use use, struct error_log *log)
{
	struct spill *spill = malloc(sizeof(*spill));

	if (spill)
		*spill = (struct spill){ 1, store, log, use, .fd = -1 };
	return spill;
}

struct spill *spill_ref(struct spill *spill)
{
	spill->refs++;
	return spill;
}

void spill_unref(struct spill *spill)
{
	if (!spill || --spill->refs)
		return;
	close_guarded(&spill->fd);
	spill->store->spilled -= spill->on_disk;
	store_refund(spill->store, spill->in_memory);
	free(spill);
}

bool spill_is_full(const struct spill *spill)
{
	return spill->is_full;
}

/* The room to leave free, for a spill that has @held. */
static uint64_t reserve_for(const struct spill *spill, uint64_t held)
{
	return spill->use == SPILL_INTERIM ? held : 0;
}

static int check_disk(const struct spill *spill, uint64_t size, struct error *error)
{
	uint64_t used = spill->store->spilled, limit = spill->store->spill_max;
	uint64_t wanted = used + size + reserve_for(spill, spill->on_disk);
	struct statvfs disk;

	if (wanted > limit)
		return fail(error, -EFBIG, "temporary files may take %" PRIu64 " MiB in all",
			    limit / MIB);
	if (fstatvfs(spill->fd, &disk))
		return fail_errno(error, last_errno(), "cannot tell the free space of %s",
				  file_temporary_directory());
	if (wanted > (used + (uint64_t)disk.f_bavail * disk.f_frsize) / 2)
		return fail(error, -ENOSPC, "temporary files may take half the free space of %s",
			    file_temporary_directory());
	return 0;
}

static int add_to_disk(struct spill *spill, const struct buf *bytes, struct extent *ret,
		       struct error *error)
{
	uint64_t size = ROUND_UP((uint64_t)bytes->len, DISK_UNIT);
	int err;

	if (spill->fd < 0)
		spill->fd = file_create_temporary();
	if (spill->fd < 0)
		return fail_errno(error, spill->fd, "cannot create a temporary file in %s",
				  file_temporary_directory());
	err = check_disk(spill, size, error);
	if (err)
		return err;
	err = file_write_at(spill->fd, bytes->data, bytes->len, spill->end);
	if (err)
		return fail_errno(error, err, "cannot write a temporary file in %s",
				  file_temporary_directory());
	*ret = (struct extent){ .offset = spill->end, .size = bytes->len };
	spill->end += size;
	spill->on_disk += size;
	spill->store->spilled += size;
	return 0;
}

/* The caller has charged the store for @bytes. */
static int add_to_memory(struct spill *spill, const struct buf *bytes, struct extent *ret,
			 struct error *error)
{
	char *memory = malloc(bytes->len);

	spill->in_memory += bytes->len;
	if (!memory)
		return fail_no_memory(error);
	*ret = (struct extent){ memcpy(memory, bytes->data, bytes->len), .size = bytes->len };
	return 0;
}

static bool store_has_room(const struct spill *spill, size_t size)
{
	struct store_usage usage = store_usage(spill->store);

	return usage.captured + size + reserve_for(spill, spill->in_memory) <= usage.frozen_max;
}

static bool prefers_memory(const struct spill *spill, size_t size)
{
	uint64_t share = store_usage(spill->store).frozen_max / MEMORY_SHARE;

	return spill->in_memory + size <= MIN(share, MEMORY_FIRST) && store_has_room(spill, size);
}

static void become_full(struct spill *spill, int err, const struct error *cause)
{
	if (!atomic_exchange(&spill->is_full, true))
		error_log_add(spill->log,
			      "no room for more of the answer (%s): ask for fewer events%s",
			      cause->message,
			      err == -EFBIG ? "" : ", or set TMPDIR to another directory");
}

int spill_add(struct spill *spill, const struct buf *bytes, struct extent *ret, struct error *error)
{
	if (bytes->failed)
		return fail_no_memory(error);
	if (spill->use == SPILL_IN_MEMORY) {
		int err = store_charge(spill->store, bytes->len, error);

		return err ?: add_to_memory(spill, bytes, ret, error);
	}
	if (!prefers_memory(spill, bytes->len)) {
		struct error cause;
		int err = add_to_disk(spill, bytes, ret, &cause);

		if (!err)
			return 0;
		if (!store_has_room(spill, bytes->len))
			become_full(spill, err, &cause);
	}
	store_overdraw(spill->store, bytes->len);
	return add_to_memory(spill, bytes, ret, error);
}

int spill_read(const struct spill *spill, const struct extent *extent, size_t skip, void *to,
	       size_t size)
{
	ssize_t got;

	if (extent->memory) {
		memcpy(to, extent->memory + skip, size);
		return 0;
	}
	got = file_read_at(spill->fd, to, size, extent->offset + skip);
	if (got < 0)
		return (int)got;
	return (size_t)got == size ? 0 : -EIO;
}

void spill_drop(struct spill *spill, struct extent *extent)
{
	uint64_t size = ROUND_UP((uint64_t)extent->size, DISK_UNIT);

	if (extent->memory) {
		spill->in_memory -= extent->size;
		store_refund(spill->store, extent->size);
		free(extent->memory);
	} else if (!fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			      (off_t)extent->offset, (off_t)size)) {
		spill->on_disk -= size;
		spill->store->spilled -= size;
	}
	*extent = (struct extent){ 0 };
}
