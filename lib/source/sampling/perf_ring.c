// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "source/perf/format.h"

#define WORD sizeof(uint64_t)

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	long fd;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? last_errno() : (int)fd;
}

/* The ring belongs to an idle event of our own, so it outlasts any task that is sampled. */
int perf_ring_open(struct perf_ring *ring, size_t size, int32_t clockid)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true,
					.watermark = true,
					.wakeup_watermark = size / 4,
					.use_clockid = clockid != PERF_NO_CLOCKID,
					.clockid = MAX(clockid, 0) };
	auto_close int fd = perf_event_open(&attr, 0, (int)ring->cpu);
	void *pages;

	if (fd < 0)
		return fd == -EPERM ? -EACCES : fd;
	size = MAX(size, page_size);
	pages = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (pages == MAP_FAILED)
		return last_errno();
	*ring = (struct perf_ring){ take_fd(&fd), ring->cpu, pages, (uint8_t *)pages + page_size,
				    .size = size };
	return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
	perf_ring_close_writers(ring, 0);
	array_deinit(&ring->writers);
	if (ring->page)
		munmap(ring->page, sysconf(_SC_PAGESIZE) + ring->size);
	close_guarded(&ring->fd);
	*ring = (struct perf_ring){ -1, .cpu = ring->cpu };
}

int perf_ring_add_writer(struct perf_ring *ring, int fd)
{
	auto_close int guarded = fd;
	uint64_t id;

	if (!array_reserve(&ring->writers, 1))
		return -ENOMEM;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return last_errno();
	array_put(&ring->writers, (struct ring_writer){ take_fd(&guarded), id });
	return 0;
}

size_t perf_ring_find_writer(const struct perf_ring *ring, uint64_t id)
{
	size_t low = 0, high = ring->writers.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ring->writers.items[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void perf_ring_stop_writers(const struct perf_ring *ring)
{
	array_for_each(writer, &ring->writers)
		ioctl(writer->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_ring_close_writers(struct perf_ring *ring, size_t kept)
{
	while (ring->writers.count > kept)
		close(ring->writers.items[--ring->writers.count].fd);
}

/* Records are made of whole words, so no word wraps. */
static const uint8_t *word_at(const struct perf_ring *ring, uint64_t at)
{
	return ring->data + (at & (ring->size - 1));
}

struct ring_record perf_ring_peek(const struct perf_ring *ring, uint64_t at)
{
	struct ring_record record;
	uint64_t id_at, task_at;

	memcpy(&record.header, word_at(ring, at), WORD);
	if (record.header.type == PERF_RECORD_SAMPLE) {
		id_at = at + WORD;
		task_at = at + 3 * WORD;
	} else {
		id_at = at + record.header.size - WORD;
		task_at = id_at - 2 * WORD;
	}
	memcpy(&record.id, word_at(ring, id_at), WORD);
	memcpy(&record.tgid, word_at(ring, task_at), sizeof(int32_t));
	memcpy(&record.pid, word_at(ring, task_at) + sizeof(int32_t), sizeof(int32_t));
	memcpy(&record.time, word_at(ring, task_at + WORD), WORD);
	return record;
}

struct bytes perf_ring_body(const struct perf_ring *ring, uint64_t at,
			    uint8_t scratch[PERF_RECORD_MAX_SIZE])
{
	const uint8_t *start = word_at(ring, at + WORD);
	size_t len = perf_ring_peek(ring, at).header.size - WORD;
	size_t room = ring->data + ring->size - start;

	if (len <= room)
		return (struct bytes){ start, len };
	memcpy(mempcpy(scratch, start, room), ring->data, len - room);
	return (struct bytes){ scratch, len };
}

/* The kernel may fill the ring up to the moment of the store, so the check comes after it. */
bool perf_ring_release(struct perf_ring *ring, size_t size)
{
	bool was_full;

	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_SEQ_CST);
	was_full = perf_ring_is_full(ring, size);
	ring->released = ring->tail;
	return was_full;
}

/* What its read_format asks for, which follows the count. */
static uint64_t read_value(const struct ring_writer *writer)
{
	uint64_t values[2];

	return read(writer->fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

uint64_t perf_ring_count_lost(const struct perf_ring *ring)
{
	uint64_t total = 0;

	array_for_each(writer, &ring->writers)
		total += read_value(writer);
	return total;
}

uint64_t perf_ring_time_enabled(const struct perf_ring *ring)
{
	return ring->writers.count ? read_value(ring->writers.items) : 0;
}
