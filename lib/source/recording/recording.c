// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/recording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "source/events_dir.h"
#include "source/recording/index.h"
#include "source/saved_status.h"

#define FORMATS_MAX_SIZE (256 * MIB)

struct recording {
	struct saved_source saved;
	struct instance root;
	int dir;
	struct subbuf_layout layout;
	bool is_numbered;

	/* It may be growing, so these catch up at each open. */
	pthread_mutex_t lock;
	struct recording_index *index;
	size_t formats_loaded;	/* bytes */
	struct buf generations; /* of uint32_t: the catalog's, after each format */
	uint64_t tables_size;
};

struct recorded_stream {
	struct chunk_map map;
	struct recording *recording;
	struct recording_index *index;
	uint32_t cpu;
};

static struct recording *recording_of(struct source *source)
{
	return container_of(source, struct recording, saved.source);
}

static void recording_destroy(struct source *source)
{
	struct recording *recording = recording_of(source);

	saved_source_deinit(&recording->saved);
	recording_index_unref(recording->index);
	buf_deinit(&recording->generations);
	close(recording->dir);
	free(recording);
}

static uint32_t generation_after(struct recording *recording, uint32_t format_count)
{
	guard(&recording->lock);
	format_count = MIN(format_count, recording->generations.len / sizeof(uint32_t));
	return format_count ? ((uint32_t *)(void *)recording->generations.data)[format_count - 1] :
			      0;
}

static const struct frame_place *place_of(const struct recorded_stream *stream, uint64_t number)
{
	return (const struct frame_place *)(void *)stream->index->frames[stream->cpu].places.data +
	       number;
}

static int load_frame(const struct saved_stream *saved, uint64_t number, struct loader *loader,
		      struct block **ret)
{
	static const struct builder_hooks no_hooks;
	const struct recorded_stream *stream =
		container_of(saved->map, struct recorded_stream, map);
	struct builder *builder = loader->builder;
	const struct frame_place *place = place_of(stream, number);
	struct frame_header header = { .origin = stream->index->latest };
	uint8_t *bytes = (uint8_t *)buf_reserve(&loader->bytes, place->size);
	ssize_t got = !bytes ? -ENOMEM : file_read_at(place->fd, bytes, place->size, place->offset);
	int err;

	if (got < 0)
		return (int)got;
	if (got >= FRAME_HEADER_SIZE)
		frame_parse_header(bytes, &header);
	builder_start(builder, &(struct block_origin){ stream->cpu, place->clock_epoch,
						       header.origin.clock });
	if (place->size)
		frame_read((struct bytes){ bytes, got }, builder);
	else
		builder_add_damage(builder, "a part of the recording is missing",
				   place->first_time);
	err = builder_finish(builder, &no_hooks, NULL, ret);
	if (*ret) {
		(*ret)->generation = generation_after(stream->recording, header.format_count);
		(*ret)->is_numbered = stream->recording->is_numbered && place->size;
		/* An entry takes more than a byte, so this leaves room for those of the frame. */
		(*ret)->base_seq = stream->recording->is_numbered ?
					   header.base_seq :
					   (uint64_t)place->segment << 32 | place->offset;
	}
	return err;
}

static bool frame_start(const struct saved_stream *saved, uint64_t number, struct position *ret)
{
	const struct frame_place *place =
		place_of(container_of(saved->map, struct recorded_stream, map), number);

	/* Its start is not known, so a search must not pass the frame before it. */
	*ret = POSITION_LAST;
	if (place->size)
		*ret = (struct position){ place->clock_epoch, place->first_time, UINT32_MAX,
					  UINT64_MAX };
	return true;
}

static int add_losses(const struct saved_stream *saved, struct instance_status *ret)
{
	struct loss_tally tally;

	loss_tally_init(&tally);
	return loss_tally_add(&tally, saved, 0, saved->base.end, ret);
}

static void release_stream(struct chunk_map *map)
{
	struct recorded_stream *stream = container_of(map, struct recorded_stream, map);

	recording_index_unref(stream->index);
	free(stream);
}

/* Each is "SYSTEM LENGTH\n" and its text. The last may not be whole yet. */
static int load_new_formats(struct recording *recording, struct error *error)
{
	struct catalog *catalog = recording->saved.source.catalog;
	auto_buf struct buf text = { 0 };
	int err = file_read(recording->dir, RECORDING_FORMATS_FILE, FORMATS_MAX_SIZE, &text);

	if (err)
		return err == -ENOENT ?
			       0 :
			       fail_errno(error, err, "cannot read the recording's formats");
	while (recording->formats_loaded < text.len) {
		char *system = text.data + recording->formats_loaded, *space = strchr(system, ' ');
		const char *format = space ? space + 1 : "";
		uint64_t len;

		if (!space || !parse_digits(&format, 10, &len) || *format++ != '\n' ||
		    len > (size_t)(text.data + text.len - format))
			break;
		*space = '\0';
		err = catalog_add(catalog, system, format, len, NULL, error);
		if (err && err != -EINVAL)
			return err;
		if (!buf_reserve(&recording->generations, sizeof(uint32_t)))
			return fail_no_memory(error);
		buf_add(&recording->generations, &(uint32_t){ catalog_generation(catalog) },
			sizeof(uint32_t));
		recording->formats_loaded = format + len - text.data;
	}
	return 0;
}

static void notice_new_symbols(struct recording *recording)
{
	uint64_t size = 0;
	struct stat info;

	for (int text = TEXT_KALLSYMS; text <= TEXT_PRINTK_FORMATS; text++)
		if (!fstatat(recording->dir, recording_text_file(text), &info, AT_SYMLINK_NOFOLLOW))
			size += info.st_size;
	if (size != recording->tables_size)
		source_renew_symtab(&recording->saved.source);
	recording->tables_size = size;
}

/* Frames first: whatever they need was written before them. */
static int catch_up(struct recording *recording, struct recording_index **ret, struct error *error)
{
	struct recording_index *index;
	int err;

	guard(&recording->lock);
	err = recording_index_take(recording->dir, &recording->root.cpus, recording->index,
				   recording->saved.source.log, &index);
	if (err)
		return fail_errno(error, err, "cannot read the recording's segments");
	recording_index_unref(recording->index);
	recording->index = index;
	notice_new_symbols(recording);
	err = load_new_formats(recording, error);
	if (!err && ret)
		*ret = recording_index_ref(index);
	return err;
}

/* Without a mark, all that is known is that what was dropped is older than what is left. */
static struct forgotten find_forgotten(const struct recording_index *index,
				       const struct cpu_frames *frames)
{
	const struct frame_place *first = (const void *)frames->places.data;
	struct position last = { index->latest.clock_epoch, index->latest_time, UINT32_MAX,
				 UINT64_MAX };

	if (frames->start.seq)
		return (struct forgotten){ frames->start.time, LOSS_SLOW_READER, frames->start };
	for_each_cpu(cpu, &index->cpus) {
		const struct frame_place *other = (const void *)index->frames[cpu].places.data;

		if (!first && other && other->clock_epoch == last.clock_epoch)
			last.time = MIN(last.time, other->first_time);
	}
	if (first) {
		last.clock_epoch = first->clock_epoch;
		last.time = first->first_time;
	}
	return (struct forgotten){ true, LOSS_SLOW_READER, last };
}

static struct cpu_stream *create_stream(struct recording *recording, struct recording_index *index,
					uint32_t cpu)
{
	static const struct chunk_ops ops = { load_frame, frame_start, add_losses, release_stream };
	const struct cpu_frames *frames = &index->frames[cpu];
	struct recorded_stream *recorded = malloc(sizeof(*recorded));
	struct cpu_stream *stream;

	if (!recorded)
		return NULL;
	*recorded = (struct recorded_stream){
		{ &ops, 1, &recording->saved }, recording, recording_index_ref(index), cpu
	};
	stream = saved_stream_create(&recorded->map, cpu,
				     frames->places.len / sizeof(struct frame_place));
	chunk_map_unref(&recorded->map);
	if (!stream)
		return NULL;
	stream->is_numbered = recording->is_numbered;
	stream->base = frames->start;
	stream->base.cpu = cpu;
	if (index->has_lost_start)
		stream->forgotten = find_forgotten(index, frames);
	return stream;
}

static int recording_open_streams(struct instance *instance, const struct stream_request *request,
				  struct stream_set *ret, struct error *error)
{
	struct recording *recording = recording_of(instance->source);
	struct recording_index *index;
	int err = catch_up(recording, &index, error);

	if (err)
		return err;
	ret->layout = recording->layout;
	ret->version = saved_source_version(&recording->saved, index->fingerprint);
	ret->clock = index->latest.clock;
	ret->clock_epoch = index->latest.clock_epoch;
	for_each_cpu(cpu, &request->cpus)
		err = err ?: stream_set_add(ret, create_stream(recording, index, cpu), error);
	recording_index_unref(index);
	return err;
}

static int recording_read_text(struct instance *instance, enum source_text text, struct buf *out)
{
	const char *name = recording_text_file(text);

	return name ? file_read(recording_of(instance->source)->dir, name, ADDRESS_TABLE_MAX_SIZE,
				out) :
		      -ENOENT;
}

/* So that event= knows of the formats added since the last open. */
static int recording_each_event(struct source *source, event_visitor *visit, void *context)
{
	const struct event_type *type;
	int stop = catch_up(recording_of(source), NULL, NULL);

	for (uint32_t i = 0; !stop && (type = catalog_type_at(source->catalog, i)); i++)
		stop = visit(context, type->system, type->name);
	return stop;
}

bool recording_is_at(int dir)
{
	auto_buf struct buf text = { 0 };

	return !file_read(dir, RECORDING_VERSION_FILE, SMALL_TEXT_MAX_SIZE, &text) &&
	       skip_prefix(text.data, RECORDING_TITLE);
}

static const char *find_value(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	return line ? line + strlen(key) : "";
}

static int read_description(struct recording *recording, const char *path, struct error *error)
{
	auto_buf struct buf text = { 0 }, header_page = { 0 };
	auto_free char *cpus = NULL;
	uint64_t version = 0;
	const char *value;
	struct abi abi;
	int err = file_read(recording->dir, RECORDING_VERSION_FILE, SMALL_TEXT_MAX_SIZE, &text);

	err = err ?: recording_read_text(&recording->root, TEXT_HEADER_PAGE, &header_page);
	if (err)
		return fail_errno(error, err,
				  "cannot read the version or header_page of the recording %s",
				  path);
	value = find_value(text.data, RECORDING_TITLE);
	if (!parse_digits(&value, 10, &version) || version != RECORDING_VERSION)
		return fail(error, -EINVAL,
			    "%s is a recording of version %" PRIu64 ": use a newer tracefs-view",
			    path, version);

	recording->is_numbered = strstr(text.data, RECORDING_NUMBERED);
	abi.big_endian = skip_prefix(find_value(text.data, "\nbyte_order: "), "big");
	abi.long_size = *find_value(text.data, "\nlong_size: ") == '4' ? 4 : 8;
	value = find_value(text.data, "\ncpus: ");
	cpus = strndup(value, strcspn(value, "\n"));
	if (!cpus || !cpu_set_parse(cpus, &recording->root.cpus))
		return fail(error, -EINVAL, "the version file of the recording %s lists no CPUs",
			    path);
	return subbuf_layout_parse(header_page.data, abi, &recording->layout, error);
}

int recording_open(int dir, const char *path, struct error_log *log, struct source **ret,
		   struct error *error)
{
	static const struct source_ops ops = { .destroy = recording_destroy,
					       .open_streams = recording_open_streams,
					       .read_text = recording_read_text,
					       .status = saved_status,
					       .each_event = recording_each_event };
	struct recording *recording = calloc(1, sizeof(*recording));
	int err;

	if (!recording) {
		close(dir);
		return fail_no_memory(error);
	}
	recording->dir = dir;
	recording->root = (struct instance){ .source = &recording->saved.source, .name = "" };
	recording->saved.source.root = &recording->root;
	pthread_mutex_init(&recording->lock, NULL);

	err = read_description(recording, path, error);
	err = err ?: saved_source_init(&recording->saved, &ops, recording->layout.abi, log, error);
	err = err ?: catch_up(recording, NULL, error);
	if (err)
		recording_destroy(&recording->saved.source);
	else
		*ret = &recording->saved.source;
	return err;
}
