// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/formats.h"

#include <fcntl.h>

#include "base/file.h"
#include "source/events_dir.h"
#include "source/live/event_set.h"

#define CHECK_INTERVAL SEC
#define LIST_MAX_SIZE (16 * MIB)

struct search {
	struct formats *formats;
	uint16_t id;
	struct buf dynamic_events;
	int err; /* a failure that says nothing of whether the event exists */
};

/* Of each module's name and address: the rest of its line changes with use. */
static uint64_t hash_modules(void)
{
	auto_close int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);
	auto_buf struct buf text = { 0 };
	uint64_t hash = 0;

	if (fd < 0 || file_read_fd(fd, LIST_MAX_SIZE, &text))
		return 0;
	for (char *rest = text.data; rest;) {
		const char *line = strsep(&rest, "\n"), *state = strstr(line, " Live 0x");

		for (const char *c = line; state && *c;
		     c = c < state && *c == ' ' ? state + 1 : c + 1)
			hash = (hash + *c) * HASH_MULTIPLIER;
	}
	return hash;
}

void formats_init(struct formats *formats, struct source *source, int tracefs)
{
	pthread_mutex_init(&formats->lock, NULL);
	formats->source = source;
	formats->tracefs = tracefs;
	formats->modules_hash = hash_modules();
}

static void check_modules(struct formats *formats)
{
	uint64_t hash = hash_modules();

	if (hash != formats->modules_hash)
		source_renew_symtab(formats->source);
	formats->modules_hash = hash;
}

static void expire(struct formats *formats)
{
	memset(formats->is_checked, 0, sizeof(formats->is_checked));
	formats->checked_since = monotonic_now();
	check_modules(formats);
}

static bool is_checked(const struct formats *formats, uint16_t id)
{
	return formats->is_checked[id / 64] >> id % 64 & 1;
}

static void set_checked(struct formats *formats, uint16_t id)
{
	formats->is_checked[id / 64] |= UINT64_C(1) << id % 64;
}

/* Returns 1 if this is the format sought. */
static int load(void *context, const char *system, const char *name)
{
	struct search *search = context;
	struct formats *formats = search->formats;
	const struct event_type *type;
	int err = events_dir_load(formats->tracefs, system, name,
				  buf_string(&search->dynamic_events) ?: "",
				  formats->source->catalog, &type, NULL);

	if (is_shortage(err))
		search->err = err;
	if (err)
		return 0;
	set_checked(formats, type->id);
	return type->id == search->id;
}

static int load_ftrace_event(void *context, const char *name)
{
	load(context, "ftrace", name);
	return 0;
}

/* All of them, since the others are likely to be met next. */
static void load_enabled(struct search *search, int dir)
{
	auto_buf struct buf list = { 0 };

	file_each_subdir(search->formats->tracefs, "events/ftrace", load_ftrace_event, search);
	if (is_checked(search->formats, search->id) ||
	    file_read(dir, "set_event", LIST_MAX_SIZE, &list))
		return;
	for (char *rest = list.data; rest;) {
		char *name = strsep(&rest, "\n"), *system = strsep(&name, ":");

		if (name)
			load(search, system, name);
	}
}

static int load_any(void *context, const char *system, const char *name)
{
	load(context, system, name);
	return 0;
}

static void read_dynamic_events(struct search *search)
{
	int err = file_read(search->formats->tracefs, "dynamic_events", LIST_MAX_SIZE,
			    &search->dynamic_events);

	if (is_shortage(err))
		search->err = err;
}

static uint64_t hash_events(struct search *search)
{
	uint64_t hash;

	search->err =
		event_set_hash(search->formats->tracefs, buf_string(&search->dynamic_events) ?: "", &hash) ?:
			search->err;
	return hash;
}

/* Whether the catalog has every format that the kernel has now. */
static bool has_all(struct search *search)
{
	const struct formats *formats = search->formats;

	return formats->has_loaded_all && hash_events(search) == formats->loaded_hash &&
	       !search->err;
}

static void load_all(struct search *search)
{
	struct formats *formats = search->formats;

	formats->loaded_hash = hash_events(search);
	search->err = events_dir_each(formats->tracefs, load_any, search) ?: search->err;
	formats->has_loaded_all = !search->err;
}

static void check(struct formats *formats, int dir, uint16_t id)
{
	struct catalog *catalog = formats->source->catalog;
	const struct event_type *known = catalog_find(catalog, id, UINT32_MAX);
	struct search search = { formats, id, .err = 0 };

	read_dynamic_events(&search);
	if ((!known || !load(&search, known->system, known->name)) && !has_all(&search)) {
		check_modules(formats);
		load_enabled(&search, dir);
		if (!is_checked(formats, id))
			load_all(&search);
	}
	if (!is_checked(formats, id) && !search.err) {
		if (!known)
			catalog_add_unknown(catalog, id);
		set_checked(formats, id);
	}
	formats->has_fallen_behind |= !is_checked(formats, id);
	buf_deinit(&search.dynamic_events);
}

void formats_expire(struct formats *formats)
{
	struct search search = { formats, .err = 0 };

	guard(&formats->lock);
	expire(formats);
	/* Blocks are being kept whose formats could not be read at the time. */
	if (formats->has_fallen_behind) {
		read_dynamic_events(&search);
		load_all(&search);
		formats->has_fallen_behind = search.err;
		buf_deinit(&search.dynamic_events);
	}
}

void formats_meet(struct formats *formats, int dir, uint16_t id)
{
	guard(&formats->lock);
	if (monotonic_now() - formats->checked_since > CHECK_INTERVAL)
		expire(formats);
	if (!is_checked(formats, id))
		check(formats, dir, id);
}
