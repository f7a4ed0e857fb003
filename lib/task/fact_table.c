// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/fact_table.h"

#include <errno.h>

#include "base/search.h"

#define MALLOC_OVERHEAD 16

/* Most tasks have a few facts, and there may be a million tasks. So short tracks grow by one. */
#define SHORT_TRACK 8
#define LONG_TRACK 64

const struct attribute_type task_attributes[TASK_ATTRIBUTE_COUNT] = {
	[TASK_NAME] = { "name", .is_text = true },
	[TASK_TGID] = { .name = "tgid" },
	[TASK_NSPID] = { .name = "nspid" },
	[TASK_CHILD_NAMESPACE] = { .name = "children" },
	[TASK_CLONE_RESULT] = { .name = "clone" },
	[TASK_CGROUP] = { "cgroup", .is_text = true, .is_stated = true },
	[TASK_CONTAINER] = { "container", .is_text = true, .is_stated = true },
	[TASK_PPID] = { "ppid", .is_of_process = true },
	[TASK_PROGRAM] = { "program", .is_text = true, .is_of_process = true,
			   .ends_at_exec = true },
	[TASK_CMDLINE] = { "cmdline", .is_text = true, .is_of_process = true,
			   .ends_at_exec = true },
	[TASK_ABI] = { "abi", .is_of_process = true, .ends_at_exec = true },
};

struct text {
	struct hash_link link;
	uint32_t number;
	uint8_t bytes[];
};

struct fact_table *fact_table_create(void)
{
	struct fact_table *table = calloc(1, sizeof(*table));

	if (table)
		table->users = 1;
	return table;
}

void fact_table_release(struct fact_table *table)
{
	if (!table || --table->users)
		return;
	for_each_pid(pid, table)
	{
		for (struct track *track = fact_table_tracks(table, pid), *next; track;
		     track = next) {
			next = track->next;
			free(track);
		}
		table->pages[pid / PIDS_PER_PAGE][pid % PIDS_PER_PAGE] = NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(table->pages); i++)
		free(table->pages[i]);
	hash_map_clear(&table->texts, free);
	array_deinit(&table->texts_by_number);
	free(table);
}

/* Texts. */

static int intern(struct fact_table *table, struct bytes bytes, size_t max_len, uint32_t *ret)
{
	size_t len = MIN(bytes.len, max_len);
	struct text *text;

	*ret = 0;
	if (!len)
		return 0;
	text = hash_map_find(&table->texts, bytes.data, len);
	if (text) {
		*ret = text->number;
		return 0;
	}
	text = malloc(sizeof(*text) + len);
	if (!text || !array_reserve(&table->texts_by_number, 1) ||
	    hash_map_add(&table->texts, &text->link, memcpy(text->bytes, bytes.data, len), len)) {
		free(text);
		return -ENOMEM;
	}
	array_put(&table->texts_by_number, text);
	*ret = text->number = table->texts_by_number.count;
	table->size += sizeof(*text) + len + 2 * sizeof(void *) + MALLOC_OVERHEAD;
	return 0;
}

struct bytes fact_table_text(const struct fact_table *table, uint32_t number)
{
	const struct text *text = number ? table->texts_by_number.items[number - 1] : NULL;

	if (!text)
		return (struct bytes){ 0 };
	return (struct bytes){ text->bytes, hash_link_key_len(&text->link) };
}

/* Tracks. */

struct track *fact_table_tracks(const struct fact_table *table, int32_t pid)
{
	struct track **page = pid > 0 && pid < PID_LIMIT ? table->pages[pid / PIDS_PER_PAGE] : NULL;

	return page ? page[pid % PIDS_PER_PAGE] : NULL;
}

const struct track *fact_table_track(const struct fact_table *table, int32_t pid,
				     unsigned int number)
{
	static const struct track empty;
	const struct track *track = fact_table_tracks(table, pid);

	while (track && track->number < number)
		track = track->next;
	return track && track->number == number ? track : &empty;
}

int32_t fact_table_next_pid(const struct fact_table *table, int32_t pid)
{
	while (++pid < PID_LIMIT) {
		if (!table->pages[pid / PIDS_PER_PAGE])
			pid |= PIDS_PER_PAGE - 1;
		else if (fact_table_tracks(table, pid))
			return pid;
	}
	return 0;
}

uint32_t track_count_until(const struct track *track, uint64_t time)
{
	return count_up_to(track->facts, track->count, time, time);
}

bool fact_is_redundant(const struct fact_table *table, int32_t pid, const struct fact *before,
		       const struct fact *fact, const struct fact *after)
{
	const struct track *life;

	if (fact->kind < FACT_SEEN || before->flags || after->kind != fact->kind ||
	    before->value != fact->value || after->value != fact->value)
		return false;
	life = fact_table_track(table, pid, LIFE_TRACK);
	return track_count_until(life, before->time) == track_count_until(life, after->time);
}

static void thin_out(const struct fact_table *table, int32_t pid, struct track *track)
{
	struct fact *facts = track->facts;
	uint32_t kept = 1;

	for (uint32_t i = 1; i < track->count; i++)
		if (i + 1 == track->count ||
		    !fact_is_redundant(table, pid, &facts[kept - 1], &facts[i], &facts[i + 1]))
			facts[kept++] = facts[i];
	track->count = kept;
}

/* Where the track is linked, or is to be. NULL if out of memory. */
static struct track **find_link(struct fact_table *table, int32_t pid, unsigned int number)
{
	struct track ***page = &table->pages[pid / PIDS_PER_PAGE], **link;

	if (!*page) {
		*page = calloc(PIDS_PER_PAGE, sizeof(struct track *));
		if (!*page)
			return NULL;
		table->size += PIDS_PER_PAGE * sizeof(struct track *);
	}
	link = &(*page)[pid % PIDS_PER_PAGE];
	while (*link && (*link)->number < number)
		link = &(*link)->next;
	return link;
}

/* Gives the track with room for one more fact, or NULL if out of memory. */
static struct track *reserve(struct fact_table *table, int32_t pid, unsigned int number)
{
	struct track **link = find_link(table, pid, number), *track = link ? *link : NULL;
	uint32_t more;

	if (!link)
		return NULL;
	if (!track || track->number != number) {
		track = malloc(sizeof(*track) + sizeof(struct fact));
		if (!track)
			return NULL;
		*track = (struct track){ *link, .capacity = 1, .number = number };
		table->size += sizeof(*track) + sizeof(struct fact) + MALLOC_OVERHEAD;
		return *link = track;
	}
	if (track->count < track->capacity)
		return track;
	/*
	 * A track is thinned only while there is no snapshot, which may not see the neighbours that
	 * make a fact redundant.
	 */
	if (track->count >= LONG_TRACK && table->users == 1)
		thin_out(table, pid, track);
	if (track->count <= track->capacity / 2)
		return track;
	more = track->capacity < SHORT_TRACK ? 1 : track->capacity / 2;
	track = realloc(track, sizeof(*track) + (track->capacity + more) * sizeof(struct fact));
	if (!track)
		return NULL;
	track->capacity += more;
	table->size += more * sizeof(struct fact);
	return *link = track;
}

/* Facts. */

static bool is_same_fact(const struct fact *a, const struct fact *b)
{
	return a->kind == b->kind && a->other == b->other &&
	       (a->kind == FACT_BIRTH || a->value == b->value);
}

static int insert(struct fact_table *table, int32_t pid, unsigned int number, struct fact fact)
{
	struct track *track = reserve(table, pid, number);
	uint32_t at;

	if (!track)
		return -ENOMEM;
	at = track_count_until(track, fact.time);
	/* Only a broken trace has more facts of one time, and it must not take quadratic time. */
	for (uint32_t i = at, left = LONG_TRACK;
	     left-- && i-- && track->facts[i].time == fact.time;) {
		if (is_same_fact(&track->facts[i], &fact))
			return 0;
		if (track->facts[i].kind > fact.kind)
			at = i;
	}
	memmove(&track->facts[at + 1], &track->facts[at], (track->count++ - at) * sizeof(fact));
	track->facts[at] = fact;
	return 0;
}

static unsigned int track_of(const struct task_fact *fact)
{
	if (fact->kind < FACT_CHANGED)
		return LIFE_TRACK;
	if (fact->kind == FACT_LOOKED_UP)
		return lookup_track(fact->attribute);
	return event_track(fact->attribute);
}

uint32_t fact_table_count_later(const struct fact_table *table, const struct task_fact *fact)
{
	const struct track *track = fact_table_track(table, fact->pid, track_of(fact));

	return track->count - track_count_until(track, fact->time);
}

int fact_table_add(struct fact_table *table, const struct task_fact *fact, uint64_t serial)
{
	struct fact kept = { MIN(fact->time, AFTER_THE_TRACE), serial, fact->kind, fact->flags,
			     .value = fact->number };
	enum task_attribute attribute = fact->attribute;
	size_t max_len = attribute == TASK_NAME ? TASK_NAME_SIZE - 1 : TASK_TEXT_MAX_SIZE;

	if (fact->pid <= 0 || fact->pid >= PID_LIMIT)
		return 0;
	if (fact->kind < FACT_CHANGED) {
		kept.other = MAX(fact->other_pid, 0);
		if (intern(table, fact->text, TASK_NAME_SIZE - 1, &kept.value))
			return -ENOMEM;
		return insert(table, fact->pid, LIFE_TRACK, kept);
	}
	if (task_attributes[attribute].is_text &&
	    (intern(table, fact->text, max_len, &kept.value) ||
	     intern(table, fact->old_text, max_len, &kept.other)))
		return -ENOMEM;
	if (kept.value || fact->kind == FACT_CHANGED)
		return insert(table, fact->pid, track_of(fact), kept);
	return 0;
}

struct task_fact fact_table_expand(const struct fact_table *table, int32_t pid,
				   const struct track *track, const struct fact *fact)
{
	struct task_fact whole = { fact->kind, fact->time, pid,
				   .flags = fact->flags & PUBLIC_FLAGS };

	if (track->number == LIFE_TRACK) {
		whole.other_pid = (int32_t)fact->other;
		if (fact->kind == FACT_EXEC)
			whole.text = fact_table_text(table, fact->value);
		return whole;
	}
	whole.attribute = (track->number - 1) / 2;
	if (!task_attributes[whole.attribute].is_text) {
		whole.number = fact->value;
		return whole;
	}
	whole.text = fact_table_text(table, fact->value);
	whole.old_text = fact_table_text(table, fact->other);
	return whole;
}
