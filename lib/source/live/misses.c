// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/misses.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"

#define LIST_INTERVAL SEC
#define LIST_MAX_SIZE (16 * MIB)

static void counts_deinit(struct probe_counts *counts)
{
	array_deinit(counts);
	buf_deinit(&counts->definitions);
}

void misses_init(struct misses *misses, int tracefs, int dir)
{
	*misses = (struct misses){ tracefs, dir, .time = UINT64_MAX };
	pthread_mutex_init(&misses->lock, NULL);
}

void misses_deinit(struct misses *misses)
{
	counts_deinit(&misses->counts);
}

void misses_expire(struct misses *misses)
{
	misses->listed_at = 0;
}

/* A line of kprobe_profile is "NAME HITS MISSES". Moves @text to the next. */
static uint64_t parse_missed(const char **text)
{
	const char *end = strchrnul(*text, '\n');
	const char *space = memrchr(*text, ' ', end - *text);
	const char *digits = space ? space + 1 : end;
	uint64_t count;

	*text = end + !!*end;
	return parse_digits(&digits, 10, &count) ? count : 0;
}

static uint64_t hash_counts(const char *profile)
{
	uint64_t hash = 0;

	while (*profile)
		hash = (hash + parse_missed(&profile) + 1) * HASH_MULTIPLIER;
	return hash;
}

/* A definition starts with "p:GROUP/NAME ". */
static bool is_enabled(const struct misses *misses, const char *definition)
{
	const char *event = strchrnul(definition, ':');
	auto_buf struct buf state = { 0 };
	char path[PATH_MAX];

	event += !!*event;
	snprintf(path, sizeof(path), "events/%.*s/enable", (int)strcspn(event, " "), event);
	return !file_read(misses->dir, path, KIB, &state) && *state.data == '1';
}

/*
 * kprobe_profile leaves out the group, which alone tells our probes from others of their name. But
 * its lines are in the order of kprobe_events, so that is read before it and after.
 */
static int read_counts(const struct misses *misses, struct probe_counts *ret)
{
	auto_buf struct buf profile = { 0 };
	auto_buf struct buf again = { 0 };
	int err = file_read(misses->tracefs, "kprobe_events", LIST_MAX_SIZE, &ret->definitions);
	const char *line;

	if (err || !ret->definitions.len)
		return err == -ENOENT || err == -EACCES ? 0 : err;
	err = file_read(misses->tracefs, "kprobe_profile", LIST_MAX_SIZE, &profile);
	if (err)
		return err;
	err = file_read(misses->tracefs, "kprobe_events", LIST_MAX_SIZE, &again);
	if (err)
		return err;
	if (strcmp(again.data, ret->definitions.data) != 0)
		return -EAGAIN;
	ret->hash = hash_counts(profile.data);
	line = profile.data;
	for (char *rest = ret->definitions.data; rest && *rest;) {
		struct counted_probe probe = { .definition = strsep(&rest, "\n") };

		probe.missed = parse_missed(&line);
		probe.is_enabled = is_enabled(misses, probe.definition);
		if (!array_add(ret, probe))
			return -ENOMEM;
	}
	return 0;
}

/* A probe whose count has fallen has been defined anew. */
static uint64_t count_since(const struct probe_counts *earlier, const struct counted_probe *probe)
{
	array_for_each(known, earlier)
		if (known->missed <= probe->missed && !strcmp(known->definition, probe->definition))
			return known->is_enabled || probe->is_enabled ?
				       probe->missed - known->missed :
				       0;
	return probe->is_enabled ? probe->missed : 0;
}

static int recount(struct misses *misses, uint64_t *ret)
{
	struct probe_counts counts = { 0 };
	int err = read_counts(misses, &counts);
	bool has_probes = false;

	if (!err) {
		array_for_each(probe, &counts) {
			*ret += probe->missed ? count_since(&misses->counts, probe) : 0;
			has_probes |= probe->is_enabled;
		}
		SWAP(misses->counts, counts);
		misses->has_probes = has_probes;
		misses->listed_at = monotonic_now();
	}
	counts_deinit(&counts);
	return err;
}

static bool have_counts_changed(const struct misses *misses)
{
	auto_buf struct buf profile = { 0 };

	return file_read(misses->tracefs, "kprobe_profile", LIST_MAX_SIZE, &profile) ||
	       hash_counts(profile.data) != misses->counts.hash;
}

struct new_misses misses_take(struct misses *misses, uint64_t now)
{
	uint64_t listed_at = misses->listed_at;
	bool is_due = !listed_at || monotonic_now() - listed_at > LIST_INTERVAL;
	struct new_misses found = { 0 };

	if (likely(!is_due && !misses->has_probes))
		return found;
	guard(&misses->lock);
	found.since = misses->time;
	misses->readings++;
	if ((!is_due && !have_counts_changed(misses)) || !recount(misses, &found.count))
		misses->time = now;
	return found;
}
