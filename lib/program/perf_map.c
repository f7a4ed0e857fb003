// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/perf_map.h"

#include <errno.h>

#include "base/parse.h"
#include "decode/symbols/objects.h"
#include "program/cache.h"

#define MAX_LINE_SIZE (OBJECT_TEXT_MAX_SIZE + 64)

/*
 * Lines stay in the file's order, so a map can grow with no sorting. Neighbours mostly have
 * addresses that are close, so a search skips most groups of them by their bounds.
 */
#define GROUP_SIZE 128

struct perf_map_line {
	uint64_t start;
	uint32_t size;
	uint32_t name;
};

struct perf_map_bounds {
	uint64_t start, end;
};

void perf_map_deinit(struct perf_map *map)
{
	array_deinit(&map->lines);
	array_deinit(&map->groups);
	buf_deinit(&map->names);
	buf_deinit(&map->unfinished);
	*map = (struct perf_map){ 0 };
}

/* Takes the blanks after it too. Java alone writes 0x. */
static bool parse_hex(const char **text, uint64_t *ret)
{
	size_t blanks;

	*text = skip_prefix(*text, "0x") ?: skip_prefix(*text, "0X") ?: *text;
	if (!parse_digits(text, 16, ret))
		return false;
	blanks = strspn(*text, " \t");
	*text += blanks;
	return blanks;
}

static int add_line(struct perf_map *map, const char *text)
{
	struct perf_map_bounds *group;
	uint64_t start, size;
	size_t len;

	text += strspn(text, " \t");
	if (!parse_hex(&text, &start) || !parse_hex(&text, &size) || size > UINT32_MAX ||
	    start + size <= start)
		return 0;
	len = strlen(text);
	len -= len && text[len - 1] == '\r';
	if (!len)
		return 0;
	if (perf_map_footprint(map) > TABLE_MAX_SIZE)
		return -EFBIG;
	if (!array_reserve(&map->lines, 1) || !array_reserve(&map->groups, 1) ||
	    !buf_reserve(&map->names, len + 1))
		return -ENOMEM;
	if (map->lines.count % GROUP_SIZE == 0)
		array_put(&map->groups, (struct perf_map_bounds){ start, start });
	group = array_last(&map->groups);
	group->start = MIN(group->start, start);
	group->end = MAX(group->end, start + size);
	array_put(&map->lines, (struct perf_map_line){ start, size, map->names.len });
	buf_add(&map->names, text, len);
	buf_add_char(&map->names, '\0');
	return 0;
}

int perf_map_feed(struct perf_map *map, const char *text, size_t len)
{
	struct buf *line = &map->unfinished;

	while (len) {
		const char *newline = memchr(text, '\n', len);
		size_t part = newline ? (size_t)(newline - text) : len;
		int err;

		buf_add(line, text, MIN(part, MAX_LINE_SIZE - line->len));
		if (!buf_string(line))
			return -ENOMEM;
		if (!newline)
			break;
		err = add_line(map, line->data);
		if (err)
			return err;
		buf_clear(line);
		text += part + 1;
		len -= part + 1;
	}
	return 0;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	for (size_t group = map->groups.count; group--;) {
		size_t first = group * GROUP_SIZE;

		if (address < map->groups.items[group].start ||
		    address >= map->groups.items[group].end)
			continue;
		for (size_t i = MIN(first + GROUP_SIZE, map->lines.count); i-- > first;)
			if (address - map->lines.items[i].start < map->lines.items[i].size)
				return map->names.data + map->lines.items[i].name;
	}
	return NULL;
}

size_t perf_map_footprint(const struct perf_map *map)
{
	return map->lines.count * sizeof(struct perf_map_line) + map->names.len;
}
