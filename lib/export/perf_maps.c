// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/perf_maps.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/parse.h"

#define MAX_SYMBOL_LEN 255
#define EMPTY_KERNEL_MAP "[kernel.kallsyms]none"

/* perf looks for a JIT's perf-PID.map if code has this path. */
#define ANONYMOUS_PATH "//anon"

static bool is_same_map(const struct known_map *a, const struct known_map *b)
{
	return a->tgid == b->tgid && a->mapping.start == b->mapping.start &&
	       a->mapping.end == b->mapping.end && a->mapping.offset == b->mapping.offset &&
	       a->mapping.object == b->mapping.object;
}

/* Returns whether @map is news. Like perf, it forgets whatever that overlaps. */
static bool learn(struct perf_maps *maps, const struct known_map *map)
{
	uint64_t hash = (map->mapping.start + (uint32_t)map->tgid) * HASH_MULTIPLIER;
	struct known_map *slot = &maps->known[(hash >> 32) % PERF_KNOWN_MAPS];

	if (is_same_map(slot, map))
		return false;
	for (struct known_map *old = maps->known; old < maps->known + PERF_KNOWN_MAPS; old++)
		if (old->tgid == map->tgid && old->mapping.start < map->mapping.end &&
		    map->mapping.start < old->mapping.end)
			*old = (struct known_map){ 0 };
	*slot = *map;
	return true;
}

/* @known is NULL for code of no known file. */
static void add_user_map(struct item event, const struct stack_mapping *mapping,
			 const struct object *known, struct buf *out)
{
	static const struct object unknown = { .path = "[unknown]" };
	const struct object *object = known ?: &unknown;
	uint8_t size = object->build_id_size > PERF_MAP_BUILD_ID_SIZE ? 0 : object->build_id_size;
	const char *path = mapping->offset == mapping->start ? ANONYMOUS_PATH : object->path;
	struct abi abi = event.block->abi;
	struct record_writer record =
		perf_begin_record(out, abi, PERF_RECORD_MMAP2,
				  PERF_RECORD_MISC_USER | (size ? PERF_MAP_HAS_BUILD_ID : 0));

	perf_put_task(&record, item_task(event));
	add_integer(out, abi, mapping->start, 8);
	add_integer(out, abi, mapping->end - mapping->start, 8);
	add_integer(out, abi, mapping->offset, 8);
	buf_add(out, (uint8_t[4]){ size }, 4);
	buf_add(out, object->build_id, size);
	buf_fill(out, 0, PERF_MAP_BUILD_ID_SIZE - size);
	add_integer(out, abi, object->id << PERF_EXPORTED_OBJECT_SHIFT | PROT_READ | PROT_EXEC, 4);
	add_integer(out, abi, (object->id & PERF_EXPORTED_OBJECT_HIGH_BITS) | MAP_PRIVATE, 4);
	buf_add(out, path, strnlen(path, PATH_MAX - 1));
	buf_add_char(out, '\0');
	perf_end_side_record(&record, item_task(event), event);
}

/* An earlier program of the same pid may have had code where this stack has a frame of no file. */
static void add_holes(struct perf_maps *maps, int32_t tgid, struct item event,
		      const struct record *stack, struct buf *out)
{
	struct stack_layout layout = stack_layout_of(stack);
	struct bytes addresses = stack_addresses(stack);
	struct abi abi = event.block->abi;

	for (size_t at = 0; layout.has_mappings && at < addresses.len; at += abi.long_size) {
		uint64_t code = load_uint(abi, addresses.data + at, abi.long_size) - (at > 0);
		struct known_map hole = { tgid, { .start = code, .end = code + 1 } };
		struct stack_mapping mapping;

		if (!stack_layout_find(&layout, abi, code, &mapping) && learn(maps, &hole))
			add_user_map(event, &hole.mapping, NULL, out);
	}
}

void perf_add_user_maps(struct perf_maps *maps, struct objects *objects, struct item event,
			struct item stack, struct buf *out)
{
	struct known_map map = { .tgid = item_task(event)->tgid ?: item_task(event)->pid };
	struct record record = item_record(stack);
	struct stack_layout layout = stack_layout_of(&record);

	for (size_t i = 0; stack_layout_at(&layout, stack.block->abi, i, &map.mapping); i++) {
		struct object *object;

		if (!learn(maps, &map))
			continue;
		object = objects_get(objects, map.mapping.object);
		add_user_map(event, &map.mapping, object, out);
		object_unref(object);
	}
	add_holes(maps, map.tgid, event, &record, out);
}

/*
 * Adds an empty map of the kernel. With none, perf warns that it has no symbols, and with a real
 * one, it would use this machine's.
 */
static void add_kernel_map(struct abi abi, struct buf *out)
{
	struct record_writer record =
		perf_begin_record(out, abi, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	add_integer(out, abi, UINT32_MAX, 4); /* no process */
	add_integer(out, abi, 0, 4);
	for (int i = 0; i < 3; i++)
		add_integer(out, abi, 1, 8); /* its start, its length, and its first symbol */
	buf_add(out, EMPTY_KERNEL_MAP, sizeof(EMPTY_KERNEL_MAP));
	perf_end_timeless_record(&record);
}

/* perf ignores the tracing data's symbols, but takes these, which the kernel writes for BPF. */
void perf_add_kernel_symbols(struct symtab *symtab, struct abi abi, const char *kallsyms,
			     struct buf *out)
{
	add_kernel_map(abi, out);
	for (const char *line = kallsyms, *newline; (newline = strchr(line, '\n'));
	     line = newline + 1) {
		struct record_writer record;
		struct symbol symbol;
		uint64_t address;

		if (!parse_digits(&line, 16, &address) ||
		    !symtab_symbol(symtab, NULL, address, &symbol) || symbol.offset)
			continue;
		record = perf_begin_record(out, abi, PERF_RECORD_KSYMBOL, 0);
		add_integer(out, abi, address, 8);
		add_integer(out, abi, MIN(symbol.size ?: 4 * KIB, INT32_MAX), 4);
		add_integer(out, abi, PERF_RECORD_KSYMBOL_TYPE_OOL, 2);
		add_integer(out, abi, 0, 2);
		buf_add(out, symbol.name, strnlen(symbol.name, MAX_SYMBOL_LEN));
		buf_add_char(out, '\0');
		perf_end_timeless_record(&record);
	}
}
