// SPDX-License-Identifier: LGPL-2.1-or-later
/* From KEY=VALUE to a view. */
#include <strings.h>

#include "base/duration.h"
#include "base/nearest.h"
#include "base/parse.h"
#include "control/setup.h"
#include "query/view.h"
#include "source/event_pattern.h"

/* Each may cut up @value, and leaves in @error what it expected. */
typedef int value_parser(struct view *view, struct instance *instance, char *value,
			 struct error *error);

static int is_match(void *context, const char *system, const char *name)
{
	return event_pattern_matches(context, system, name);
}

static bool matches_span(const char *pattern)
{
	for (enum span_kind kind = 0; *pattern && kind < SPAN_KIND_COUNT; kind++)
		if (event_pattern_matches(pattern, SPAN_SYSTEM, span_event_name(kind)))
			return true;
	return false;
}

/* Under start/ it may be a probe of a clause that is yet to come, so open has the last word. */
static int find_event(struct view *view, struct instance *instance, char *pattern,
		      struct error *error)
{
	int found = *pattern ? source_each_event(instance->source, is_match, pattern) : 0;

	if (found)
		return found < 0 ? fail_errno(error, found, "cannot list the events") : 0;
	if (view->key == VIEW_EVENT && matches_span(pattern))
		view->needs_span = true;
	else if (instance->is_template && *pattern)
		view->needs_probe = true;
	else
		return fail(error, -EINVAL,
			    "no event matches '%s': expected NAME, SYSTEM:NAME or a glob", pattern);
	return 0;
}

static int parse_events(struct view *view, struct instance *instance, char *value,
			struct error *error)
{
	while (value) {
		char *pattern = strsep(&value, ",");
		int err = find_event(view, instance, pattern, error);

		if (err)
			return err;
		buf_add(&view->items, pattern, strlen(pattern) + 1);
	}
	return 0;
}

static int parse_pids(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	while (value) {
		uint64_t pid;

		if (!parse_number(strsep(&value, ","), &pid) || pid > INT32_MAX)
			return fail(error, -EINVAL, "expected pids, such as 1,2");
		if (!array_add(&view->pids, (int32_t)pid))
			return fail_no_memory(error);
	}
	return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_comm(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	buf_add(&view->items, value, strlen(value) + 1);
	return *value ? 0 : fail(error, -EINVAL, "expected a task's name, or a glob");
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
	if (view->is_duration || parse_number(value, &view->amount))
		return 0;
	return fail(error, -EINVAL, "expected a count, or a time in " DURATION_UNITS);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_period(struct view *view, struct instance *instance, char *value,
			struct error *error)
{
	if (duration_parse(value, &view->amount) && view->amount)
		return 0;
	return fail(error, -EINVAL, "expected a time above 0 in " DURATION_UNITS ", such as 1s");
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int parse_top(struct view *view, struct instance *instance, char *value, struct error *error)
{
	if (parse_number(value, &view->amount) && view->amount)
		return 0;
	return fail(error, -EINVAL, "expected a count above 0, such as 10");
}

/* The next item of a list, without the spaces around it. */
static char *take_item(char **list)
{
	char *item = strsep(list, ",");
	size_t len;

	item += strspn(item, " ");
	for (len = strlen(item); len && item[len - 1] == ' '; len--)
		continue;
	item[len] = '\0';
	return item;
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
	while (value) {
		const char *name = take_item(&value);

		if (!*name)
			return fail(error, -EINVAL,
				    "expected names, with a comma between each two");
		buf_add(&view->items, name, strlen(name) + 1);
	}
	return 0;
}

static int parse_name(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	if (!*value || strchr(value, ','))
		return fail(error, -EINVAL, "expected the name of one field");
	return parse_names(view, instance, value, error);
}

static int parse_pair(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	unsigned int events = 0, fields = 0;

	for (; value && events < 2; events++) {
		char *field = take_item(&value), *pattern = strsep(&field, ".");
		int err = find_event(view, instance, pattern, error);

		if (err)
			return err;
		fields += field && *field;
		buf_add(&view->items, pattern, strlen(pattern) + 1);
		buf_add(&view->items, field ?: "", strlen(field ?: "") + 1);
	}
	view->span = SPAN_PAIR;
	return value || fields == 1 ? fail(error, -EINVAL, "expected A,B or A.FIELD,B.FIELD") : 0;
}

static int parse_span(struct view *view, struct instance *instance, char *value,
		      struct error *error)
{
	struct nearest nearest = { 0 };

	if (strchr(value, ','))
		return parse_pair(view, instance, value, error);
	nearest.wanted = take_item(&value);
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
	char *events = value + strspn(value, " "), *end = strstr(events, " if");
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
	char value[VIEW_MAX_VALUE_SIZE + 1];
	int err;

	if (view->depth > VIEW_MAX_DEPTH)
		return fail(error, -EINVAL, "expected no more than %d views at once",
			    VIEW_MAX_DEPTH);
	if (strlen(encoded) > VIEW_MAX_VALUE_SIZE)
		return fail(error, -EINVAL, "expected no more than %zu bytes", VIEW_MAX_VALUE_SIZE);
	if (view->key != VIEW_WORD && !percent_decode(encoded, value))
		return fail(error, -EINVAL, "expected two hex digits after %%, as in %%2F or %%25");
	err = keys[view->key].parse(view, instance, value, error);
	return view->items.failed ? fail_no_memory(error) : err;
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
		return fail(error, -ENOENT, "view '%.256s': there is no such key", clause);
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

const char *view_key_name(enum view_key key)
{
	return keys[key].prefix;
}
