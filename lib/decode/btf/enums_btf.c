// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/btf/enums.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/file.h"
#include "decode/btf/btf_file.h"

#define BUCKET_BITS 14
#define NAME_MAX_LEN 512 /* the kernel allows no more */

struct enumerator {
	const struct enumerator *next; /* in its bucket */
	uint64_t value;
	struct c_type type;
	bool is_of_module;
	char name[];
};

struct enums {
	int fd;
	struct error_log *log;
	struct arena arena;
	bool has_tried_base;
	bool has_base;
	struct buf loaded; /* the modules' names, each between slashes */
	const struct enumerator *buckets[1 << BUCKET_BITS];
};

struct enums *enums_create(int fd, struct error_log *log)
{
	struct enums *enums = calloc(1, sizeof(*enums));

	if (!enums) {
		close(fd);
		return NULL;
	}
	enums->fd = fd;
	enums->log = log;
	return enums;
}

void enums_destroy(struct enums *enums)
{
	if (!enums)
		return;
	close(enums->fd);
	arena_deinit(&enums->arena);
	buf_deinit(&enums->loaded);
	free(enums);
}

/* This is no struct hash_map, which would make the first event wait half as long again. */
static size_t bucket_of(const char *name, size_t len)
{
	uint64_t hash = len, word;

	for (; len >= sizeof(word); name += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, name, sizeof(word));
		hash = (hash ^ word) * HASH_MULTIPLIER;
	}
	for (word = 0; len; len--)
		word = word << 8 | (uint8_t)*name++;
	return (hash ^ word) * HASH_MULTIPLIER >> (64 - BUCKET_BITS);
}

static void add_enumerator(struct enums *enums, const struct btf *btf, uint32_t name_offset,
			   uint64_t value, bool is_signed)
{
	const char *name = btf__name_by_offset(btf, name_offset);
	size_t len = name ? strnlen(name, NAME_MAX_LEN + 1) : 0, bucket;
	struct enumerator *entry;

	if (!len || len > NAME_MAX_LEN)
		return;
	entry = arena_alloc(&enums->arena, sizeof(*entry) + len + 1);
	if (!entry)
		return;
	bucket = bucket_of(name, len);
	*entry = (struct enumerator){ enums->buckets[bucket], value, C_INT, btf__base_btf(btf) };
	memcpy(entry->name, name, len + 1);
	/* It is an int if it fits one. */
	if (value != c_narrow(value, 4, true) || (!is_signed && value > INT32_MAX))
		entry->type = (struct c_type){ .size = value > UINT32_MAX || is_signed ? 8 : 4,
					       .is_signed = is_signed };
	enums->buckets[bucket] = entry;
	enums->has_base |= !entry->is_of_module;
}

static void add_types(struct enums *enums, const struct btf *btf)
{
	const struct btf *base = btf__base_btf(btf);
	uint32_t count = btf__type_cnt(btf);

	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		bool is_signed = btf_kflag(type);

		for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			add_enumerator(enums, btf, btf_enum(type)[i].name_off,
				       c_narrow(btf_enum(type)[i].val, 4, is_signed), is_signed);
		for (int i = 0; btf_is_enum64(type) && i < btf_vlen(type); i++)
			add_enumerator(enums, btf, btf_enum64(type)[i].name_off,
				       btf_enum64_value(&btf_enum64(type)[i]), is_signed);
	}
}

static bool note_module(struct enums *enums, const char *name)
{
	char key[NAME_MAX + 3];

	snprintf(key, sizeof(key), "/%s/", name);
	if (*name == '.' || !strcmp(name, BTF_KERNEL_NAME) ||
	    strstr(buf_string(&enums->loaded) ?: key, key))
		return false;
	buf_add_str(&enums->loaded, key);
	return true;
}

static void load_new_modules(struct enums *enums)
{
	struct dirent **entries = NULL;
	int count = scandirat(enums->fd, ".", &entries, NULL, NULL);
	struct btf *base = NULL;

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		auto_close int fd = -1;
		struct btf *btf = NULL;

		if (!note_module(enums, entry->d_name))
			continue;
		base = base ?: btf_file_parse_kernel(enums->fd, enums->log);
		fd = file_open_beneath(enums->fd, entry->d_name);
		if (base && fd >= 0)
			btf = btf_file_parse(fd, base);
		if (btf)
			add_types(enums, btf);
		btf__free(btf);
	}
	btf__free(base);
	free(entries);
}

/* Returns how many different values the name has, up to two. */
static int search(const struct enums *enums, const char *name, size_t len, bool in_modules,
		  const struct enumerator **ret)
{
	int count = 0;

	for (const struct enumerator *entry = enums->buckets[bucket_of(name, len)]; entry;
	     entry = entry->next) {
		if (entry->is_of_module != in_modules || strncmp(entry->name, name, len) != 0 ||
		    entry->name[len])
			continue;
		if (count && entry->value != (*ret)->value)
			return 2;
		*ret = entry;
		count = 1;
	}
	return count;
}

bool enums_find(struct enums *enums, const char *name, size_t len, uint64_t *value,
		struct c_type *type)
{
	const struct enumerator *found;
	int count;

	if (!enums)
		return false;
	if (!enums->has_tried_base) {
		struct btf *btf = btf_file_parse_kernel(enums->fd, enums->log);

		enums->has_tried_base = true;
		if (btf)
			add_types(enums, btf);
		btf__free(btf);
	}
	count = search(enums, name, len, false, &found) ?: search(enums, name, len, true, &found);
	if (!count && enums->has_base) {
		load_new_modules(enums);
		count = search(enums, name, len, true, &found);
	}
	if (count != 1)
		return false;
	*value = found->value;
	*type = found->type;
	return true;
}

bool enums_are_known(const struct enums *enums)
{
	return enums && enums->has_base;
}
