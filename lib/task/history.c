// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/history.h"

#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "base/parse.h"
#include "task/internal.h"

#define MAX_WORDS 7

/* We write no line this far out of order, and a file full of them would take quadratic time. */
#define MAX_LATER_FACTS 16384

static const char *const kind_names[] = {
	[FACT_END] = "end",	     [FACT_BIRTH] = "birth",	 [FACT_EXEC] = "exec",
	[FACT_EXIT] = "exit",	     [FACT_CHANGED] = "changed", [FACT_SEEN] = "seen",
	[FACT_LOOKED_UP] = "looked",
};

/* Writing. */

static void print_word(struct bytes text, struct buf *out)
{
	buf_add_char(out, ' ');
	escape_word(out, text.data, text.len);
}

static void print_fact(const struct task_fact *fact, const char *prefix, struct buf *out)
{
	buf_printf(out, "%s%s %d %" PRIu64 " %u ", prefix, kind_names[fact->kind], fact->pid,
		   fact->time, fact->flags);
	if (fact->kind < FACT_CHANGED)
		buf_printf(out, "%d", fact->other_pid);
	else
		buf_add_str(out, task_attributes[fact->attribute].name);
	if (fact->number)
		buf_printf(out, " %u", fact->number);
	else if (fact->text.len || fact->old_text.len)
		print_word(fact->text, out);
	if (fact->old_text.len)
		print_word(fact->old_text, out);
	buf_add_char(out, '\n');
}

/* A trace may learn these of the whole machine, whoever is to have events. */
static bool is_read_of_every_task(const struct track *track)
{
	return track->number == lookup_track(TASK_TGID) ||
	       track->number == lookup_track(TASK_NSPID) ||
	       track->number == lookup_track(TASK_CHILD_NAMESPACE) ||
	       track->number == event_track(TASK_CGROUP) ||
	       track->number == event_track(TASK_CONTAINER) ||
	       track->number == lookup_track(TASK_CMDLINE) ||
	       track->number == lookup_track(TASK_ABI);
}

/* The kernel's lists have the machine's other tasks too, which stay private. */
static bool is_wanted(const struct history_request *request, const struct knowledge *known,
		      int32_t pid)
{
	const struct track *life = fact_table_track(known->table, pid, LIFE_TRACK);
	uint64_t born_at =
		life->count && life->facts->kind == FACT_BIRTH ? life->facts->time : UINT64_MAX;

	if (!request->wants || request->wants(request->context, pid))
		return true;
	for (const struct track *track = fact_table_tracks(known->table, pid); track;
	     track = track->next) {
		uint64_t time = track->facts->time;

		if (time != AFTER_THE_TRACE && !is_read_of_every_task(track) &&
		    (time <= request->last || time < born_at))
			return true;
	}
	return false;
}

static void print_facts(const struct knowledge *known, const struct history_request *request,
			struct buf *out)
{
	const char *prefix = request->prefix;

	array_for_each(gap, &known->gaps)
		buf_printf(out, "%sgap %" PRIu64 " %" PRIu64 "\n", prefix, gap->after, gap->before);
	for_each_pid(pid, known->table)
	{
		const struct track *track = fact_table_tracks(known->table, pid);

		if (!is_wanted(request, known, pid))
			continue;
		for (; track; track = track->next) {
			for (uint32_t i = 0; i < track->count; i++) {
				struct task_fact fact = fact_table_expand(known->table, pid, track,
									  &track->facts[i]);

				print_fact(&fact, prefix, out);
			}
		}
	}
}

/* The descriptors of a process that has no event stay private. */
static void print_listing(const struct fd_listing *listing, const struct history_request *request,
			  struct buf *out)
{
	bool is_wanted = !request->wants || !listing->users.count;

	array_for_each(pid, &listing->users)
		is_wanted = is_wanted || request->wants(request->context, *pid);
	if (is_wanted)
		fd_listing_print(listing, request->prefix, out);
}

/* They come last, and get what room is left. Those with no user take names away, and always stay.
 */
static void print_listings(const struct knowledge *known, const struct history_request *request,
			   size_t start, struct buf *out)
{
	size_t count = request->listings ? request->listings->count : known->listings.count;

	for (size_t i = 0; i < count; i++) {
		const struct fd_listing *listing = request->listings ?
							   request->listings->items[i] :
							   known->listings.items[i].listing;
		size_t len = out->len;

		print_listing(listing, request, out);
		if (out->len - start > request->max_size && listing->users.count)
			out->len = len;
	}
}

/* A new start makes more facts redundant. With none left, an export of an export is the same. */
static int make_thin_excerpt(const struct knowledge *known, const struct excerpt_request *request,
			     struct knowledge *ret)
{
	struct knowledge first;
	int err = excerpt_make(known, request, ret);

	if (err || ret->start == known->start)
		return err;
	first = *ret;
	err = excerpt_make(&first, &(struct excerpt_request){ .size = SIZE_MAX }, ret);
	knowledge_deinit(&first);
	return err;
}

static int print_excerpt(const struct knowledge *known, const struct excerpt_request *request,
			 const struct history_request *format, struct buf *out)
{
	const char *prefix = format->prefix;
	unsigned int hidden = STORE_WAS_SAVED | (format->lacks_calls ? STORE_HAS_ALL_CALLS : 0);
	size_t start = out->len;
	struct knowledge excerpt;
	int err = make_thin_excerpt(known, request, &excerpt);

	if (err)
		return err;
	buf_printf(out, "%shistory %u %" PRIu64 " %u\n", prefix,
		   format->has_one_clock ? 0 : excerpt.clock_epoch,
		   request->after_serial ? 0 : excerpt.start, excerpt.flags & ~hidden);
	print_facts(&excerpt, format, out);
	print_listings(&excerpt, format, start, out);
	knowledge_deinit(&excerpt);
	return 0;
}

void task_history_print(struct task_store *store, const struct history_request *request,
			uint64_t *serial, struct buf *out)
{
	struct excerpt_request wanted = { request->first, request->left_out,
					  .size = serial && *serial ? SIZE_MAX : request->max_size,
					  .after_serial = serial ? *serial : 0 };
	size_t start = out->len;

	guard(task_store_lock(store));
	if (wanted.after_serial && wanted.after_serial == store->known.serial)
		return;
	do {
		out->len = start;
		out->failed |= print_excerpt(&store->known, &wanted, request, out) != 0;
		wanted.size = MIN(wanted.size, store->known.table->size) / 2;
	} while (out->len - start > request->max_size && wanted.size && !wanted.after_serial);
	if (serial)
		*serial = store->known.serial;
}

/* Reading. */

struct words {
	char *items[MAX_WORDS];
	size_t count;
};

/* It is decoded in place. */
static struct bytes parse_text(const struct words *words, size_t index)
{
	char *text = index < words->count ? words->items[index] : NULL;

	return (struct bytes){ (const uint8_t *)text, text ? unescape_word(text) : 0 };
}

static bool parse_integer(const struct words *words, size_t index, uint64_t max, uint64_t *ret)
{
	return index < words->count && parse_number(words->items[index], ret) && *ret <= max;
}

static bool parse_value(const struct words *words, struct task_fact *fact)
{
	uint64_t number;

	while (strcmp(words->items[4], task_attributes[fact->attribute].name) != 0)
		if (++fact->attribute == TASK_ATTRIBUTE_COUNT)
			return false;
	if (task_attributes[fact->attribute].is_text) {
		fact->text = parse_text(words, 5);
		fact->old_text = parse_text(words, 6);
	} else if (parse_integer(words, 5, INT32_MAX, &number)) {
		fact->number = number;
	}
	return true;
}

static bool parse_fact(const struct words *words, struct task_fact *fact)
{
	uint64_t pid, flags, other;

	while (strcmp(words->items[0], kind_names[fact->kind]) != 0)
		if (++fact->kind == ARRAY_SIZE(kind_names))
			return false;
	if (words->count < 5 || !parse_integer(words, 1, INT32_MAX, &pid) ||
	    !parse_integer(words, 2, AFTER_THE_TRACE, &fact->time) ||
	    !parse_integer(words, 3, PUBLIC_FLAGS, &flags))
		return false;
	fact->pid = (int32_t)pid;
	fact->flags = flags;
	if (fact->kind >= FACT_CHANGED)
		return parse_value(words, fact);
	if (!parse_integer(words, 4, INT32_MAX, &other))
		return false;
	fact->other_pid = (int32_t)other;
	if (fact->kind == FACT_EXEC)
		fact->text = parse_text(words, 5);
	return true;
}

static void parse_heading(struct task_store *store, const struct words *words)
{
	uint64_t clock_epoch, start, flags;

	if (!parse_integer(words, 1, UINT32_MAX, &clock_epoch) ||
	    !parse_integer(words, 2, UINT64_MAX, &start) ||
	    !parse_integer(words, 3, UINT32_MAX, &flags))
		return;
	task_store_enter_epoch(store, clock_epoch);
	guard(&store->lock);
	store->known.start = MAX(store->known.start, start);
	store->known.flags |= flags | STORE_WAS_SAVED;
}

static int parse_line(struct task_store *store, char *line)
{
	struct task_fact fact = { 0 };
	struct words words = { 0 };
	struct fd_listing *listing;
	uint64_t after, before;
	int err = fd_listing_parse(line, &listing);

	if (err || listing) {
		err = err ?: task_store_add_listing(store, listing);
		fd_listing_unref(listing);
		return err;
	}
	do
		words.items[words.count++] = strsep(&line, " ");
	while (line && words.count < MAX_WORDS);
	if (!strcmp(words.items[0], "history"))
		parse_heading(store, &words);
	if (!strcmp(words.items[0], "gap") && parse_integer(&words, 1, UINT64_MAX, &after) &&
	    parse_integer(&words, 2, UINT64_MAX, &before))
		return task_store_add_gap(store, after, before);
	if (!parse_fact(&words, &fact))
		return 0;
	guard(&store->lock);
	if (fact_table_count_later(store->known.table, &fact) > MAX_LATER_FACTS)
		return 0;
	return task_store_insert(store, &fact);
}

int task_history_parse(struct task_store *store, const char *text, const char *prefix)
{
	auto_buf struct buf line = { 0 };
	int err = 0;

	while (!err && take_line_with(&text, prefix, &line))
		err = buf_string(&line) ? parse_line(store, line.data) : -ENOMEM;
	return err;
}
