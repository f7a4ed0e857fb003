// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/index.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"

#define MAX_END_SIZE (4 * KIB)
#define MAX_SEGMENT_SIZE (UINT32_MAX - FRAME_MAX_SIZE)

struct recording_index *recording_index_ref(struct recording_index *index)
{
	index->refs++;
	return index;
}

void recording_index_unref(struct recording_index *index)
{
	if (!index || --index->refs)
		return;
	for (size_t i = 0; i < index->fds.len / sizeof(int); i++)
		close(((int *)(void *)index->fds.data)[i]);
	for (size_t cpu = 0; index->frames && cpu < index->cpu_limit; cpu++)
		buf_deinit(&index->frames[cpu].places);
	buf_deinit(&index->fds);
	free(index->frames);
	free(index);
}

static bool segment_number(const char *name, uint64_t *ret)
{
	const char *digits = skip_prefix(name, RECORDING_SEGMENT_PREFIX);

	return digits && parse_number(digits, ret);
}

static int is_segment(const struct dirent *entry)
{
	uint64_t number;

	return segment_number(entry->d_name, &number);
}

/* Whose frames they were cannot be told, so every CPU gets a gap. */
static void note_missing(struct recording_index *index)
{
	for_each_cpu(cpu, &index->cpus) {
		struct buf *frames = &index->frames[cpu].places;
		struct frame_place place = { index->latest_time, index->latest.clock_epoch,
					     .fd = -1 };

		buf_add(frames, &place, sizeof(place));
	}
}

/* Like any gap, it has the time of the event after it, if there is one. */
static void date_missing(struct buf *frames)
{
	struct frame_place *places = (void *)frames->data;

	for (size_t i = frames->len / sizeof(*places); i-- > 1;) {
		if (!places[i - 1].size) {
			places[i - 1].first_time = places[i].first_time;
			places[i - 1].clock_epoch = places[i].clock_epoch;
		}
	}
}

static void add_frame(struct recording_index *index, const struct frame_header *header,
		      struct frame_place place)
{
	struct cpu_frames *frames = &index->frames[header->origin.cpu];

	if (header->origin.clock_epoch >= index->latest.clock_epoch)
		index->latest = header->origin;
	if (header->size == FRAME_EMPTY_SIZE) {
		if (!frames->places.len && !frames->start.seq)
			frames->start = (struct position){ place.clock_epoch, place.first_time,
							   header->origin.cpu, header->base_seq };
		return;
	}
	if (header->origin.clock_epoch == index->latest.clock_epoch)
		index->latest_time = header->first_time;
	buf_add(&frames->places, &place, sizeof(place));
}

/* Returns where the last whole frame ends. */
static uint64_t scan_segment(struct recording_index *index, int fd, uint32_t number, uint64_t size)
{
	uint8_t bytes[FRAME_HEADER_SIZE];
	struct frame_header header;
	uint64_t at = 0;

	for (; at < MIN(size, MAX_SEGMENT_SIZE); at += header.size) {
		if (file_read_at(fd, bytes, sizeof(bytes), at) != sizeof(bytes) ||
		    !frame_parse_header(bytes, &header) || at + header.size > size ||
		    !cpu_set_has(&index->cpus, header.origin.cpu))
			break;
		add_frame(index, &header,
			  (struct frame_place){ header.first_time, header.origin.clock_epoch, fd,
						number, at, header.size });
	}
	return at;
}

/* Whether what follows @at could be writes that are under way, or were when the recorder died. */
static bool is_unfinished(int fd, uint64_t at, uint64_t size)
{
	static const uint8_t hole[sizeof(uint32_t)];
	uint8_t start[sizeof(hole)] = { 0 };

	return size - at <= RECORDING_MAX_IN_FLIGHT &&
	       (file_read_at(fd, start, sizeof(start), at) < (ssize_t)sizeof(start) ||
		frame_has_magic(start) || !memcmp(start, hole, sizeof(hole)));
}

/* @end is what a finished recording says of its last segment, and otherwise empty. */
static bool ends_well(const char *end, const char *name, int fd, uint64_t at, uint64_t size)
{
	char actual[NAME_MAX + 32];

	snprintf(actual, sizeof(actual), "%s %" PRIu64 "\n", name, at);
	return *end ? !strcmp(end, actual) : is_unfinished(fd, at, size);
}

static int scan_segments(struct recording_index *index, int dir, struct dirent **entries, int count,
			 const char *end, struct error_log *log)
{
	uint64_t expected = 0, number = 0, whole;

	if (!count)
		note_missing(index);
	for (int i = 0; i < count; i++) {
		int fd = file_open_beneath(dir, entries[i]->d_name);
		struct stat info;

		/* record_max= has just dropped it. */
		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return fd;
		buf_add(&index->fds, &fd, sizeof(fd));
		if (index->fds.failed) {
			close(fd);
			return -ENOMEM;
		}
		segment_number(entries[i]->d_name, &number);
		if (index->fds.len == sizeof(fd))
			index->has_lost_start = number;
		else if (number != expected)
			note_missing(index);
		expected = number + 1;

		if (fstat(fd, &info))
			return last_errno();
		whole = scan_segment(index, fd, number, info.st_size);
		if (i < count - 1 ? whole != (uint64_t)info.st_size :
				    !ends_well(end, entries[i]->d_name, fd, whole, info.st_size)) {
			error_log_add(log, "%s of the recording is damaged", entries[i]->d_name);
			note_missing(index);
		}
	}
	for_each_cpu(cpu, &index->cpus) {
		if (index->frames[cpu].places.failed)
			return -ENOMEM;
		date_missing(&index->frames[cpu].places);
	}
	return 0;
}

static uint64_t take_fingerprint(int dir, struct dirent **entries, int count)
{
	uint64_t hash = count;
	struct stat info;

	for (int i = 0; i < count; i++)
		if (!fstatat(dir, entries[i]->d_name, &info, AT_SYMLINK_NOFOLLOW))
			hash = ((hash + info.st_ino) * HASH_MULTIPLIER + info.st_size) *
				       HASH_MULTIPLIER +
			       info.st_mtim.tv_sec * SEC + info.st_mtim.tv_nsec;
	return hash;
}

static struct recording_index *create(const struct cpu_set *cpus, uint64_t fingerprint)
{
	struct recording_index *index = calloc(1, sizeof(*index));

	if (!index)
		return NULL;
	index->refs = 1;
	index->fingerprint = fingerprint;
	index->cpus = *cpus;
	index->latest.clock = trace_clock_parse("");
	for_each_cpu(cpu, cpus)
		index->cpu_limit = cpu + 1;
	index->frames = calloc(index->cpu_limit + 1, sizeof(*index->frames));
	if (index->frames)
		return index;
	free(index);
	return NULL;
}

int recording_index_take(int dir, const struct cpu_set *cpus, struct recording_index *previous,
			 struct error_log *log, struct recording_index **ret)
{
	struct dirent **entries = NULL;
	auto_buf struct buf end = { 0 };
	struct recording_index *index;
	uint64_t fingerprint;
	/* First, since it is written last. */
	int count, err = file_read(dir, RECORDING_END_FILE, MAX_END_SIZE, &end);

	if (err && err != -ENOENT)
		return err;
	err = 0;
	count = scandirat(dir, ".", &entries, is_segment, versionsort);
	if (count < 0)
		return last_errno();
	fingerprint = take_fingerprint(dir, entries, count) + end.len;
	if (previous && previous->fingerprint == fingerprint) {
		index = recording_index_ref(previous);
	} else {
		index = create(cpus, fingerprint);
		err = index ? scan_segments(index, dir, entries, count, end.len ? end.data : "",
					    log) :
			      -ENOMEM;
	}
	while (count--)
		free(entries[count]);
	free(entries);
	if (err)
		recording_index_unref(index);
	else
		*ret = index;
	return err;
}
