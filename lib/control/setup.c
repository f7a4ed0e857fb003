// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/setup.h"

#include <ctype.h>
#include <strings.h>

#include "base/list.h"
#include "base/parse.h"
#include "base/quantity.h"
#include "source/event_search.h"
#include "source/kernel/events_dir.h"

#define RETURN_SUFFIX "__return"

typedef int item_parser(struct setup *setup, enum setup_word word, char *item, struct error *error);

void setup_deinit(struct setup *setup)
{
	array_deinit(&setup->events);
	array_deinit(&setup->probes);
	array_deinit(&setup->functions);
	array_deinit(&setup->followed);
	array_deinit(&setup->processes);
	array_deinit(&setup->tasks);
	arena_deinit(&setup->strings);
	*setup = (struct setup){ 0 };
}

static bool is_made_of(const char *text, const char *punctuation)
{
	size_t len = 0;

	while (isalnum((uint8_t)text[len]) || (text[len] && strchr(punctuation, text[len])))
		len++;
	return len && !text[len];
}

/* NOLINTBEGIN(readability-non-const-parameter): they have one type. */

static int parse_pid(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	uint64_t pid;

	if (!parse_number(item, &pid) || !pid || pid >= PID_LIMIT)
		return fail(error, -EINVAL,
			    *item ? "expected the pid of a process" :
				    "expected a pid, and got none: is the process running?");
	return pid_list_add(&setup->followed, (int32_t)pid) ? 0 : fail_no_memory(error);
}

static int parse_buffer(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	uint64_t size;

	if (!size_parse(item, &size) || size < SETUP_MIN_BUFFER_SIZE)
		return fail(error, -EINVAL, "expected a size of 4K or more, such as 16M");
	if (setup->buffer_size && setup->buffer_size != size)
		return fail(error, -EINVAL, "a trace has one size of buffer: leave out the other");
	setup->buffer_size = size;
	return 0;
}

static int parse_clock(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	if (!is_made_of(item, "_-"))
		return fail(error, -EINVAL, "expected the name of a clock, such as mono");
	if (setup->clock && strcmp(setup->clock, item) != 0)
		return fail(error, -EINVAL, "a trace has one clock: leave out the other");
	setup->clock = item;
	return 0;
}

static int parse_stack(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	if (strcasecmp(item, "kernel") != 0 && strcasecmp(item, "user") != 0)
		return fail(error, -EINVAL, "expected kernel, user or both");
	setup->stacks |= strcasecmp(item, "user") ? STACK_KERNEL : STACK_USER;
	return 0;
}

/* In set_ftrace_filter, a colon starts a command and a digit an index. */
static int parse_glob(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	if (!is_made_of(item, "_.*?") || isdigit((uint8_t)*item))
		return fail(error, -EINVAL,
			    "expected a function of the kernel, or a glob with * and ?");
	if (setup->functions.count && setup->is_graph != (word == WORD_GRAPH))
		return fail(error, -EINVAL,
			    "a trace has one tracer: write function= or graph=, and not both");
	if (setup->functions.count == SETUP_MAX_GLOBS)
		return fail(error, -EINVAL, "expected no more than %d functions or globs",
			    SETUP_MAX_GLOBS);
	setup->is_graph = word == WORD_GRAPH;
	return array_add(&setup->functions, item) ? 0 : fail_no_memory(error);
}

/* NOLINTEND(readability-non-const-parameter) */

/* Probes. */

static void name_probe(struct probe *probe)
{
	const char *colon = strchr(probe->target, ':'),
		   *function = colon ? colon + 1 : probe->target;

	snprintf(probe->name, sizeof(probe->name), "%s%.*s%s",
		 isdigit((uint8_t)*function) ? "_" : "",
		 (int)(sizeof(probe->name) - sizeof("_" RETURN_SUFFIX)), function,
		 probe->is_return ? RETURN_SUFFIX : "");
	for (char *c = probe->name; *c; c++)
		*c = isalnum((uint8_t)*c) ? *c : '_';
}

static bool has_probe(const struct setup *setup, const struct probe *wanted, const char *arguments)
{
	array_for_each(probe, &setup->probes)
		if (probe->is_return == wanted->is_return &&
		    !strcmp(probe->target, wanted->target) &&
		    !strcmp(probe->file ?: "", wanted->file ?: "") &&
		    (!arguments || !strcmp(probe->arguments, arguments)))
			return true;
	return false;
}

bool setup_has_kprobes(const struct setup *setup)
{
	array_for_each(probe, &setup->probes)
		if (!probe->file)
			return true;
	return false;
}

static int add_probe(struct setup *setup, struct probe probe, struct error *error)
{
	if (has_probe(setup, &probe, probe.arguments))
		return 0;
	if (setup->probes.count == SETUP_MAX_PROBES)
		return fail(error, -EINVAL, "a trace can have no more than %d probes",
			    SETUP_MAX_PROBES);
	name_probe(&probe);
	return array_add(&setup->probes, probe) ? 0 : fail_no_memory(error);
}

static int parse_probe(struct setup *setup, enum setup_word word, char *item, struct error *error)
{
	struct probe probe = { .is_return = word == WORD_KRETPROBE || word == WORD_URETPROBE };
	bool is_in_program = word == WORD_UPROBE || word == WORD_URETPROBE;

	if (is_in_program)
		probe.file = strsep(&item, ":");
	probe.target = item ? strsep(&item, " \t") : "";
	probe.arguments = item ? item + strspn(item, " \t") : "";
	if (is_in_program && (!*probe.file || !is_made_of(probe.target, "_.$")))
		return fail(
			error, -EINVAL,
			"expected FILE:SYMBOL and any arguments, as in libc:malloc size=%%di; in a path, write each / of FILE as %%2F");
	if (!is_made_of(probe.target, "_.$:+"))
		return fail(error, -EINVAL,
			    "expected a function and any arguments, as in vfs_read count=$arg3");
	/* The kernel ends a command at a newline, and at a #. */
	for (const char *c = probe.arguments; *c; c++)
		if (*c == '#' || (!isgraph((uint8_t)*c) && !isblank((uint8_t)*c)))
			return fail(error, -EINVAL,
				    "expected one line of arguments, in ASCII and with no #");
	return add_probe(setup, probe, error);
}

int setup_pair_probes(struct setup *setup, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < setup->probes.count; i++) {
		struct probe partner = setup->probes.items[i];

		partner.is_return = !partner.is_return;
		partner.arguments = "";
		if (!has_probe(setup, &partner, NULL))
			err = add_probe(setup, partner, error);
	}
	return err;
}

/* Words. */

static const struct {
	const char *prefix;
	item_parser *parse;
} words[WORD_COUNT] = {
	[WORD_FOLLOW] = { "follow=", parse_pid },
	[WORD_BUFFER] = { "buffer=", parse_buffer },
	[WORD_CLOCK] = { "clock=", parse_clock },
	[WORD_STACK] = { "stack=", parse_stack },
	[WORD_KPROBE] = { "kprobe=", parse_probe },
	[WORD_KRETPROBE] = { "kretprobe=", parse_probe },
	[WORD_UPROBE] = { "uprobe=", parse_probe },
	[WORD_URETPROBE] = { "uretprobe=", parse_probe },
	[WORD_FUNCTION] = { "function=", parse_glob },
	[WORD_GRAPH] = { "graph=", parse_glob },
};

enum setup_word setup_word_of(const char *text)
{
	enum setup_word word = 0;

	while (word < WORD_COUNT && !skip_prefix(text, words[word].prefix))
		word++;
	return word;
}

const char *setup_word_name(enum setup_word word)
{
	return words[word].prefix;
}

/* A probe has spaces of its own, and plus signs too: in f+8, in x=+0(%di) and in libstdc++. */
static size_t item_len(enum setup_word word, const char *list)
{
	size_t len = 0;

	if (words[word].parse != parse_probe)
		return word == WORD_BUFFER ? strlen(list) : strcspn(list, LIST_SEPARATORS);
	while (list[len] && list[len] != ',' &&
	       (list[len] != '+' || !len || strchr(" =(+", list[len - 1]) ||
		(!isalpha((uint8_t)list[len + 1]) &&
		 (!list[len + 1] || !strchr("_/%", list[len + 1])))))
		len++;
	return len;
}

/* A register is written %di or %a0, so only ASCII is decoded, and any other % stands. */
static char *decode(char *item)
{
	char *to = item;

	for (const char *from = item; *from; to++) {
		const char digits[3] = { from[1], (char)(from[1] ? from[2] : '\0') }, *end = digits;
		uint64_t byte;
		bool is_escape = *from == '%' && parse_digits(&end, 16, &byte) &&
				 end == digits + 2 && byte && byte < 0x80;

		*to = (char)(is_escape ? byte : (uint8_t)*from);
		from += is_escape ? 3 : 1;
	}
	while (to > item && isspace((uint8_t)to[-1]))
		to--;
	*to = '\0';
	return item + strspn(item, " \t");
}

int setup_add_word(struct setup *setup, const char *text, struct error *error)
{
	enum setup_word word = setup_word_of(text);
	const char *list = text + strlen(words[word].prefix);
	int err;

	list = list_skip_separators(list);
	do {
		size_t len = item_len(word, list);
		char *item = arena_copy(&setup->strings, list, len);

		err = item ? words[word].parse(setup, word, decode(item), error) :
			     fail_no_memory(error);
		list = list_skip_separators(list + len);
	} while (!err && *list);
	return err;
}

bool setup_has_words(const struct setup *setup)
{
	return setup->probes.count || setup->functions.count || setup->stacks ||
	       setup->buffer_size || setup->clock || setup->followed.count;
}

/* Events. */

struct wanted_event *setup_add_event(struct setup *setup, const char *system, const char *name)
{
	struct wanted_event added;

	array_for_each(event, &setup->events)
		if (!strcmp(event->name, name) && !strcmp(event->system, system))
			return event;
	added = (struct wanted_event){ .system =
					       arena_copy(&setup->strings, system, strlen(system)),
				       .name = arena_copy(&setup->strings, name, strlen(name)) };
	return !setup->strings.failed && array_add(&setup->events, added) ?
		       array_last(&setup->events) :
		       NULL;
}

struct expansion {
	struct setup *setup;
	const char *pattern;
	bool has_matched;
};

/* As in set_event, a word alone may be a system. The tracers' records cannot be enabled. */
static int add_if_matching(void *context, const char *system, const char *name)
{
	struct expansion *expansion = context;

	if (!strcmp(system, "ftrace") || is_own_group(system) ||
	    (!event_pattern_matches(expansion->pattern, system, name) &&
	     strcmp(expansion->pattern, system) != 0))
		return 0;
	expansion->has_matched = true;
	return setup_add_event(expansion->setup, system, name) ? 0 : -ENOMEM;
}

static int enable(struct setup *setup, int tracefs, const char *written, struct error *error)
{
	struct event_search search;
	struct expansion expansion = { setup, search.pattern, false };
	int err;

	event_search_init(&search, written);
	err = events_dir_each(tracefs, add_if_matching, &expansion);
	if (!err && !expansion.has_matched &&
	    !events_dir_each(tracefs, event_search_visit, &search) && event_search_relax(&search))
		err = events_dir_each(tracefs, add_if_matching, &expansion);
	if (err || expansion.has_matched)
		return err ? fail_errno(error, err, "cannot list the kernel's events") : 0;
	events_dir_each(tracefs, event_search_suggest, &search);
	return fail(error, -EINVAL, "enable: no event matches '%.100s': did you mean %s?", written,
		    nearest_text(&search.nearest));
}

int setup_enable(struct setup *setup, int tracefs, const char *specs, struct error *error)
{
	char *rest = arena_copy(&setup->strings, specs, strlen(specs));
	int err;

	if (!rest)
		return fail_no_memory(error);
	err = enable(setup, tracefs, list_next(&rest) ?: "", error);
	for (const char *spec; !err && (spec = list_next(&rest));)
		err = enable(setup, tracefs, spec, error);
	return setup->strings.failed ? fail_no_memory(error) : err;
}
