// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/ring.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/parse.h"

#define GET_READER _IO('R', 0x20)
#define LARGE_BACKLOG (2 * MIB)

static int open_cpu_file(int dir, uint32_t cpu, const char *name)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "per_cpu/cpu%u/%s", cpu, name);
	/* Without O_NONBLOCK, GET_READER would wait for buffer_percent. */
	fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? last_errno() : fd;
}

int ring_open_stats(int dir, uint32_t cpu)
{
	return open_cpu_file(dir, cpu, "stats");
}

/* A count, or a time: the usual clocks are given in seconds, to the nearest microsecond. */
static uint64_t stats_value(const char *text, const char *key, int64_t rounding)
{
	const char *at = strstr(text, key);
	uint64_t value, micros;

	if (!at)
		return 0;
	at += strlen(key);
	at += strspn(at, " ");
	if (!parse_digits(&at, 10, &value))
		return 0;
	if (*at++ != '.' || !parse_digits(&at, 10, &micros))
		return value;
	value = value * SEC + micros * USEC;
	return value ? value + rounding : 0;
}

int ring_read_stats(int stats_fd, struct ring_stats *ret)
{
	char text[512];
	ssize_t len = pread(stats_fd, text, sizeof(text) - 1, 0);

	text[MAX(len, 0)] = '\0';
	*ret = (struct ring_stats){
		.queued = stats_value(text, "entries:", 0),
		.queued_bytes = stats_value(text, "\nbytes:", 0),
		.overrun = stats_value(text, "\noverrun:", 0),
		.dropped = stats_value(text, "\ndropped events:", 0),
		.read = stats_value(text, "\nread events:", 0),
		.oldest_time = stats_value(text, "\noldest event ts:", -500),
		.now = stats_value(text, "\nnow ts:", 499),
	};
	return len < 0 ? last_errno() : 0;
}

static uint64_t read_size(int dir, uint32_t cpu)
{
	auto_close int fd = open_cpu_file(dir, cpu, "buffer_size_kb");
	char text[64] = "";
	const char *digits = text;
	uint64_t size;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !parse_digits(&digits, 10, &size))
		return 0;
	return size * KIB;
}

/* Old kernels cannot map, and new ones refuse while a snapshot is armed. Then read() serves. */
static void try_to_map(struct ring *ring)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	const struct ring_meta *meta = mmap(NULL, page_size, PROT_READ, MAP_SHARED, ring->fd, 0);
	uint64_t size;
	void *all;

	if (meta == MAP_FAILED)
		return;
	size = meta->meta_page_size + (uint64_t)meta->nr_subbufs * meta->subbuf_size;
	all = size == (size_t)size && meta->subbuf_size == ring->layout.size ?
		      mmap(NULL, size, PROT_READ, MAP_SHARED, ring->fd, 0) :
		      MAP_FAILED;
	munmap((void *)meta, page_size);
	if (all == MAP_FAILED)
		return;

	ring->meta = all;
	ring->map_size = size;
	ring->subbufs = (const uint8_t *)all + ring->meta->meta_page_size;
	ring->subbuf_count = ring->meta->nr_subbufs;
	ring->id = ring->meta->reader_id % ring->subbuf_count;
	ring->taken = ring->meta->reader_read;
	ring->page_time = ring_header(ring, ring->id).time;
	ring->last_read = ring->meta->read;
}

void ring_map(struct ring *ring)
{
	if (ring->will_map)
		try_to_map(ring);
	ring->will_map = false;
}

void ring_map_if_caught_up(struct ring *ring, const struct ring_stats *stats)
{
	if (MIN(stats->queued_bytes, ring->size) < LARGE_BACKLOG || !stats->queued)
		ring_map(ring);
}

int ring_open(struct ring *ring, int dir, uint32_t cpu, const struct subbuf_layout *layout,
	      bool may_map, struct error *error)
{
	auto_close int stats_fd = ring_open_stats(dir, cpu);
	int fd = stats_fd < 0 ? stats_fd : open_cpu_file(dir, cpu, "trace_pipe_raw");

	if (fd < 0)
		return fail_errno(error, fd, "cannot open the ring of cpu%u", cpu);
	*ring = (struct ring){ fd, take_fd(&stats_fd), *layout, read_size(dir, cpu),
			       .will_map = may_map };
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->meta)
		munmap((void *)ring->meta, ring->map_size);
	close(ring->fd);
	close(ring->stats_fd);
}

static const uint8_t *subbuf_at(const struct ring *ring, uint32_t id)
{
	return ring->subbufs + (size_t)id * ring->layout.size;
}

/*
 * A sub-buffer that is reused first loses its length, and then gets a new time. So whoever reads
 * the time before a copy, and the length and then the time after it, cannot miss that.
 */
struct ring_header ring_header(const struct ring *ring, uint32_t id)
{
	struct ring_header header = { .time = load_u64(ring->layout.abi, subbuf_at(ring, id)),
				      .id = id };

	atomic_thread_fence(memory_order_acquire);
	header.len = subbuf_length(&ring->layout, subbuf_at(ring, id));
	atomic_thread_fence(memory_order_acquire);
	return header;
}

bool ring_copy(const struct ring *ring, struct ring_header header, uint8_t *page,
	       struct subbuf *ret)
{
	const struct subbuf_layout *layout = &ring->layout;
	const uint8_t *subbuf = subbuf_at(ring, header.id);
	uint32_t len = ring_header(ring, header.id).len;

	memcpy(page, subbuf, MIN(layout->data_offset + len + sizeof(uint64_t), layout->size));
	atomic_thread_fence(memory_order_acquire);
	if (len < header.len || subbuf_length(layout, subbuf) < len)
		return false;
	atomic_thread_fence(memory_order_acquire);
	if (load_u64(layout->abi, subbuf) != header.time || !subbuf_parse(layout, page, ret))
		return false;

	/* The writer may have added to it while the header was being copied. */
	if (ret->records.len != len)
		ret->lost = LOST_UNKNOWN;
	ret->records.len = MIN(ret->records.len, len);
	return true;
}

bool ring_notice_reset(struct ring *ring)
{
	if (!ring->meta || ring->meta->read >= ring->last_read)
		return false;
	ring->taken = 0;
	ring->published_loss = 0;
	ring->last_read = 0;
	return true;
}

/*
 * GET_READER marks the reader sub-buffer consumed up to reader_read, after swapping in another if
 * that was done already. The commit word may be further on: those events come next time.
 */
static int next_mapped(struct ring *ring, uint8_t *page, struct ring_read *ret)
{
	const volatile struct ring_meta *meta = ring->meta;
	struct ring_header header;
	bool is_new;
	uint32_t end;

	ret->was_reset = ring_notice_reset(ring);
	if (ret->was_reset)
		return 0;
	if (ioctl(ring->fd, GET_READER))
		return last_errno();
	header = ring_header(ring, meta->reader_id % ring->subbuf_count);
	end = meta->reader_read;
	ret->has_counts = true;
	ret->read = ring->last_read = meta->read;
	ret->overrun = meta->overrun;

	is_new = header.id != ring->id || end < ring->taken ||
		 (ring->taken && header.time != ring->page_time);
	if (is_new) {
		ring->taken = 0;
		ring->published_loss = meta->reader_lost_events;
	}
	ring->id = header.id;
	ring->page_time = header.time;
	ret->is_last = meta->entries == ret->overrun + ret->read || (!is_new && end == ring->taken);

	/*
	 * If the copy fails, another consumer has taken the sub-buffer, and the count will
	 * show it.
	 */
	if (end == ring->taken || !ring_copy(ring, header, page, &ret->subbuf) ||
	    ret->subbuf.records.len < end) {
		ret->subbuf = (struct subbuf){ 0 };
		ring->taken = end;
		return 0;
	}
	ret->subbuf.records.len = end;
	if (ring->taken) {
		ret->subbuf.follows_loss = false;
		ret->is_damaged = !slice_skip(ring->layout.abi, &ret->subbuf.records, ring->taken);
	} else if (ring->published_loss && !ret->subbuf.follows_loss) {
		/* The first kernels with a mapping told of a loss only in the meta page. */
		ret->subbuf.follows_loss = true;
		ret->subbuf.lost = ring->published_loss;
	}
	ring->taken = end;
	return 0;
}

static int next_by_read(struct ring *ring, uint8_t *page, bool wants_counts, struct ring_read *ret)
{
	ssize_t got = read(ring->fd, page, ring->layout.size);
	struct ring_stats stats;
	bool is_partial;
	int err;

	if (got < 0 && errno != EAGAIN && errno != EINTR)
		return last_errno();
	if (got > 0)
		ret->is_damaged = !subbuf_parse(&ring->layout, page, &ret->subbuf) ||
				  ring->layout.data_offset + ret->subbuf.records.len > (size_t)got;
	is_partial = ret->subbuf.records.len < ring->layout.size / 2;

	/* Stop short of chasing the writer: that is slow, and has been seen to lose events. */
	ret->is_last = got <= 0 || (is_partial && ring->was_partial);
	ring->was_partial = is_partial && !ret->is_last;
	if (!wants_counts && !is_partial && !ret->subbuf.follows_loss)
		return 0;

	err = ring_read_stats(ring->stats_fd, &stats);
	ret->has_counts = !err;
	ret->read = stats.read;
	ret->overrun = stats.overrun;
	ret->is_last |= !stats.queued;
	return 0;
}

int ring_next(struct ring *ring, uint8_t *page, bool wants_counts, struct ring_read *ret)
{
	*ret = (struct ring_read){ .is_mapped = ring->meta };
	return ring->meta ? next_mapped(ring, page, ret) :
			    next_by_read(ring, page, wants_counts, ret);
}
