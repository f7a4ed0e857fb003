// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/kernel/events_dir.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "source/event_pattern.h"
#include "source/kernel/task_table.h"

#define LIST_MAX_SIZE (16 * MIB)

static const struct {
	const char *path;
	size_t limit;
} text_files[TEXT_COUNT] = {
	[TEXT_HEADER_PAGE] = { "events/header_page", SMALL_TEXT_MAX_SIZE },
	[TEXT_HEADER_EVENT] = { "events/header_event", SMALL_TEXT_MAX_SIZE },
	[TEXT_KALLSYMS] = { "kallsyms", ADDRESS_TABLE_MAX_SIZE },
	[TEXT_PRINTK_FORMATS] = { "printk_formats", ADDRESS_TABLE_MAX_SIZE },
	[TEXT_SAVED_CMDLINES] = { "saved_cmdlines", TASK_TABLE_MAX_TEXT },
};

struct walk {
	int dir;
	const char *system;
	event_visitor *visit;
	void *context;
};

static int visit_in_group(event_visitor *visit, void *context, const char *system, const char *name)
{
	char group[NAME_MAX + 1];

	if (!is_own_synthetic(system, name))
		return visit(context, system, name);
	snprintf(group, sizeof(group), "%.*s", (int)(strrchr(name, '_') - name), name);
	return visit(context, group, name);
}

static int visit_event(void *context, const char *name)
{
	const struct walk *walk = context;

	return visit_in_group(walk->visit, walk->context, walk->system, name);
}

static int visit_system(void *context, const char *name)
{
	struct walk *walk = context;
	char path[PATH_MAX];
	int stop;

	snprintf(path, sizeof(path), "events/%s", name);
	walk->system = name;
	stop = file_each_subdir(walk->dir, path, visit_event, walk);
	return stop == -ENOENT ? 0 : stop;
}

int events_dir_each(int dir, event_visitor *visit, void *context)
{
	return file_each_subdir(dir, "events", visit_system,
				&(struct walk){ dir, NULL, visit, context });
}

static int each_tracer_event(int dir, event_visitor *visit, void *context)
{
	auto_buf struct buf tracer = { 0 };
	int err = file_read(dir, "current_tracer", SMALL_TEXT_MAX_SIZE, &tracer);

	if (err)
		return is_shortage(err) ? err : 0;
	if (!strcmp(tracer.data, "function\n"))
		return visit(context, "ftrace", "function");
	if (strcmp(tracer.data, "function_graph\n") != 0)
		return 0;
	err = visit(context, "ftrace", "funcgraph_entry");
	if (err)
		return err;
	return visit(context, "ftrace", "funcgraph_exit");
}

bool events_dir_only_fires(int dir, const char *system, const char *name)
{
	auto_buf struct buf state = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "events/%s/%s/enable", system, name);
	return !file_read(dir, path, SMALL_TEXT_MAX_SIZE, &state) && *state.data == '0';
}

int events_dir_each_enabled(int dir, event_visitor *visit, void *context)
{
	auto_buf struct buf list = { 0 };
	int stop = file_read(dir, "set_event", LIST_MAX_SIZE, &list);
	bool has_readings;

	if (stop)
		return is_shortage(stop) ? stop : 0;
	has_readings = strstr(list.data, "_" POINTEE_SYSTEM ":");
	for (char *rest = list.data; rest && !stop;) {
		char *name = strsep(&rest, "\n"), *system = strsep(&name, ":");

		/* A line with more colons is for a module that is yet to be loaded. */
		if (name && !strchr(name, ':') &&
		    !(has_readings && events_dir_only_fires(dir, system, name)))
			stop = visit_in_group(visit, context, system, name);
	}
	return stop ?: each_tracer_event(dir, visit, context);
}

int events_dir_read_format(int dir, const char *system, const char *name, struct buf *out)
{
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "events/%s/%s/format",
		 is_pointee_group(system) && is_own_group(name) ? SYNTHETIC_SYSTEM : system, name);
	buf_clear(out);
	err = file_read(dir, path, FORMAT_MAX_SIZE, out);
	return err == -EFBIG ? 0 : err;
}

static void name_attached_event(struct buf *format, const char *system, const char *name,
				const char *dynamic_events)
{
	static const char key[] = "\nprint fmt: \"";
	const char *line, *string = strstr(format->data, key);
	struct buf amended = { 0 };
	char start[2 * NAME_MAX + 8];

	snprintf(start, sizeof(start), "e:%s/%s ", system, name);
	line = strstr(dynamic_events, start);
	if (!string || !line || (line > dynamic_events && line[-1] != '\n'))
		return;
	line += strlen(start);
	string += strlen(key);
	buf_printf(&amended, "%.*s(%.*s)%s", (int)(string - format->data), format->data,
		   (int)strcspn(line, " \n\"%\\"), line, string);
	buf_deinit(format);
	*format = amended;
}

/* An event probe's text is empty, or starts with the space before its first argument. */
static bool may_be_event_probe(const char *format)
{
	return strstr(format, "\nprint fmt: \" ") || strstr(format, "\nprint fmt: \"\"");
}

int events_dir_load(int dir, const char *system, const char *name, const char *dynamic_events,
		    struct catalog *catalog, const struct event_type **ret, struct error *error)
{
	auto_buf struct buf format = { 0 }, list = { 0 };
	int err = events_dir_read_format(dir, system, name, &format);

	if (err)
		return fail_errno(error, err, "cannot read the format of %s:%s", system, name);
	if (!dynamic_events && may_be_event_probe(format.data)) {
		err = file_read(dir, "dynamic_events", LIST_MAX_SIZE, &list);
		if (is_shortage(err))
			return fail_errno(error, err, "cannot read dynamic_events");
		dynamic_events = buf_string(&list);
	}
	name_attached_event(&format, system, name, dynamic_events ?: "");
	if (format.failed)
		return fail_no_memory(error);
	err = catalog_add(catalog, shown_system(system), format.data, format.len, ret, error);
	if (err == -EINVAL)
		return fail(error, err, "the format of %s:%s has no ID line", system, name);
	return err;
}

const char *events_dir_text_path(enum source_text text)
{
	return text_files[text].path;
}

int events_dir_read_text(int dir, enum source_text text, struct buf *out)
{
	return file_read(dir, text_files[text].path, text_files[text].limit, out);
}

int events_dir_read_layout(int dir, struct abi abi, struct subbuf_layout *ret, struct error *error)
{
	auto_buf struct buf text = { 0 };
	int err = events_dir_read_text(dir, TEXT_HEADER_PAGE, &text);

	if (err)
		return fail_errno(error, err, "cannot read events/header_page");
	return subbuf_layout_parse(text.data, abi, ret, error);
}

int events_dir_read_clock(int dir, struct trace_clock *ret)
{
	auto_buf struct buf text = { 0 };
	int err = file_read(dir, "trace_clock", SMALL_TEXT_MAX_SIZE, &text);

	*ret = trace_clock_parse(err ? "" : text.data);
	return err;
}

static int add_cpu(void *context, const char *name)
{
	const char *digits = skip_prefix(name, "cpu");
	uint64_t cpu;

	if (digits && parse_number(digits, &cpu) && cpu < MAX_CPUS)
		cpu_set_add(context, cpu);
	return 0;
}

int events_dir_read_cpus(int dir, struct cpu_set *ret)
{
	return file_each_subdir(dir, "per_cpu", add_cpu, ret);
}
