// SPDX-License-Identifier: LGPL-2.1-or-later
/* Version 6, as in trace-cmd.dat.v6(5): a header, and then each CPU's sub-buffers. */
#include "block/packer.h"
#include "export/export.h"
#include "export/export_coverage.h"
#include "source/coverage_notes.h"
#include "source/dat/dat.h"
#include "source/kernel/architecture.h"

struct dat_export {
	struct export_usage usage;
	struct export_coverage kept;
};

static void destroy(void *state)
{
	export_coverage_deinit(&((struct dat_export *)state)->kept);
	export_usage_destroy(state);
}

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	struct export_coverage kept = { 0 };
	struct dat_export *export;
	int err = export_coverage_init(&kept, reader, error);

	if (!err)
		err = export_usage_create(reader, sizeof(*export), ret, error);
	if (err) {
		export_coverage_deinit(&kept);
		return err;
	}
	export = *ret;
	export->kept = kept;
	if (!export_coverage_use(&kept, &export->usage))
		return 0;
	destroy(take_ptr(*ret));
	return fail_no_memory(error);
}

static void render(const struct render_job *job, struct buf *out)
{
	const struct export_usage *usage = job->state;
	struct packing packing = { job->layout, .is_for_file = true, .ids = usage->ids,
				   .id_count = usage->type_count };

	pack_subbufs(&packing, job->batch, out);
}

/* Each CPU's offset and size, the clock, and padding up to the first sub-buffer. */
static void add_cpu_table(const struct stream_set *set, const uint64_t *sizes, uint32_t cpu_count,
			  const struct buf *clock, struct buf *out)
{
	struct abi abi = set->layout.abi;
	uint64_t first =
		ROUND_UP(out->len + (size_t)16 * cpu_count + 8 + clock->len, set->layout.size);
	uint64_t offset = first;
	size_t stream = 0;

	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		uint64_t size = 0;

		while (stream < set->count && set->streams[stream]->cpu == cpu)
			size += sizes[stream++];
		add_integer(out, abi, offset, 8);
		add_integer(out, abi, size, 8);
		offset += size;
	}
	add_integer(out, abi, clock->len, 8);
	buf_add(out, clock->data, clock->len);
	buf_fill(out, 0, first - out->len);
}

static void add_text_option(struct buf *out, struct abi abi, enum dat_option id, struct buf *text)
{
	add_integer(out, abi, id, 2);
	add_integer(out, abi, text->len + 1, 4);
	buf_add(out, buf_string(text), text->failed ? 0 : text->len + 1);
	out->failed |= text->failed;
}

/* The host and the release stay private. */
static void add_uname(struct buf *out, struct source *source)
{
	const char *machine = source_machine(source);
	auto_buf struct buf text = { 0 };

	out->failed |= !machine;
	if (!machine || !*machine)
		return;
	buf_printf(&text, "Linux - - %s", machine);
	add_text_option(out, source->abi, DAT_OPTION_UNAME, &text);
}

static int finish(void *state, const uint64_t *sizes, struct buf *out, struct error *error)
{
	struct dat_export *export = state;
	struct export_usage *usage = &export->usage;
	const struct stream_set *set = reader_streams(usage->reader);
	uint32_t cpu_count = set->count ? set->streams[set->count - 1]->cpu + 1 : 1;
	struct abi abi = set->layout.abi;
	auto_buf struct buf clock = { 0 };
	struct bundle bundle = { 0 };
	int err = export_usage_finish(usage, &bundle, error);

	export_usage_print_notes(usage, &bundle.texts[TEXT_HEADER_EVENT]);
	export_usage_print_history(usage, &bundle.texts[TEXT_HEADER_EVENT]);
	coverage_print(&export->kept.coverage, EXPORTED_COVERAGE_PREFIX,
		       &bundle.texts[TEXT_HEADER_EVENT]);
	bundle_write(&bundle, &set->layout, "6", out);
	bundle_deinit(&bundle);

	buf_printf(&clock, "[%s]\n", set->clock.name);
	add_integer(out, abi, cpu_count, 4);
	buf_add(out, DAT_OPTIONS_TAG, DAT_TAG_SIZE);
	add_text_option(out, abi, DAT_OPTION_CLOCK, &clock);
	add_uname(out, reader_instance(usage->reader)->source);
	add_integer(out, abi, DAT_OPTION_DONE, 2);
	buf_add(out, DAT_DATA_TAG, DAT_TAG_SIZE);
	add_cpu_table(set, sizes, cpu_count, &clock, out);
	return err;
}

const struct sink trace_dat_sink = { .reader_flags = READER_GOES_BY_CPU | READER_CUTS_EXACTLY |
						     READER_KEEPS_SWITCHES,
				     .stacks = STACKS_ALWAYS,
				     .start = start,
				     .destroy = destroy,
				     .reducer = &export_usage_reducer,
				     .render = render,
				     .finish = finish };
