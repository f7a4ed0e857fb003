// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/object_notes.h"

#include <errno.h>
#include <limits.h>

#include "base/escape.h"
#include "base/parse.h"

const char *const object_text_words[OBJECT_TEXT_COUNT] = {
	[OBJECT_FUNCTION] = "function",
	[OBJECT_LINE] = "line",
};

struct stated_build_id {
	uint8_t bytes[BUILD_ID_MAX_SIZE];
	uint8_t size;
};

struct loading {
	struct objects *objects;
	size_t room;		 /* for more offsets */
	ARRAY(uint64_t) offsets; /* of one line */
};

static bool parse_hex(const char *word, uint64_t *ret)
{
	return parse_digits(&word, 16, ret) && !*word;
}

static bool parse_build_id(const char *word, struct stated_build_id *ret)
{
	size_t len = strlen(word);

	if (!strcmp(word, "-"))
		return true;
	if (len % 2 || len / 2 > sizeof(ret->bytes))
		return false;
	for (; *word; word += 2) {
		uint64_t byte;

		if (!parse_hex((char[]){ word[0], word[1], '\0' }, &byte))
			return false;
		ret->bytes[ret->size++] = byte;
	}
	return true;
}

static int load_object(struct objects *objects, uint32_t id, char *path, const char *rest)
{
	size_t len = unescape_word(path);
	struct stated_build_id build_id = { 0 };
	struct object *object;
	int err;

	if (!len || len >= PATH_MAX || len != strlen(path) || !parse_build_id(rest, &build_id))
		return 0;
	err = objects_add_saved(objects, id, path, &object);
	if (err)
		return err == -ENOMEM ? err : 0;
	memcpy(object->build_id, build_id.bytes, build_id.size);
	object->build_id_size = build_id.size;
	return 0;
}

static int load_text(struct loading *loading, struct object *object, enum object_text text,
		     char *answer, char *rest)
{
	size_t len = unescape_word(answer);
	uint64_t offset;

	loading->offsets.count = 0;
	while (rest && loading->offsets.count < loading->room) {
		if (!parse_hex(strsep(&rest, " "), &offset))
			return 0;
		if (!array_add(&loading->offsets, offset))
			return -ENOMEM;
	}
	if (!len || len != strlen(answer))
		return 0;
	loading->room -= loading->offsets.count;
	return object_tell_text(object, text, (struct bytes){ (uint8_t *)answer, len },
				loading->offsets.items, loading->offsets.count);
}

static int load_line(struct loading *loading, char *rest)
{
	const char *kind = strsep(&rest, " "), *number = strsep(&rest, " ");
	char *word = strsep(&rest, " ");
	struct object *object;
	uint64_t id;

	if (!rest || !parse_number(number, &id) || id > UINT32_MAX)
		return 0;
	if (!strcmp(kind, "object"))
		return load_object(loading->objects, id, word, rest);
	object = objects_find(loading->objects, id);
	for (enum object_text text = 0; object && text < OBJECT_TEXT_COUNT; text++)
		if (!strcmp(kind, object_text_words[text]))
			return load_text(loading, object, text, word, rest);
	return 0;
}

int object_notes_load(struct objects *objects, const char *text, const char *prefix, size_t *room)
{
	struct loading loading = { objects, .room = *room };
	auto_buf struct buf line = { 0 };
	int err = 0;

	while (!err && take_line_with(&text, prefix, &line))
		err = buf_string(&line) ? load_line(&loading, line.data) : -ENOMEM;
	*room = loading.room;
	array_deinit(&loading.offsets);
	return err;
}
