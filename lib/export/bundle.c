// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/bundle.h"

#include <limits.h>

#include "block/task_table.h"
#include "export/export.h"
#include "source/dat/dat.h"

/* In bundle.formats, before the text. */
struct format_header {
	size_t len;
	char system[NAME_MAX + 1];
};

void bundle_deinit(struct bundle *bundle)
{
	buf_deinit(&bundle->formats);
	for (int i = 0; i < TEXT_COUNT; i++)
		buf_deinit(&bundle->texts[i]);
}

void bundle_add_format(struct bundle *bundle, const char *system, const char *format, size_t len)
{
	struct format_header header = { .len = len };

	strncpy(header.system, system, NAME_MAX);
	buf_add(&bundle->formats, &header, sizeof(header));
	buf_add(&bundle->formats, format, len);
	buf_fill(&bundle->formats, 0, -len % sizeof(size_t));
}

static int read_text(struct instance *instance, enum source_text text, struct buf *out)
{
	struct symtab *symtab;
	int err;

	if (text != TEXT_KALLSYMS && text != TEXT_PRINTK_FORMATS)
		return instance_read_text(instance, text, out);
	symtab = instance_symtab(instance, CLOCK_EPOCH_PRESENT, CLOCK_EPOCH_PRESENT);
	err = symtab_read_text(symtab,
			       text == TEXT_KALLSYMS ? TABLE_KALLSYMS : TABLE_PRINTK_FORMATS, out);
	symtab_unref(symtab);
	return err;
}

int bundle_read_text(struct bundle *bundle, struct instance *instance, enum source_text text,
		     struct error *error)
{
	int err = read_text(instance, text, &bundle->texts[text]);

	return !err || err == -ENOENT ? 0 :
					fail_errno(error, err, "cannot read the trace's metadata");
}

void add_integer(struct buf *out, struct abi abi, uint64_t value, unsigned int size)
{
	uint8_t bytes[sizeof(value)];

	store_u64(abi, bytes, value);
	buf_add(out, bytes + (abi.big_endian ? sizeof(value) - size : 0), size);
}

static void add_sized(struct buf *out, struct abi abi, const struct buf *text, unsigned int size)
{
	add_integer(out, abi, text->len, size);
	buf_add(out, text->data, text->len);
	out->failed |= text->failed;
}

static void add_name(struct buf *out, const char *name)
{
	buf_add(out, name, strlen(name) + 1);
}

/* By system, with ftrace's first, and then in the order they were added. */
static int compare_formats(const void *left, const void *right)
{
	const struct format_header *a = *(void *const *)left, *b = *(void *const *)right;

	return (!strcmp(b->system, "ftrace") - !strcmp(a->system, "ftrace")) ?:
		       strcmp(a->system, b->system)			     ?:
		       a < b						     ? -1 :
									       1;
}

/* Writes those of @system that start @formats, and returns how many. */
static size_t add_system(struct buf *out, struct abi abi, const char *system,
			 const struct format_header *const *formats, size_t left)
{
	size_t count = 0;

	while (count < left && !strcmp(formats[count]->system, system))
		count++;
	add_integer(out, abi, count, 4);
	for (size_t i = 0; i < count; i++) {
		add_integer(out, abi, formats[i]->len, 8);
		buf_add(out, formats[i] + 1, formats[i]->len);
	}
	return count;
}

static void add_formats(struct buf *out, struct abi abi, const struct buf *all)
{
	auto_buf struct buf index = { 0 };
	const struct format_header **formats, *header;
	size_t count, done, systems = 0;

	for (size_t at = 0; !all->failed && at < all->len;
	     at += sizeof(*header) + ROUND_UP(header->len, sizeof(size_t))) {
		header = (const void *)(all->data + at);
		buf_add(&index, &header, sizeof(void *));
	}
	formats = (void *)buf_string(&index);
	out->failed |= all->failed || !formats;
	if (!formats)
		return;
	count = index.len / sizeof(void *);
	qsort(formats, count, sizeof(void *), compare_formats);

	done = add_system(out, abi, "ftrace", formats, count);
	for (size_t i = done; i < count; i++)
		systems += i == done || strcmp(formats[i]->system, formats[i - 1]->system) != 0;
	add_integer(out, abi, systems, 4);
	while (done < count) {
		add_name(out, formats[done]->system);
		done += add_system(out, abi, formats[done]->system, formats + done, count - done);
	}
}

void bundle_write(const struct bundle *bundle, const struct subbuf_layout *layout,
		  const char *version, struct buf *out)
{
	struct abi abi = layout->abi;

	buf_add_str(out, DAT_MAGIC);
	add_name(out, version);
	buf_add_char(out, abi.big_endian);
	buf_add_char(out, (char)abi.long_size);
	add_integer(out, abi, layout->size, 4);
	add_name(out, "header_page");
	add_sized(out, abi, &bundle->texts[TEXT_HEADER_PAGE], 8);
	add_name(out, "header_event");
	add_sized(out, abi, &bundle->texts[TEXT_HEADER_EVENT], 8);
	add_formats(out, abi, &bundle->formats);
	add_sized(out, abi, &bundle->texts[TEXT_KALLSYMS], 4);
	add_sized(out, abi, &bundle->texts[TEXT_PRINTK_FORMATS], 4);
	add_sized(out, abi, &bundle->texts[TEXT_SAVED_CMDLINES], 8);
}

static int add_format(void *context, const char *system, const char *format, size_t len)
{
	bundle_add_format(context, system, format, len);
	return 0;
}

static int gather(struct bundle *bundle, struct instance *instance, struct subbuf_layout *layout,
		  struct error *error)
{
	struct buf *cmdlines = &bundle->texts[TEXT_SAVED_CMDLINES];
	struct task_table tasks = { 0 };
	int err = source_each_format(instance->source, add_format, bundle);

	if (err)
		return fail_errno(error, err, "cannot read the event formats");
	for (int text = 0; text < TEXT_COUNT && !err; text++)
		err = bundle_read_text(bundle, instance, text, error);
	if (err)
		return err;

	/* Other tools stop at a name with a newline in it. */
	err = task_table_parse(&tasks, buf_string(cmdlines) ?: "");
	buf_clear(cmdlines);
	task_table_print(&tasks, cmdlines);
	task_table_deinit(&tasks);
	if (err)
		return fail_no_memory(error);
	return subbuf_layout_parse(buf_string(&bundle->texts[TEXT_HEADER_PAGE]) ?: "",
				   instance->source->abi, layout, error);
}

int export_metadata(struct instance *instance, struct buf *out, struct error *error)
{
	struct bundle bundle = { 0 };
	struct subbuf_layout layout;
	int err = gather(&bundle, instance, &layout, error);

	if (!err)
		bundle_write(&bundle, &layout, "6", out);
	bundle_deinit(&bundle);
	return err;
}
