// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/address_spaces.h"

#include <errno.h>

#include "base/search.h"

struct process {
	struct hash_link link;
	int32_t tgid;
	uint64_t known_since;
	struct address_space *space; /* may be NULL, as may the next */

	/* Until the last exec is known to be over: what it replaced, and the first sample since. */
	struct address_space *before_exec;
	uint64_t ip_in_exec;

	uint32_t other_threads; /* those whose birth was seen */
	bool leader_has_exited;
	bool was_sampled; /* since it was last passed over for eviction */
	struct hash_map *home;
};

struct address_spaces {
	struct hash_map living;
	struct hash_map ended;
	size_t mapping_count;
	uint64_t now;
};

static const struct address_space no_space;

static struct address_space *space_ref(struct address_space *space)
{
	if (space)
		space->refs++;
	return space;
}

static void space_unref(struct address_spaces *spaces, struct address_space *space)
{
	if (!space || --space->refs)
		return;
	spaces->mapping_count -= space->count;
	array_deinit(space);
	free(space);
}

/* The index of the first mapping that ends after @address. */
static size_t first_after(const struct address_space *space, uint64_t address)
{
	return count_up_to(space->items, space->count, end, address);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t i = first_after(space, address);

	return i < space->count && space->items[i].start <= address ? &space->items[i] : NULL;
}

/* @space has room for two more. */
static void space_insert(struct address_space *space, const struct mapping *added)
{
	size_t first = first_after(space, added->start), last = first, count = 0;
	struct mapping pieces[3];

	while (last < space->count && space->items[last].start < added->end)
		last++;
	if (first < last && space->items[first].start < added->start) {
		pieces[count] = space->items[first];
		pieces[count++].end = added->start;
	}
	if (added->object && space->count < PROCESS_MAPPINGS_MAX)
		pieces[count++] = *added;
	if (first < last && space->items[last - 1].end > added->end &&
	    space->count - (last - first) + count <= PROCESS_MAPPINGS_MAX) {
		const struct mapping *cut = &space->items[last - 1];

		pieces[count] = *cut;
		pieces[count].start = added->end;
		pieces[count++].offset = mapping_offset_of(cut, added->end);
	}
	memmove(space->items + first + count, space->items + last,
		(space->count - last) * sizeof(*pieces));
	memcpy(space->items + first, pieces, count * sizeof(*pieces));
	space->count = space->count - (last - first) + count;
}

/* Gives @process a space that no other has, with room for space_insert(). */
static bool unshare_space(struct address_spaces *spaces, struct process *process)
{
	const struct address_space *shared = process->space ?: &no_space;
	auto_free struct address_space *own = NULL;

	if (process->space && shared->refs == 1)
		return array_reserve(process->space, 2);
	own = calloc(1, sizeof(*own));
	if (!own || !array_reserve(own, shared->count + 2))
		return false;
	array_for_each(mapping, shared)
		array_put(own, *mapping);
	spaces->mapping_count += own->count;
	space_unref(spaces, process->space);
	process->space = space_ref(take_ptr(own));
	return true;
}

static struct process *find_process(struct address_spaces *spaces, int32_t tgid)
{
	return hash_map_find(&spaces->living, &tgid, sizeof(tgid)) ?:
		       hash_map_find(&spaces->ended, &tgid, sizeof(tgid));
}

/* Accepts NULL. */
static void drop_process(struct address_spaces *spaces, struct process *process)
{
	if (!process)
		return;
	if (process->home)
		hash_map_remove(process->home, &process->link);
	space_unref(spaces, process->space);
	space_unref(spaces, process->before_exec);
	free(process);
}

/* Makes @process the newest of @home. If memory runs out, it is dropped. */
static bool move_process(struct address_spaces *spaces, struct process *process,
			 struct hash_map *home)
{
	if (process->home)
		hash_map_remove(take_ptr(process->home), &process->link);
	if (hash_map_add(home, &process->link, &process->tgid, sizeof(process->tgid))) {
		drop_process(spaces, process);
		return false;
	}
	process->home = home;
	return true;
}

/* The oldest goes, unless a sample has earned it another round. */
static void evict_from(struct address_spaces *spaces, struct hash_map *home)
{
	struct process *oldest = hash_map_oldest(home);

	if (!oldest->was_sampled) {
		drop_process(spaces, oldest);
		return;
	}
	oldest->was_sampled = false;
	move_process(spaces, oldest, home);
}

static void keep_within_limits(struct address_spaces *spaces)
{
	while (hash_map_count(&spaces->ended) > ENDED_PROCESSES_MAX)
		evict_from(spaces, &spaces->ended);
	while (hash_map_count(&spaces->living) > LIVING_PROCESSES_MAX)
		evict_from(spaces, &spaces->living);
	while (spaces->mapping_count > MAPPINGS_MAX)
		evict_from(spaces,
			   hash_map_count(&spaces->ended) ? &spaces->ended : &spaces->living);
}

static struct process *add_process(struct address_spaces *spaces, int32_t tgid)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	process->tgid = tgid;
	process->known_since = spaces->now;
	return move_process(spaces, process, &spaces->living) ? process : NULL;
}

struct address_spaces *address_spaces_create(void)
{
	return calloc(1, sizeof(struct address_spaces));
}

void address_spaces_destroy(struct address_spaces *spaces)
{
	if (spaces)
		address_spaces_forget(spaces, 0);
	free(spaces);
}

void address_spaces_advance(struct address_spaces *spaces, uint64_t time)
{
	spaces->now = time;
}

static void finish_exec(struct address_spaces *spaces, struct process *process)
{
	if (!process->before_exec && !process->ip_in_exec)
		return;
	space_unref(spaces, take_ptr(process->before_exec));
	process->ip_in_exec = 0;
}

static bool has_vdso(const struct address_space *space)
{
	array_for_each(mapping, space)
		if (!strcmp(mapping->object->path, "[vdso]"))
			return true;
	return false;
}

int address_spaces_map(struct address_spaces *spaces, int32_t tgid, uint64_t start, uint64_t end,
		       uint64_t offset, struct object *object)
{
	struct process *process;

	if (start >= end)
		return 0;
	process = find_process(spaces, tgid) ?: add_process(spaces, tgid);
	if (!process || !unshare_space(spaces, process)) {
		drop_process(spaces, process);
		return -ENOMEM;
	}
	/* The vdso is the last code that exec maps. Any more is the new program's doing. */
	if (process->before_exec && has_vdso(process->space))
		finish_exec(spaces, process);
	spaces->mapping_count -= process->space->count;
	space_insert(process->space, &(struct mapping){ start, end, offset, object, spaces->now });
	spaces->mapping_count += process->space->count;
	keep_within_limits(spaces);
	return 0;
}

int address_spaces_fork(struct address_spaces *spaces, int32_t parent_tgid, int32_t tgid)
{
	struct process *parent = find_process(spaces, parent_tgid), *child;

	if (parent_tgid == tgid) {
		if (!parent)
			return 0;
		parent->other_threads++;
		return move_process(spaces, parent, &spaces->living) ? 0 : -ENOMEM;
	}
	drop_process(spaces, find_process(spaces, tgid));
	if (!parent)
		return 0;
	child = add_process(spaces, tgid);
	if (!child)
		return -ENOMEM;
	child->space = space_ref(parent->space);
	keep_within_limits(spaces);
	return 0;
}

void address_spaces_exec(struct address_spaces *spaces, int32_t tgid)
{
	struct process *process = find_process(spaces, tgid) ?: add_process(spaces, tgid);

	if (!process)
		return;
	finish_exec(spaces, process);
	process->before_exec = take_ptr(process->space);
	process->other_threads = 0;
	process->leader_has_exited = false;
	move_process(spaces, process, &spaces->living);
	keep_within_limits(spaces);
}

void address_spaces_end_exec(struct address_spaces *spaces, int32_t tgid)
{
	struct process *process = find_process(spaces, tgid);

	if (process)
		finish_exec(spaces, process);
}

void address_spaces_exit(struct address_spaces *spaces, int32_t tgid, int32_t pid)
{
	struct process *process = find_process(spaces, tgid);

	if (!process)
		return;
	if (pid == tgid)
		process->leader_has_exited = true;
	else if (process->other_threads)
		process->other_threads--;
	if (!process->leader_has_exited || process->other_threads)
		return;
	move_process(spaces, process, &spaces->ended);
	keep_within_limits(spaces);
}

void address_spaces_forget(struct address_spaces *spaces, int32_t tgid)
{
	if (tgid) {
		drop_process(spaces, find_process(spaces, tgid));
		return;
	}
	hash_map_for_each(struct process, process, &spaces->living)
		drop_process(spaces, process);
	hash_map_for_each(struct process, process, &spaces->ended)
		drop_process(spaces, process);
}

static void visit_space(const struct address_space *space, object_visitor *visit, void *context)
{
	space = space ?: &no_space;
	array_for_each(mapping, space)
		visit(context, mapping->object);
}

void address_spaces_each_object(struct address_spaces *spaces, object_visitor *visit, void *context)
{
	const struct hash_map *homes[] = { &spaces->ended, &spaces->living };

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		hash_map_for_each(const struct process, process, homes[i]) {
			visit_space(process->before_exec, visit, context);
			visit_space(process->space, visit, context);
		}
	}
}

bool address_spaces_knows(struct address_spaces *spaces, int32_t tgid)
{
	return find_process(spaces, tgid);
}

/* Every sample within an exec has the same ip, which is the old program's call. */
static enum exec_phase exec_phase_at(struct process *process, uint64_t ip)
{
	const struct mapping *old = address_space_find(process->before_exec, ip);
	const struct mapping *new = address_space_find(process->space ?: &no_space, ip);

	if (!old || (process->ip_in_exec && process->ip_in_exec != ip))
		return EXEC_DONE;
	process->ip_in_exec = ip;
	return new ? EXEC_IN_DOUBT : EXEC_UNDER_WAY;
}

const struct address_space *address_spaces_at_sample(struct address_spaces *spaces, int32_t tgid,
						     uint64_t ip, enum exec_phase *ret_phase)
{
	struct process *process = find_process(spaces, tgid);

	*ret_phase = EXEC_DONE;
	if (!process)
		return &no_space;
	/* A shared process must not be written to. */
	if (!process->was_sampled)
		process->was_sampled = true;
	if (process->before_exec)
		*ret_phase = exec_phase_at(process, ip);
	if (*ret_phase == EXEC_UNDER_WAY)
		return process->before_exec;
	if (*ret_phase == EXEC_DONE)
		finish_exec(spaces, process);
	return process->space ?: &no_space;
}

bool address_spaces_share(struct address_spaces *spaces, int32_t tgid)
{
	struct process *process = find_process(spaces, tgid);

	if (!process)
		return true;
	process->was_sampled = true;
	return !process->before_exec && !process->ip_in_exec;
}

const struct address_space *address_spaces_since(struct address_spaces *spaces, int32_t tgid,
						 uint64_t time)
{
	const struct process *process = find_process(spaces, tgid);

	return process && process->space && process->known_since <= time ? process->space :
									   &no_space;
}
