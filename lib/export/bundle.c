// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/bundle.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "export/export.h"
#include "source/kernel/task_table.h"
#include "source/saved/tracing_data.h"

struct bundled_format {
	size_t index; /* in the order of adding */
	char system[NAME_MAX + 1];
	size_t len;
	char text[];
};

void bundle_deinit(struct bundle *bundle)
{
	array_for_each(format, &bundle->formats)
		free(*format);
	array_deinit(&bundle->formats);
	for (int i = 0; i < TEXT_COUNT; i++)
		buf_deinit(&bundle->texts[i]);
}

/* See COUNTER_SYSTEM_PREFIX. */
static void move_name_to_system(struct bundled_format *format)
{
	char *end = memchr(format->text, '\n', format->len);
	char *space = end ? memchr(format->text, ' ', end - format->text) : NULL;

	if (!space)
		return;
	snprintf(format->system, sizeof(format->system), COUNTER_SYSTEM_PREFIX "%.*s",
		 (int)(end - space - 1), space + 1);
	for (char *at = space + 1; at < end; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
}

void bundle_add_format(struct bundle *bundle, const char *system, const char *format, size_t len)
{
	auto_free struct bundled_format *copy = calloc(1, sizeof(*copy) + len);

	if (!copy || !array_reserve(&bundle->formats, 1)) {
		bundle->lacks_format = true;
		return;
	}
	copy->index = bundle->formats.count;
	memcpy(copy->system, system, strnlen(system, NAME_MAX));
	copy->len = len;
	if (len)
		memcpy(copy->text, format, len);
	if (!strcmp(system, SAMPLE_SYSTEM))
		move_name_to_system(copy);
	array_put(&bundle->formats, take_ptr(copy));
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
	const struct bundled_format *a = *(void *const *)left, *b = *(void *const *)right;
	int order = !strcmp(b->system, "ftrace") - !strcmp(a->system, "ftrace");

	order = order ?: strcmp(a->system, b->system);
	return order ?: (a->index > b->index) - (a->index < b->index);
}

/* Writes those of @system that start @formats, and returns how many. */
static size_t add_system(struct buf *out, struct abi abi, const char *system,
			 struct bundled_format *const *formats, size_t left)
{
	size_t count = 0;

	while (count < left && !strcmp(formats[count]->system, system))
		count++;
	add_integer(out, abi, count, 4);
	for (size_t i = 0; i < count; i++) {
		add_integer(out, abi, formats[i]->len, 8);
		buf_add(out, formats[i]->text, formats[i]->len);
	}
	return count;
}

static void add_formats(struct buf *out, struct abi abi, const struct bundle *bundle)
{
	size_t count = bundle->formats.count, done, systems = 0;
	auto_free struct bundled_format **formats = calloc(count + 1, sizeof(void *));

	out->failed |= bundle->lacks_format || !formats;
	if (!formats)
		return;
	for (size_t i = 0; i < count; i++)
		formats[i] = bundle->formats.items[i];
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

	buf_add_str(out, TRACING_DATA_MAGIC);
	add_name(out, version);
	buf_add_char(out, abi.big_endian);
	buf_add_char(out, (char)abi.long_size);
	add_integer(out, abi, layout->size, 4);
	add_name(out, "header_page");
	add_sized(out, abi, &bundle->texts[TEXT_HEADER_PAGE], 8);
	add_name(out, "header_event");
	add_sized(out, abi, &bundle->texts[TEXT_HEADER_EVENT], 8);
	add_formats(out, abi, bundle);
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
