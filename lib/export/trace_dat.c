// SPDX-License-Identifier: LGPL-2.1-or-later
/* Version 6, as in trace-cmd.dat.v6(5): a header, and then each CPU's sub-buffers. */
#include "block/notes.h"
#include "block/packer.h"
#include "export/export.h"
#include "export/export_usage.h"
#include "source/dat/dat.h"

#define HEADER_PART 0

struct dat_export {
	struct reader *reader; /* each CPU's is split from it */
	struct export_usage usage;
};

static void render(const struct render_job *job, struct buf *out)
{
	struct dat_export *export = job->state;
	struct packing packing = { job->layout, .is_for_file = true, .ids = export->usage.ids,
				   .id_count = export->usage.type_count };

	export_usage_take(&export->usage, job, out);
	pack_subbufs(&packing, job->batch, out);
}

/* Each CPU's offset and size, the clock, and padding up to the first sub-buffer. */
static void add_cpu_table(const struct document *document, const struct stream_set *set,
			  uint32_t cpu_count, const struct buf *clock, struct buf *out)
{
	struct abi abi = set->layout.abi;
	uint64_t start =
		ROUND_UP(out->len + (size_t)16 * cpu_count + 8 + clock->len, set->layout.size);
	uint64_t offset = start;
	int stream = 0;

	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		uint64_t size = 0;

		if ((size_t)stream < set->count && set->streams[stream]->cpu == cpu)
			size = document_part_size(document, HEADER_PART + ++stream);
		add_integer(out, abi, offset, 8);
		add_integer(out, abi, size, 8);
		offset += size;
	}
	add_integer(out, abi, clock->len, 8);
	buf_add(out, clock->data, clock->len);
	buf_fill(out, 0, start - out->len);
}

static int finish(struct document *document, void *state, struct error *error)
{
	struct dat_export *export = state;
	const struct stream_set *set = reader_streams(export->reader);
	uint32_t cpu_count = set->count ? set->streams[set->count - 1]->cpu + 1 : 1;
	struct buf *out = document_bytes(document, HEADER_PART);
	struct abi abi = set->layout.abi;
	auto_buf struct buf clock = { 0 };
	struct bundle bundle = { 0 };
	int err = export_usage_finish(&export->usage, &bundle, error);

	if (!strstr(buf_string(&bundle.texts[TEXT_HEADER_EVENT]) ?: "", NOTES_SIGNATURE))
		buf_add_str(&bundle.texts[TEXT_HEADER_EVENT], NOTES_SIGNATURE);
	bundle_write(&bundle, &set->layout, "6", out);
	bundle_deinit(&bundle);

	buf_printf(&clock, "[%s]\n", set->clock.name);
	add_integer(out, abi, cpu_count, 4);
	buf_add(out, DAT_OPTIONS_TAG, DAT_TAG_SIZE);
	add_integer(out, abi, DAT_OPTION_CLOCK, 2);
	add_integer(out, abi, clock.len + 1, 4);
	buf_add(out, buf_string(&clock), clock.failed ? 0 : clock.len + 1);
	add_integer(out, abi, DAT_OPTION_DONE, 2);
	buf_add(out, DAT_DATA_TAG, DAT_TAG_SIZE);
	add_cpu_table(document, set, cpu_count, &clock, out);
	out->failed |= clock.failed;
	return err;
}

static void destroy(void *state)
{
	struct dat_export *export = state;

	export_usage_deinit(&export->usage);
	reader_close(export->reader);
	free(export);
}

int export_trace_dat(struct reader *reader, struct document **ret, struct error *error)
{
	static const struct document_ops ops = { finish, destroy };
	struct dat_export *export = calloc(1, sizeof(*export));
	struct document *document = export ? document_create(&ops, export) : NULL;
	int err;

	if (!document) {
		free(export);
		reader_close(reader);
		return fail_no_memory(error);
	}
	export->reader = reader;
	err = export_usage_init(&export->usage, reader) ?: document_add_bytes(document);
	for (size_t i = 0; i < reader_streams(reader)->count && err >= 0; i++) {
		struct reader *cpu;

		err = reader_split(reader, i, &cpu) ?: document_add_events(document, cpu, render);
	}
	if (err < 0) {
		document_destroy(document);
		return fail_no_memory(error);
	}
	*ret = document;
	return 0;
}
