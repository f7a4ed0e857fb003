// SPDX-License-Identifier: LGPL-2.1-or-later
/* From KEY=VALUE to a view. */
#include <ctype.h>
#include <strings.h>

#include "base/list.h"
#include "base/parse.h"
#include "base/process.h"
#include "base/quantity.h"
#include "control/setup.h"
#include "query/view.h"
#include "source/event_search.h"

/* Each may cut up @value, and leaves in @error what it expected. */
typedef int value_parser(struct view *view, struct instance *instance, char *value,
			 struct error *error);

static void add_item(struct view *view, const char *item)
{
	buf_add(&view->items, item, strlen(item) + 1);
}

static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((uint8_t)text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, " \t\r\n");
}

static bool matches_span(const char *pattern)
{
	for (enum span_kind kind = 0; *pattern && kind < SPAN_KIND_COUNT; kind++)
		if (event_pattern_matches(pattern, SPAN_SYSTEM, span_event_name(kind)))
			return true;
	return false;
}

/* Under start/ it may be a probe of a clause that is yet to come, so open has the last word. */
static int add_event(struct view *view, struct instance *instance, const char *written,
		     struct error *error)
{
	struct event_search search;
	int found;

	if (!written || !*written)
		return fail(error, -EINVAL, "expected an event: NAME, SYSTEM:NAME or a glob");
	event_search_init(&search, written);
	found = source_each_event(instance->source, event_search_visit, &search);
	if (found < 0)
		return fail_errno(error, found, "cannot list the events");
	found = found || event_search_relax(&search);
	add_item(view, search.pattern);
	if (found)
		return 0;
	if (view->key == VIEW_EVENT && matches_span(search.pattern)) {
		view->needs_span = true;
	} else if (instance->is_template) {
		view->needs_probe = true;
	} else {
		source_each_event(instance->source, event_search_suggest, &search);
		return fail(error, -EINVAL, "no event matches '%.100s'%s%s%s", written,
			    search.nearest.count ? ": did you mean " : "",
			    nearest_text(&search.nearest), search.nearest.count ? "?" : "");
	}
	return 0;
}

static int parse_events(struct view *view, struct instance *instance, char *value,
			struct error *error)
{
	int err = add_event(view, instance, list_next(&value), error);

	for (const char *item; !err && (item = list_next(&value));)
		err = add_event(view, instance, item, error);
	return err;
}

static int parse_pids(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	for (const char *item; (item = list_next(&value));) {
		uint64_t pid;

		if (!parse_number(item, &pid) || pid > INT32_MAX)
			return fail(error, -EINVAL,
				    "expected pids, such as 1,2; comm= takes a name");
		if (!array_add(&view->pids, (int32_t)pid))
			return fail_no_memory(error);
	}
	return view->pids.count ?
		       0 :
		       fail(error, -EINVAL, "expected pids, and got none: is the process running?");
}

/* The kernel keeps only the start of a long name. */
static void add_comm(struct view *view, char *name)
{
	if (strlen(name) >= PROCESS_NAME_SIZE && !strpbrk(name, "*?[\\"))
		name[PROCESS_NAME_SIZE - 1] = '\0';
	if (*name)
		add_item(view, name);
}

/* A name may have spaces, plus signs and even commas, so the whole is a name too. */
static int parse_comm(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	if (!*value)
		return fail(error, -EINVAL, "expected a task's name, or a glob");
	add_item(view, value);
	if (!strpbrk(value, "[\\"))
		while (value)
			add_comm(view, trim(strsep(&value, ",")));
	return 0;
}

static int parse_cpus(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	view->cpus = malloc(sizeof(*view->cpus));
	if (!view->cpus)
		return fail_no_memory(error);
	return cpu_set_parse(value, view->cpus) ?
		       0 :
		       fail(error, -EINVAL, "expected CPUs, such as 0-3,8");
}

static int parse_filter(struct view *view, struct instance *instance, char *value,
			struct error *error)
{
	return filter_parse(value, &view->filter, error);
}

/* A running kernel's clock may yet change, so there open has the last word. */
static int check_wall(struct instance *instance, struct error *error)
{
	if (instance->source->is_live || !wall_clock_is_empty(&instance->wall))
		return 0;
	return time_frame_check_wall(
		&(struct time_frame){ instance->saved_clock, .wall = &instance->wall }, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_time(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	return written_time_parse(value, &view->time, error) ?:
		       view->time.kind >= TIME_WALL	     ? check_wall(instance, error) :
							       0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_wall(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	if (strcasecmp(value, "wall") != 0)
		return fail(
			error, -EINVAL,
			"expected wall, for times of day; since= and until= pick events by time");
	return check_wall(instance, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_last(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	view->is_duration = duration_parse(value, &view->amount);
	if (view->is_duration || count_parse(value, &view->amount))
		return 0;
	return fail(error, -EINVAL,
		    "expected a count such as 1000, or a time such as 1.5s, in " DURATION_UNITS);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_period(struct view *view, struct instance *instance, char *value,
			struct error *error)
{
	if (duration_parse(value, &view->amount) && view->amount)
		return 0;
	return fail(error, -EINVAL,
		    "expected a time above 0 with its unit, such as 1s: " DURATION_UNITS);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_top(struct view *view, struct instance *instance, char *value, struct error *error)
{
	if (count_parse(value, &view->amount) && view->amount)
		return 0;
	return fail(error, -EINVAL, "expected a count above 0, such as 10");
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_word(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	struct setup setup = { 0 };
	int err = setup_add_word(&setup, view->clause, error);

	view->amount = setup.stacks;
	setup_deinit(&setup);
	if (view->key == VIEW_WORD && !instance->is_template)
		return fail(
			error, -EINVAL,
			"this sets a trace up: write it under start/, or as an option of the mount");
	return err;
}

/* What the names mean depends on clauses that may be yet to come, so open checks them. */
static int parse_names(struct view *view, struct instance *instance, char *value,
		       struct error *error)
{
	for (const char *name; (name = list_next(&value));)
		add_item(view, name);
	return view->items.len || view->items.failed ?
		       0 :
		       fail(error, -EINVAL, "expected the name of a field: see the file fields");
}

static int parse_name(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	char *name = list_next(&value);

	if (!name || list_next(&value))
		return fail(error, -EINVAL, "expected the name of one field");
	add_item(view, name);
	return 0;
}

static int parse_pair(struct view *view, struct instance *instance, char *const ends[2],
		      struct error *error)
{
	unsigned int fields = 0;

	for (int i = 0; i < 2; i++) {
		char *field = ends[i];
		int err = add_event(view, instance, strsep(&field, "."), error);

		if (err)
			return err;
		fields += field && *field;
		add_item(view, field ?: "");
	}
	view->span = SPAN_PAIR;
	return fields == 1 ? fail(error, -EINVAL, "expected A,B or A.FIELD,B.FIELD") : 0;
}

static int parse_span(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	struct nearest nearest = { 0 };
	char *items[2];

	items[0] = list_next(&value);
	items[1] = list_next(&value);
	if (list_next(&value))
		return fail(error, -EINVAL, "expected one kind, or A,B or A.FIELD,B.FIELD");
	if (items[1])
		return parse_pair(view, instance, items, error);
	nearest.wanted = items[0] ?: "";
	for (; span_kind_name(view->span); view->span++) {
		if (!strcasecmp(span_kind_name(view->span), nearest.wanted))
			return 0;
		nearest_offer(&nearest, span_kind_name(view->span));
	}
	return fail(error, -EINVAL,
		    "no such kind of span: expected one such as %s, or two events A,B",
		    nearest_text(&nearest));
}

/* Narrows the trigger by a clause whose @value has been decoded already. */
static int add_to_trigger(struct view *view, struct instance *instance, enum view_key key,
			  const char *value, struct error *error)
{
	auto_buf struct buf clause = { 0 };
	struct view *outer = view->trigger;
	int err;

	buf_add_str(&clause, view_key_name(key));
	for (; *value; value++)
		buf_printf(&clause, *value == '%' ? "%c25" : "%c", *value);
	err = buf_string(&clause) ?
		      view_narrow(outer, instance, clause.data, &view->trigger, error) :
		      fail_no_memory(error);
	if (!err)
		view_unref(outer);
	return err;
}

static int parse_when(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	char *events = value, *end = strstr(events, " if");
	const char *filter = NULL, *kind = skip_prefix(events, SPAN_SYSTEM ":");
	int err;

	if (end && strchr(" (!", end[strlen(" if")]))
		filter = end + strlen(" if");
	else if (events[strcspn(events, "<>=&")])
		return fail(error, -EINVAL,
			    "expected EVENT, span:KIND, or either and then: if FILTER");
	for (end = filter ? end : events + strlen(events); end > events && end[-1] == ' ';)
		end--;
	*end = '\0';
	err = add_to_trigger(view, instance, kind ? VIEW_SPAN : VIEW_EVENT, kind ?: events, error);
	if (!err && view->trigger->needs_span)
		return fail(error, -EINVAL, "%s names spans: write when=span:KIND", events);
	return err || !filter ? err :
				add_to_trigger(view, instance, VIEW_FILTER,
					       filter + strspn(filter, " "), error);
}

static int parse_after(struct view *view, struct instance *instance, char *value,
		       struct error *error)
{
	int err = token_parse(value, instance->source->id, &view->token);

	if (err == -ESTALE)
		return fail(error, err, "this pos is from another mount");
	return err ? fail(error, err, "expected the pos of an event in JSON") : 0;
}

static const struct {
	const char *prefix;
	value_parser *parse;
} keys[] = {
	[VIEW_EVENT] = { "event=", parse_events },
	[VIEW_PID] = { "pid=", parse_pids },
	[VIEW_COMM] = { "comm=", parse_comm },
	[VIEW_CPU] = { "cpu=", parse_cpus },
	[VIEW_FILTER] = { "filter=", parse_filter },
	[VIEW_SINCE] = { "since=", parse_time },
	[VIEW_UNTIL] = { "until=", parse_time },
	[VIEW_LAST] = { "last=", parse_last },
	[VIEW_AFTER] = { "after=", parse_after },
	[VIEW_TGID] = { "tgid=", parse_pids },
	[VIEW_STACK] = { "stack=", parse_word },
	[VIEW_SPAN] = { "span=", parse_span },
	[VIEW_FIELDS] = { "fields=", parse_names },
	[VIEW_BY] = { "by=", parse_names },
	[VIEW_VALUE] = { "value=", parse_name },
	[VIEW_TOP] = { "top=", parse_top },
	[VIEW_EVERY] = { "every=", parse_period },
	[VIEW_FOR] = { "for=", parse_period },
	[VIEW_WHEN] = { "when=", parse_when },
	[VIEW_TIME] = { "time=", parse_wall },
	[VIEW_WORD] = { "", parse_word },
};

static bool percent_decode(const char *text, char *to)
{
	while (*text) {
		char digits[3] = { text[1], (char)(text[1] ? text[2] : '\0'), '\0' };
		const char *end = digits;
		uint64_t byte;

		if (*text != '%') {
			*to++ = *text++;
			continue;
		}
		if (!parse_digits(&end, 16, &byte) || end != digits + 2 || !byte)
			return false;
		*to++ = (char)byte;
		text += 3;
	}
	*to = '\0';
	return true;
}

static int parse_value(struct view *view, struct instance *instance, struct error *error)
{
	const char *encoded = view->clause + strlen(keys[view->key].prefix);
	char value[VIEW_MAX_VALUE_SIZE + 1] = "";
	int err;

	if (view->depth > VIEW_MAX_DEPTH)
		return fail(error, -EINVAL, "expected no more than %d views at once",
			    VIEW_MAX_DEPTH);
	if (strlen(encoded) > VIEW_MAX_VALUE_SIZE)
		return fail(error, -EINVAL, "expected no more than %zu bytes", VIEW_MAX_VALUE_SIZE);
	if (view->key != VIEW_WORD && !percent_decode(encoded, value))
		return fail(error, -EINVAL, "expected two hex digits after %%, as in %%2F or %%25");
	err = keys[view->key].parse(view, instance, view->key == VIEW_COMM ? value : trim(value),
				    error);
	return view->items.failed ? fail_no_memory(error) : err;
}

static int refuse_key(const char *clause, struct error *error)
{
	char key[NEAREST_NAME_SIZE];
	struct nearest nearest = { .wanted = key };

	if (!strchr(clause, '='))
		return fail(error, -ENOENT, "'%.256s' is no directory, and no view KEY=VALUE",
			    clause);
	snprintf(key, sizeof(key), "%.*s", (int)strcspn(clause, "=") + 1, clause);
	for (size_t i = 0; i < VIEW_WORD; i++)
		nearest_offer(&nearest, keys[i].prefix);
	for (enum setup_word word = 0; word < WORD_COUNT; word++)
		nearest_offer(&nearest, setup_word_name(word));
	return fail(
		error, -ENOENT,
		"view '%.256s': there is no such key: did you mean %s? For a field, write filter=FIELD==VALUE",
		clause, nearest_text(&nearest));
}

int view_narrow(struct view *outer, struct instance *instance, const char *clause,
		struct view **ret, struct error *error)
{
	struct view *view;
	struct error cause;
	size_t key = 0;
	int err;

	while (!skip_prefix(clause, keys[key].prefix))
		key++;
	if (key == VIEW_WORD && setup_word_of(clause) == WORD_COUNT)
		return refuse_key(clause, error);
	view = calloc(1, sizeof(*view));
	if (!view)
		return fail_no_memory(error);
	view->refs = 1;
	view->outer = view_ref(outer);
	view->depth = outer ? outer->depth + 1 : 1;
	view->key = key;
	view->clause = strdup(clause);

	err = view->clause ? parse_value(view, instance, &cause) : fail_no_memory(&cause);
	if (err) {
		view_unref(view);
		return fail(error, err, "view '%.256s': %s", clause, cause.message);
	}
	*ret = view;
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): a view is at most VIEW_MAX_DEPTH deep. */
int view_without(const struct view *view, enum view_key key, struct instance *instance,
		 struct view **ret, struct error *error)
{
	struct view *outer = NULL;
	int err = view->outer ? view_without(view->outer, key, instance, &outer, error) : 0;

	if (err)
		return err;
	if (view->key == key) {
		*ret = outer;
		return 0;
	}
	err = view_narrow(outer, instance, view->clause, ret, error);
	view_unref(outer);
	return err;
}

const char *view_key_name(enum view_key key)
{
	return keys[key].prefix;
}
