// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/elf_object.h"

#include <fcntl.h>

#include "base/error.h"
#include "program/debug_file.h"
#include "program/elf_table.h"
#include "program/errand.h"

/* A debug file is elsewhere, so its search may stick where the program's own file does not. */
#define PLACE_OF_DEBUG_FILES (UINT64_C(1) << 63)

enum table_id {
	SYMBOLS,
	LINES,
	EH_FRAME,
	DEBUG_FRAME,
	TABLE_ID_COUNT
};

static const struct elf_table_kind *const kinds[] = { &elf_symbols_kind, &elf_lines_kind,
						      &eh_frame_kind, &debug_frame_kind };

/* Each has its own lock, so that the unwinder never waits for a reader's symbols or lines. */
struct table {
	const struct elf_table_kind *kind;
	pthread_mutex_t lock;
	struct cache_entry entry;
	uint64_t next_read_at;	   /* UINT64_MAX while there is no need to */
	struct elf_layout *layout; /* NULL unless it has been read */
	void *content;		   /* may be NULL even then */
};

struct elf_object {
	struct object object;
	struct program_file *file;
	struct error_log *log;
	int open_error; /* of a live file, which is looked for at once */
	atomic_bool has_read_symbols;
	struct table tables[TABLE_ID_COUNT];
};

struct reading {
	struct errand errand;
	struct program_file *file;
	const struct elf_table_kind *kind; /* NULL only to find the file */
	bool seeks_debug_file;

	int result;
	struct elf_layout *layout;
	void *content;
	size_t footprint;
};

static bool is_unchanged(int fd, const struct file_stamp *before)
{
	struct file_stamp now;

	return file_stamp_read(fd, &now) && file_stamp_has_same_content(&now, before);
}

static int read_table(struct reading *reading)
{
	const struct elf_table_kind *kind = reading->kind;
	auto_elf_file struct elf_file program = { 0 };
	auto_elf_file struct elf_file debug = { 0 };
	auto_close int fd = -1;
	struct file_stamp stamp;
	int err = program_file_open(reading->file, &program);

	if (err || !kind)
		return err;
	fd = fcntl(program.fd, F_DUPFD_CLOEXEC, 0);
	stamp = program.stamp;
	reading->layout = fd < 0 ? NULL : malloc(sizeof(*reading->layout));
	if (!reading->layout)
		return last_errno();
	*reading->layout = program.layout;
	if (reading->seeks_debug_file && kind->needs_debug_file(&program))
		debug_file_open(reading->file, &program, reading->errand.downloads, &debug);
	err = kind->read(&program, &debug, &reading->content, &reading->footprint);
	return is_unchanged(fd, &stamp) ? err : -ESTALE;
}

static void run_reading(struct errand *errand)
{
	struct reading *reading = container_of(errand, struct reading, errand);

	reading->result = read_table(reading);
}

static void destroy_reading(struct errand *errand)
{
	struct reading *reading = container_of(errand, struct reading, errand);

	if (reading->content)
		reading->kind->destroy(reading->content);
	free(reading->layout);
	program_file_unref(reading->file);
	free(reading);
}

/* With a NULL @table, it only finds the file. */
static int send_errand(struct program_file *file, struct table *table, bool seeks_debug_file)
{
	struct reading *reading = calloc(1, sizeof(*reading));
	const struct elf_table_kind *kind = table ? table->kind : NULL;
	/* A ring would overflow while its drain waited for a download. */
	bool is_draining =
		file->search.is_live && kind != &elf_symbols_kind && kind != &elf_lines_kind;
	int err;

	if (!reading)
		return -ENOMEM;
	*reading = (struct reading){
		.errand = { run_reading, destroy_reading,
			    program_file_clues(file).device |
				    (seeks_debug_file ? PLACE_OF_DEBUG_FILES : 0),
			    .downloads = file->search.uses_debuginfod && !is_draining },
		.file = program_file_ref(file),
		.kind = kind,
		.seeks_debug_file = seeks_debug_file,
	};
	err = errand_run(&reading->errand);
	if (err)
		return err;
	err = reading->result;
	if (!err && table) {
		table->layout = take_ptr(reading->layout);
		table->content = take_ptr(reading->content);
		cache_keep(&table->entry, 0);
		cache_resize(&table->entry, table->content ? reading->footprint : 0);
	}
	destroy_reading(&reading->errand);
	return err;
}

static bool has_stuck(int err)
{
	return err == -ETIMEDOUT || err == -EBUSY;
}

/* A file that is simply not here is too common, in a trace from elsewhere, to be worth a line. */
static void report(const struct elf_object *self, const struct table *table, int err)
{
	const char *path = self->object.path;

	if (err == -ESTALE)
		error_log_add(self->log, "%s is not the file that ran, so it is not used", path);
	else if (has_stuck(err))
		error_log_add(self->log, "%s is not used: its filesystem does not answer", path);
	else if (err == -EFBIG)
		error_log_add(self->log, "the %s of %s are too large to be used", table->kind->name,
			      path);
	else if (err != -ENOENT)
		error_log_add(self->log, "cannot read %s: %s", path, strerror(-err));
}

static void fill_table(struct elf_object *self, struct table *table)
{
	bool seeks_debug_file = table->kind->needs_debug_file;
	int err = self->open_error ?: send_errand(self->file, table, seeks_debug_file);

	if (has_stuck(err) && !self->open_error && seeks_debug_file)
		err = send_errand(self->file, table, false);
	if (err)
		report(self, table, err);
	/* A live file that is out of reach now may be mapped again. */
	if (!err || is_shortage(err) || err == -EAGAIN ||
	    (err == -ENOENT && self->file->search.is_live && !self->open_error))
		table->next_read_at = monotonic_now() + MIN_REREAD_INTERVAL;
	else
		table->next_read_at = UINT64_MAX;
}

/* With @table's lock held: reads it if need be, and gives the address of @offset. */
static bool locate(struct elf_object *self, struct table *table, uint64_t offset, uint64_t *ret)
{
	if (!table->layout && monotonic_now() >= table->next_read_at)
		fill_table(self, table);
	cache_keep(&table->entry, 0);
	return table->layout && elf_layout_find(table->layout, offset, ret);
}

static void drop_table(struct cache_entry *entry)
{
	struct table *table = container_of(entry, struct table, entry);

	if (table->content)
		table->kind->destroy(take_ptr(table->content));
	free(take_ptr(table->layout));
}

static void look_up(struct object *object, enum object_text text, uint64_t offset, struct buf *out)
{
	struct elf_object *self = container_of(object, struct elf_object, object);
	struct table *table = &self->tables[text == OBJECT_LINE ? LINES : SYMBOLS];
	uint64_t address;

	guard(&table->lock);
	if (!locate(self, table, offset, &address) || !table->content)
		return;
	if (text == OBJECT_LINE) {
		elf_lines_print(table->content, address, out);
	} else {
		elf_symbols_print(table->content, address, out);
		self->has_read_symbols = true;
	}
}

static void deinit(struct object *object)
{
	struct elf_object *self = container_of(object, struct elf_object, object);

	for (struct table *table = self->tables; table < self->tables + TABLE_ID_COUNT; table++) {
		guard(&table->lock);
		cache_resize(&table->entry, 0);
		drop_table(&table->entry);
	}
	program_file_unref(self->file);
}

static const struct object_ops ops = { look_up, deinit };

/* With @needs_row, it visits only if @table has a row. */
static bool visit_in_table(struct elf_object *self, struct table *table, uint64_t offset,
			   bool needs_row, elf_code_visitor *visit, void *context)
{
	struct elf_code code;

	guard(&table->lock);
	if (!locate(self, table, offset, &code.address))
		return false;
	code.machine = table->layout->machine;
	code.entry = table->layout->entry;
	code.row = elf_frames_find(table->content, code.address);
	if (!code.row && needs_row)
		return false;
	visit(context, &code);
	free(code.row);
	return true;
}

bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context)
{
	struct elf_object *self;

	if (object->ops != &ops)
		return false;
	self = container_of(object, struct elf_object, object);
	if (!self->has_read_symbols)
		handles_keep(&self->file->handles, HANDLE_UNNAMED_TIME);
	return visit_in_table(self, &self->tables[EH_FRAME], offset, true, visit, context) ||
	       visit_in_table(self, &self->tables[DEBUG_FRAME], offset, true, visit, context) ||
	       visit_in_table(self, &self->tables[EH_FRAME], offset, false, visit, context);
}

static struct object *create(struct program_file *file, int open_error, struct error_log *log)
{
	auto_free struct elf_object *self = calloc(1, sizeof(*self));
	struct build_id id = program_file_clues(file).build_id;

	if (!self || object_init(&self->object, &ops, file->path))
		return NULL;
	self->file = program_file_ref(file);
	self->log = log;
	self->open_error = open_error;
	self->object.build_id_size = id.size;
	memcpy(self->object.build_id, id.bytes, id.size);
	for (size_t i = 0; i < TABLE_ID_COUNT; i++) {
		struct table *table = &self->tables[i];

		table->kind = kinds[i];
		pthread_mutex_init(&table->lock, NULL);
		table->entry =
			(struct cache_entry){ kinds[i]->cache, &table->lock, .drop = drop_table };
	}
	return &take_ptr(self)->object;
}

struct object *elf_object_for(const struct mapped_file *mapping, struct object *latest,
			      const struct file_search *search, struct error_log *log)
{
	struct elf_object *old = latest ? container_of(latest, struct elf_object, object) : NULL;
	struct program_file *file;
	struct object *object;
	int err;

	if (old && (old->open_error == -ETIMEDOUT || program_file_takes(old->file, mapping)))
		return latest;
	file = program_file_create(mapping, search);
	if (!file)
		return NULL;
	/* A live file is found now, while its process may still show the way to it. */
	err = search->is_live ? send_errand(file, NULL, false) : 0;
	if (old &&
	    (err ? old->open_error && err != -ETIMEDOUT : program_file_merge(old->file, file)))
		object = latest;
	else
		object = create(file, err, log);
	program_file_unref(file);
	return object;
}
