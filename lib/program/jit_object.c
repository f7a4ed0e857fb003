// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/jit_object.h"

#include <errno.h>
#include <fcntl.h>

#include "program/errand.h"
#include "program/jit_file.h"
#include "program/perf_map.h"

/* A JIT maps code often, and most have no perf map. */
#define SEARCH_INTERVAL (100 * MSEC)

/* A process that has gone is taken to have had its pid for this long after its last mapping. */
#define PID_REUSE_TIME (60 * SEC)

/* One that is evicted is read again at once. */
#define SMALL_MAP_SIZE MIB

struct jit_object {
	struct object object;
	struct error_log *log;
	char *symfs;
	struct handles handles;

	pthread_mutex_t lock;
	struct jit_process process;
	struct jit_position position, first;
	struct perf_map map;
	struct cache_entry entry;
	uint64_t searched_at, last_mapped_at;
	uint64_t filled_at; /* when the map last stopped being empty */
	uint64_t next_read_at;
	bool is_complete; /* there will be no more to read */
	bool has_failed;
};

struct look_errand {
	struct errand errand;
	struct jit_look look;
	int result;
};

static void run_look(struct errand *errand)
{
	struct look_errand *self = container_of(errand, struct look_errand, errand);

	self->result = jit_file_look(&self->look);
}

static void destroy_look(struct errand *errand)
{
	struct look_errand *self = container_of(errand, struct look_errand, errand);

	for (size_t i = 0; i < HANDLE_ROLE_COUNT; i++)
		close_guarded(&self->look.handles[i]);
	buf_deinit(&self->look.text);
	free(self->look.symfs);
	free(self);
}

static void drop_map(struct cache_entry *entry)
{
	struct jit_object *self = container_of(entry, struct jit_object, entry);

	if (perf_map_footprint(&self->map) > SMALL_MAP_SIZE)
		self->next_read_at = self->filled_at + MIN_REREAD_INTERVAL;
	perf_map_deinit(&self->map);
	self->position = self->first;
	self->position.stamp = (struct file_stamp){ 0 };
	self->is_complete = false;
}

static int take_news(struct jit_object *self, const struct jit_look *look)
{
	int err;

	if (look->is_rewritten)
		perf_map_deinit(&self->map);
	if (!self->map.lines.count)
		self->filled_at = monotonic_now();
	self->position = look->position;
	self->first = look->first;
	self->is_complete = !look->only_finds && (!look->process.is_live || look->process.ended_by);
	err = perf_map_feed(&self->map, look->text.data, look->text.len);
	cache_resize(&self->entry, perf_map_footprint(&self->map));
	return err;
}

static int try_look(struct jit_object *self, bool only_finds)
{
	struct look_errand *errand = calloc(1, sizeof(*errand));
	int err;

	if (!errand)
		return -ENOMEM;
	errand->errand = (struct errand){ run_look, destroy_look, .place = UINT64_MAX };
	errand->look = (struct jit_look){ self->process, self->position, self->first,
					  self->symfs ? strdup(self->symfs) : NULL,
					  .only_finds = only_finds };
	for (enum handle_role role = 0; role < HANDLE_ROLE_COUNT; role++)
		errand->look.handles[role] = handles_get(&self->handles, role);
	if (self->symfs && !errand->look.symfs) {
		destroy_look(&errand->errand);
		return -ENOMEM;
	}
	err = errand_run(&errand->errand);
	if (err)
		return err;
	self->process = errand->look.process;
	for (enum handle_role role = 0; self->process.is_live && role < HANDLE_ROLE_COUNT; role++)
		handles_put(&self->handles, role, errand->look.handles[role]);
	err = errand->result ?: take_news(self, &errand->look);
	destroy_look(&errand->errand);
	return err;
}

static void look(struct jit_object *self, bool only_finds)
{
	int err = self->has_failed ? 0 : try_look(self, only_finds);
	const char *reason = strerror(-err);

	self->searched_at = monotonic_now();
	if (!err)
		return;
	if (err == -EPERM)
		reason = "it belongs to another user";
	if (err == -EMLINK)
		reason = "it is a hard link or a mount";
	if (err == -EFBIG)
		reason = "it is too large";
	if (err == -ETIMEDOUT || err == -EBUSY)
		reason = "its filesystem does not answer";
	error_log_add(self->log, "the perf map of process %d is not used: %s", self->process.pid,
		      reason);
	self->has_failed = true;
	cache_resize(&self->entry, 0);
	drop_map(&self->entry);
}

static bool may_have_grown(struct jit_object *self)
{
	auto_close int handle = self->is_complete ? -1 : handles_get(&self->handles, HANDLE_FILE);
	struct file_stamp stamp;

	return !self->is_complete && (!file_stamp_read(handle, &stamp) || stamp.is_deleted ||
				      !file_stamp_has_same_content(&stamp, &self->position.stamp));
}

static void look_up(struct object *object, enum object_text text, uint64_t offset, struct buf *out)
{
	struct jit_object *self = container_of(object, struct jit_object, object);

	if (text != OBJECT_FUNCTION)
		return;
	guard(&self->lock);
	if (monotonic_now() >= self->next_read_at && may_have_grown(self))
		look(self, false);
	cache_keep(&self->entry, 0);
	buf_add_str(out, perf_map_find(&self->map, offset) ?: "");
}

static void deinit(struct object *object)
{
	struct jit_object *self = container_of(object, struct jit_object, object);

	pthread_mutex_lock(&self->lock);
	cache_resize(&self->entry, 0);
	pthread_mutex_unlock(&self->lock);
	perf_map_deinit(&self->map);
	handles_deinit(&self->handles);
	free(self->symfs);
}

static const struct object_ops ops = { look_up, deinit };

struct object *jit_object_create(const struct mapped_file *mapping,
				 const struct file_search *search, struct error_log *log)
{
	auto_free struct jit_object *self = calloc(1, sizeof(*self));
	bool uses_symfs = search->symfs && !search->is_live;
	auto_free char *symfs = uses_symfs ? strdup(search->symfs) : NULL;

	if (!self || (uses_symfs && !symfs) || object_init(&self->object, &ops, "[jit]"))
		return NULL;
	self->log = log;
	self->symfs = take_ptr(symfs);
	handles_init(&self->handles);
	pthread_mutex_init(&self->lock, NULL);
	self->entry = (struct cache_entry){ CACHE_TABLES, &self->lock, .drop = drop_map };
	self->process = (struct jit_process){ .pid = mapping->pid,
					      .own_pid = search->is_live ? 0 : mapping->pid,
					      .users = { geteuid(), geteuid() },
					      .is_live = search->is_live,
					      .mapped_at = mapping->mapped_at };
	jit_object_takes(&self->object, mapping);
	return &take_ptr(self)->object;
}

static bool needs_search(struct jit_object *self)
{
	auto_close int process = handles_get(&self->handles, HANDLE_PROCESS);
	auto_close int file = handles_get(&self->handles, HANDLE_FILE);

	if (self->process.ended_by)
		return false;
	if (process < 0 || faccessat(process, "stat", F_OK, 0))
		return true;
	return file < 0 && monotonic_now() - self->searched_at > SEARCH_INTERVAL;
}

bool jit_object_takes(struct object *object, const struct mapped_file *mapping)
{
	struct jit_object *self = container_of(object, struct jit_object, object);
	uint64_t mapped_at = mapping->mapped_at ?: read_clock(CLOCK_REALTIME);

	guard(&self->lock);
	if (!self->process.is_live)
		return true;
	if (needs_search(self))
		look(self, true);
	if (self->process.ended_by && self->last_mapped_at &&
	    mapped_at >= MIN(self->process.ended_by, self->last_mapped_at + PID_REUSE_TIME))
		return false;
	self->last_mapped_at = mapped_at;
	handles_keep(&self->handles, HANDLE_UNNAMED_TIME);
	return true;
}
