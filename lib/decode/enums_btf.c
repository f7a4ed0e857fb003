// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/enums.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/file.h"

#define BTF_MAX_SIZE (128 * MIB)
#define BASE_NAME "vmlinux"

struct enumerator {
	const char *name;
	uint64_t value;
	struct c_type type;
};

struct enums {
	int fd;
	struct error_log *log;
	struct arena names;
	bool has_tried_base;
	struct buf base;    /* of struct enumerator, by name */
	struct buf modules; /* the same */
	struct buf loaded;  /* the modules' names, each between slashes */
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
	arena_deinit(&enums->names);
	buf_deinit(&enums->base);
	buf_deinit(&enums->modules);
	buf_deinit(&enums->loaded);
	free(enums);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct enumerator *)a)->name, ((const struct enumerator *)b)->name);
}

static void add_enumerator(struct enums *enums, struct buf *table, const char *name, uint64_t value,
			   bool is_signed)
{
	struct enumerator entry = { name ? arena_copy(&enums->names, name, strlen(name)) : NULL,
				    value, C_INT };

	/* It is an int if it fits one. */
	if (value != c_narrow(value, 4, true) || (!is_signed && value > INT32_MAX))
		entry.type = (struct c_type){ .size = value > UINT32_MAX || is_signed ? 8 : 4,
					      .is_signed = is_signed };
	if (entry.name)
		buf_add(table, &entry, sizeof(entry));
}

static void add_types(struct enums *enums, struct buf *table, const struct btf *btf)
{
	const struct btf *base = btf__base_btf(btf);

	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		bool is_signed = btf_kflag(type);

		for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			add_enumerator(enums, table,
				       btf__name_by_offset(btf, btf_enum(type)[i].name_off),
				       c_narrow(btf_enum(type)[i].val, 4, is_signed), is_signed);
		for (int i = 0; btf_is_enum64(type) && i < btf_vlen(type); i++)
			add_enumerator(enums, table,
				       btf__name_by_offset(btf, btf_enum64(type)[i].name_off),
				       btf_enum64_value(&btf_enum64(type)[i]), is_signed);
	}
}

static void sort(struct buf *table)
{
	if (table->len)
		qsort(table->data, table->len / sizeof(struct enumerator),
		      sizeof(struct enumerator), compare_names);
}

/* libbpf's messages go to stderr unless they are turned off, which can only be done for all. */
static struct btf *parse_quietly(struct enums *enums, int fd, struct btf *base)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = NULL;
	struct stat info;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!fstat(fd, &info) && info.st_size <= (off_t)BTF_MAX_SIZE)
		btf = btf__parse_raw_split(path, base);
	libbpf_set_print(print);
	if (!btf && !base)
		error_log_add(enums->log,
			      "the kernel's BTF cannot be read: enums print as numbers");
	return btf;
}

static struct btf *parse_base(struct enums *enums)
{
	auto_close int fd = file_open_beneath(enums->fd, BASE_NAME);

	if (fd == -ENOTDIR)
		return parse_quietly(enums, enums->fd, NULL);
	return fd < 0 ? NULL : parse_quietly(enums, fd, NULL);
}

static bool note_module(struct enums *enums, const char *name)
{
	char key[NAME_MAX + 3];

	snprintf(key, sizeof(key), "/%s/", name);
	if (*name == '.' || !strcmp(name, BASE_NAME) ||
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
		base = base ?: parse_base(enums);
		fd = file_open_beneath(enums->fd, entry->d_name);
		if (base && fd >= 0)
			btf = parse_quietly(enums, fd, base);
		if (btf)
			add_types(enums, &enums->modules, btf);
		btf__free(btf);
	}
	if (base)
		sort(&enums->modules);
	btf__free(base);
	free(entries);
}

/* Returns how many different values the name has, up to two. */
static int search(const struct buf *table, const struct enumerator *key, struct enumerator *ret)
{
	const struct enumerator *all = (const void *)table->data, *found;
	size_t count = table->len / sizeof(*all);

	found = count ? bsearch(key, all, count, sizeof(*all), compare_names) : NULL;
	if (!found)
		return 0;
	*ret = *found;
	while (found > all && !compare_names(found - 1, key))
		found--;
	for (; found < all + count && !compare_names(found, key); found++)
		if (found->value != ret->value)
			return 2;
	return 1;
}

bool enums_find(struct enums *enums, const char *name, size_t len, uint64_t *value,
		struct c_type *type)
{
	auto_free char *copy = strndup(name, len);
	struct enumerator key = { .name = copy }, found;
	int count;

	if (!enums || !copy)
		return false;
	if (!enums->has_tried_base) {
		struct btf *btf = parse_base(enums);

		enums->has_tried_base = true;
		if (btf)
			add_types(enums, &enums->base, btf);
		btf__free(btf);
		sort(&enums->base);
	}
	count = search(&enums->base, &key, &found) ?: search(&enums->modules, &key, &found);
	if (!count && enums->base.len) {
		load_new_modules(enums);
		count = search(&enums->modules, &key, &found);
	}
	if (count != 1)
		return false;
	*value = found.value;
	*type = found.type;
	return true;
}

bool enums_are_known(const struct enums *enums)
{
	return enums && enums->base.len;
}
