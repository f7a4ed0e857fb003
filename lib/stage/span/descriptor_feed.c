// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/descriptor_feed.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "source/kernel/architecture.h"
#include "stage/span/call_abis.h"
#include "stage/span/held_readings.h"
#include "task/events.h"

#define MAX_CALLERS 262144
#define NUMBER_CACHE_SIZE 1024
#define MAX_FIELDS 7

/* A task that has made a call. */
struct caller {
	struct hash_link link;
	struct call call; /* it has no arguments unless the task is in it */
	uint64_t number;
	bool needs_pointees;
	bool is_in_doubt; /* so is its ABI, and the number could be any call's */
};

struct bound_event;
typedef int event_handler(struct descriptor_feed *feed, const struct bound_event *bound,
			  struct item item);

struct bound_event {
	bool is_made;
	event_handler *handle; /* NULL if it is of no use */
	const struct field *fields[MAX_FIELDS];
};

struct descriptor_feed {
	const struct reader *reader;
	struct source *source;
	struct task_store *store; /* the reader's */
	struct descriptors *descriptors;
	uint32_t clock_epoch;
	uint64_t listings_serial;
	bool has_all_calls;
	bool has_caught_up;
	uint64_t losses;      /* the visibility's count, when it was last heeded */
	uint64_t blind_until; /* some CPU's events up to then are not held */

	ARRAY(struct bound_event) events; /* by their types' index */
	struct hash_map callers;
	struct held_readings readings;
	const struct architecture *architecture;
	struct call_abis abis;
	struct known_number {
		bool is_known, needs_pointees;
		const struct signature *signature;
	} numbers[NUMBER_CACHE_SIZE];
};

static void forget_calls(struct descriptor_feed *feed)
{
	hash_map_clear(&feed->callers, free);
	held_readings_deinit(&feed->readings);
	feed->readings = (struct held_readings){ 0 };
}

static void lose(struct descriptor_feed *feed, uint64_t time)
{
	forget_calls(feed);
	descriptors_lose(feed->descriptors, time);
}

/* The time of the last event that is no longer held, or 0. */
static uint64_t forgotten_until(const struct stream_set *set, uint32_t clock_epoch)
{
	uint64_t time = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct forgotten *forgotten = &set->streams[i]->forgotten;

		if (set->streams[i]->kind == STREAM_RING && forgotten->is_any &&
		    forgotten->last.clock_epoch == clock_epoch)
			time = MAX(time, forgotten->last.time);
	}
	return time;
}

static void heed_forgotten(struct descriptor_feed *feed, const struct stream_set *set)
{
	feed->blind_until = MAX(feed->blind_until, forgotten_until(set, feed->clock_epoch));
	if (feed->blind_until)
		lose(feed, feed->blind_until);
}

struct descriptor_feed *descriptor_feed_create(const struct reader *reader)
{
	struct source *source = reader_instance(reader)->source;
	const struct stream_set *set = reader_streams(reader);
	struct descriptor_feed *feed = calloc(1, sizeof(*feed));

	if (!feed || !(feed->descriptors = descriptors_create(source->abi))) {
		free(feed);
		return NULL;
	}
	feed->reader = reader;
	feed->source = source;
	feed->store = set->tasks;
	feed->clock_epoch = set->clock_epoch;
	feed->architecture = source_architecture(source);
	heed_forgotten(feed, set);
	return feed;
}

void descriptor_feed_destroy(struct descriptor_feed *feed)
{
	if (!feed)
		return;
	forget_calls(feed);
	descriptors_destroy(feed->descriptors);
	call_abis_deinit(&feed->abis);
	array_deinit(&feed->events);
	free(feed);
}

/* Listings. */

/* /proc shows the mounting user more than another user may see. */
static int take_listings(const struct reader *reader, uint32_t clock_epoch, uint64_t *serial,
			 struct fd_listings *out)
{
	struct task_store *store = reader_streams(reader)->tasks;
	bool may_see = reader_is_for_owner(reader) || !reader_instance(reader)->source->is_live;
	struct fd_listings all = { 0 };
	int err = task_store_listings(store, serial, &all);

	if (task_store_clock_epoch(store) != clock_epoch)
		fd_listings_deinit(&all);
	if (!err && !array_reserve(out, all.count))
		err = -ENOMEM;
	array_for_each(listing, &all)
		if (!err && (may_see || (*listing)->flags & LISTING_IS_BREAK))
			array_put(out, fd_listing_ref(*listing));
	fd_listings_deinit(&all);
	return err;
}

int descriptor_feed_begin_batch(struct descriptor_feed *feed)
{
	struct fd_listings listings = { 0 };
	int err = take_listings(feed->reader, feed->clock_epoch, &feed->listings_serial, &listings);

	array_for_each(listing, &listings)
		descriptors_add_listing(feed->descriptors, *listing);
	fd_listings_deinit(&listings);
	feed->has_all_calls = task_store_flags(feed->store) & STORE_HAS_ALL_CALLS;
	call_abis_refresh(&feed->abis, feed->source, feed->store);
	return err;
}

void descriptor_feed_end_batch(struct descriptor_feed *feed)
{
	struct sought_descriptor sought;

	while (descriptors_take_sought(feed->descriptors, &sought))
		if (feed->source->ops->seek_descriptor && reader_is_endless(feed->reader))
			feed->source->ops->seek_descriptor(reader_instance(feed->reader),
							   sought.pid, sought.number);
}

/* Events. */

static uint64_t number_in(const struct bound_event *bound, struct item item, int index)
{
	struct record record = item_record(item);
	uint64_t value = 0;

	record_integer(&record, bound->fields[index], &value);
	return value;
}

static struct caller *find_caller(const struct descriptor_feed *feed, int32_t pid)
{
	return hash_map_find(&feed->callers, &pid, sizeof(pid));
}

static void drop_caller(struct descriptor_feed *feed, int32_t pid)
{
	struct caller *caller = find_caller(feed, pid);

	held_readings_drop(&feed->readings, pid);
	if (caller)
		hash_map_remove(&feed->callers, &caller->link);
	free(caller);
}

/* NULL if out of memory. */
static struct caller *get_caller(struct descriptor_feed *feed, int32_t pid, uint64_t time)
{
	struct caller *caller = find_caller(feed, pid);

	if (caller)
		return caller;
	if (hash_map_count(&feed->callers) == MAX_CALLERS)
		lose(feed, time);
	caller = calloc(1, sizeof(*caller));
	if (caller)
		caller->call.pid = pid;
	if (caller && !hash_map_add(&feed->callers, &caller->link, &caller->call.pid, sizeof(pid)))
		return caller;
	free(caller);
	return NULL;
}

/* A number that is newer than our tables is none of the calls that close a descriptor. */
static void identify(struct descriptor_feed *feed, struct caller *caller, uint64_t number,
		     uint64_t time)
{
	const struct architecture *architecture = feed->architecture;
	struct known_number uncached = { 0 }, *known = &uncached;

	if (feed->abis.has_compat)
		architecture = architecture_for_abi(
			architecture, feed->abis.compat,
			call_abis_find(&feed->abis, caller->call.pid, time, 0));
	if (architecture == feed->architecture && number < NUMBER_CACHE_SIZE)
		known = &feed->numbers[number];
	if (!known->is_known) {
		architecture_identify_call(
			architecture, syscall_name(architecture, (int64_t)number), &caller->call);
		known->is_known = true;
		known->signature = caller->call.signature;
		known->needs_pointees = known->signature && descriptors_need(known->signature);
	}
	caller->number = number;
	caller->call.signature = known->signature;
	caller->needs_pointees = known->needs_pointees;
	caller->is_in_doubt = !architecture;
}

static int see_entry(struct descriptor_feed *feed, const struct bound_event *bound,
		     struct item item)
{
	struct caller *caller = get_caller(feed, item_task(item)->pid, item.entry->time);
	const struct field *array = bound->fields[1];
	struct record record = item_record(item);
	struct bytes words;
	struct call *call;

	if (!caller)
		return -ENOMEM;
	call = &caller->call;
	identify(feed, caller, number_in(bound, item, 0), item.entry->time);
	if (array->kind != FIELD_ARRAY || !record_bytes(&record, array, &words) ||
	    words.len / array->element_size < CALL_MAX_ARGUMENTS)
		caller->is_in_doubt = true;
	for (size_t i = 0; !caller->is_in_doubt && i < CALL_MAX_ARGUMENTS; i++)
		call->arguments[i] = array_element(record.type->abi, array, words, i);
	call->entered_at = item.entry->time;
	call->has_arguments = true;
	call->has_result = false;
	if (caller->is_in_doubt)
		descriptors_doubt(feed->descriptors, call->pid, call->entered_at, false);
	else
		descriptors_enter(feed->descriptors, call);
	return 0;
}

/* sigreturn leaves with the number -1, and an exec with the one that it has in its new program. */
static bool ends_call(const struct caller *caller, uint64_t number)
{
	const struct signature *signature = caller->call.signature;

	return caller->call.has_arguments &&
	       (number == caller->number || (int32_t)number == -1 ||
		(signature && !strncmp(signature->name, "execve", strlen("execve"))));
}

static int see_exit(struct descriptor_feed *feed, const struct bound_event *bound, struct item item)
{
	struct caller *caller = get_caller(feed, item_task(item)->pid, item.entry->time);
	uint64_t number = number_in(bound, item, 0);
	struct call *call;
	int err = 0;

	if (!caller)
		return -ENOMEM;
	call = &caller->call;
	if (!ends_call(caller, number)) {
		call->has_arguments = false;
		identify(feed, caller, number, item.entry->time);
	}
	call->left_at = item.entry->time;
	call->result = (int64_t)number_in(bound, item, 1);
	call->has_result = true;
	if (caller->needs_pointees)
		err = readings_find_pointees(held_readings_of(&feed->readings, call->pid), NULL,
					     call);
	if (caller->is_in_doubt)
		descriptors_doubt(feed->descriptors, call->pid, call->left_at, true);
	else if (!err)
		descriptors_leave(feed->descriptors, call);
	call->has_arguments = false;
	held_readings_drop(&feed->readings, call->pid);
	return err;
}

static int see_reading(struct descriptor_feed *feed, const struct bound_event *bound,
		       struct item item)
{
	struct record record = item_record(item);

	return held_readings_add(&feed->readings, item_task(item)->pid, &record, item.entry->time);
}

/* A thread that calls exec goes on under its leader's pid. */
static int move_caller(struct descriptor_feed *feed, const struct task_fact *exec)
{
	const struct caller *old = find_caller(feed, exec->other_pid);
	struct caller *caller;

	drop_caller(feed, exec->pid);
	if (!old || !old->call.has_arguments)
		return 0;
	caller = malloc(sizeof(*caller));
	if (caller) {
		*caller = *old;
		caller->call.pid = exec->pid;
	}
	drop_caller(feed, exec->other_pid);
	if (caller &&
	    !hash_map_add(&feed->callers, &caller->link, &caller->call.pid, sizeof(exec->pid)))
		return 0;
	free(caller);
	return -ENOMEM;
}

static int see_change(struct descriptor_feed *feed, const struct bound_event *bound,
		      struct item item)
{
	struct task_fact change;

	if (!task_change_of(item, &change))
		return 0;
	descriptors_change_task(feed->descriptors, &change, number_in(bound, item, 0));
	if (change.kind != FACT_EXEC)
		drop_caller(feed, change.pid);
	else if (change.other_pid != change.pid)
		return move_caller(feed, &change);
	return 0;
}

/* The fields of sock:inet_sock_set_state. */
enum {
	SOCKET,
	OLD_STATE,
	NEW_STATE,
	FAMILY,
	PORT,
	HOST,
	HOST_V6
};

static int see_socket(struct descriptor_feed *feed, const struct bound_event *bound,
		      struct item item)
{
	bool is_v6 = number_in(bound, item, FAMILY) == AF_INET6;
	uint64_t state = number_in(bound, item, NEW_STATE);
	size_t offset = is_v6 ? offsetof(struct sockaddr_in6, sin6_addr) :
				offsetof(struct sockaddr_in, sin_addr);
	uint8_t address[sizeof(struct sockaddr_in6)] = { 0 };
	struct record record = item_record(item);
	struct connection_step step = { item_task(item)->pid, number_in(bound, item, SOCKET),
					state == TCP_ESTABLISHED,
					.local = { address, sizeof(address) } };
	struct bytes host;

	if ((step.is_established ? number_in(bound, item, OLD_STATE) : state) != TCP_SYN_SENT ||
	    !record_bytes(&record, bound->fields[is_v6 ? HOST_V6 : HOST], &host) ||
	    host.len != (is_v6 ? sizeof(struct in6_addr) : sizeof(struct in_addr)))
		return 0;
	store_u16(record.type->abi, address, is_v6 ? AF_INET6 : AF_INET);
	store_u16((struct abi){ .big_endian = true },
		  address + offsetof(struct sockaddr_in, sin_port), number_in(bound, item, PORT));
	memcpy(address + offset, host.data, host.len);
	descriptors_connect(feed->descriptors, &step);
	return 0;
}

/* An event that lacks a field has told of something that we cannot follow. */
static int see_unreadable(struct descriptor_feed *feed, const struct bound_event *bound,
			  struct item item)
{
	lose(feed, item.entry->time);
	return 0;
}

static const struct {
	const char *system, *name;
	event_handler *handle;
	const char *fields[MAX_FIELDS];
} handlers[] = {
	{ "raw_syscalls", "sys_enter", see_entry, { "id", "args" } },
	{ "raw_syscalls", "sys_exit", see_exit, { "id", "ret" } },
	{ "task", "task_newtask", see_change, { "clone_flags" } },
	{ "sched", "sched_process_exec", see_change, { "pid" } },
	{ "sched", "sched_process_exit", see_change, { "pid" } },
	{ SOCKET_STATE_SYSTEM,
	  SOCKET_STATE_NAME,
	  see_socket,
	  { "skaddr", "oldstate", "newstate", "family", "sport", "saddr", "saddr_v6" } },
};

static struct bound_event bind_event(const struct event_type *type)
{
	struct bound_event bound = { .is_made = true };

	if (is_reading(type) && !only_carries_arguments(type))
		bound.handle = see_reading;
	for (size_t row = 0; row < ARRAY_SIZE(handlers); row++) {
		if (!event_type_is(type, handlers[row].system, handlers[row].name))
			continue;
		bound.handle = handlers[row].handle;
		for (size_t i = 0; i < MAX_FIELDS && handlers[row].fields[i]; i++)
			if (!(bound.fields[i] = event_type_field(type, handlers[row].fields[i])))
				bound.handle = see_unreadable;
	}
	return bound;
}

static int see_event(struct descriptor_feed *feed, struct item item)
{
	const struct event_type *type = item_record(item).type;
	struct bound_event *bound;

	if (!type)
		return 0;
	while (feed->events.count <= type->index)
		if (!array_add(&feed->events, (struct bound_event){ 0 }))
			return -ENOMEM;
	bound = &feed->events.items[type->index];
	if (unlikely(!bound->is_made))
		*bound = bind_event(type);
	if (!bound->handle)
		return 0;
	for (size_t i = 0; i < MAX_FIELDS && bound->fields[i]; i++)
		if (unlikely(bound->fields[i]->offset + bound->fields[i]->size > item.entry->size))
			return see_unreadable(feed, bound, item);
	return bound->handle(feed, bound, item);
}

/* Losses. */

/* Times do not compare across a change of clock. */
static int change_clock(struct descriptor_feed *feed, uint32_t clock_epoch)
{
	struct descriptors *descriptors = descriptors_create(feed->source->abi);

	if (!descriptors)
		return -ENOMEM;
	forget_calls(feed);
	descriptors_destroy(feed->descriptors);
	feed->descriptors = descriptors;
	feed->clock_epoch = clock_epoch;
	feed->listings_serial = feed->blind_until = 0;
	heed_forgotten(feed, reader_streams(feed->reader));
	return descriptor_feed_begin_batch(feed);
}

/* Returns whether every CPU's events are in sight at @time. */
static bool heed_losses(struct descriptor_feed *feed, const struct visibility *visibility,
			uint64_t time)
{
	bool is_blind = visibility->dark_count || time <= feed->blind_until || !feed->has_all_calls;

	if (unlikely(is_blind || visibility->losses != feed->losses))
		lose(feed, time);
	feed->losses = visibility->losses;
	return !is_blind;
}

static int see_item(struct descriptor_feed *feed, const struct visibility *visibility,
		    struct item item)
{
	if (unlikely(item.block->origin.clock_epoch != feed->clock_epoch)) {
		int err = change_clock(feed, item.block->origin.clock_epoch);

		if (err)
			return err;
	}
	if (!heed_losses(feed, visibility, item.entry->time) || entry_is_gap(item.entry))
		return 0;
	return see_event(feed, item);
}

/* What comes before the view. */

static int replay(struct descriptor_feed *feed, struct reader *reader,
		  struct visibility *visibility, struct batch *batch)
{
	struct position first = reader_first_position(feed->reader);
	int more;

	while ((more = reader_next(reader, RANGE_SIZE, batch)) > 0) {
		int err = is_given_up(reader_cancellation(reader)) ?
				  -ECANCELED :
				  visibility_survey(visibility, batch);

		for (size_t i = 0; !err && i < batch->count; i++) {
			const struct item *item = &batch->items[i];

			if (position_compare(position_of(*item), first) >= 0)
				return 0;
			visibility_reach(visibility, item);
			if (!item_is_of_samples(*item))
				err = see_item(feed, visibility, *item);
			visibility_pass(visibility, item, i);
		}
		if (err)
			return err;
	}
	return more;
}

static bool starts_late(const struct reader *reader)
{
	uint64_t begin, end;

	coverage_times(instance_coverage(reader_instance(reader)), &begin, &end);
	return reader_first_position(reader).time > begin;
}

static int catch_up(struct descriptor_feed *feed)
{
	struct reader_request request = { reader_instance(feed->reader), .mode = READ_HISTORY,
					  .flags = READER_LOOKS_AHEAD | READER_IS_UNFILTERED,
					  .is_cancelled = reader_cancellation(feed->reader) };
	struct visibility visibility;
	struct batch batch = { 0 };
	struct reader *reader;
	int err;

	feed->has_caught_up = true;
	if (!feed->has_all_calls || !starts_late(feed->reader))
		return 0;
	err = reader_open(&request, &reader, NULL);
	if (err)
		return err;
	heed_forgotten(feed, reader_streams(reader));
	err = visibility_init(&visibility, reader_streams(reader));
	err = err ?: replay(feed, reader, &visibility, &batch);
	if (!err && (visibility.dark_count || visibility.losses != feed->losses))
		lose(feed, reader_first_position(feed->reader).time);
	feed->losses = 0;
	visibility_deinit(&visibility);
	batch_deinit(&batch);
	reader_close(reader);
	return err;
}

/* For the span stage. */

int descriptor_feed_see(struct descriptor_feed *feed, const struct visibility *visibility,
			struct item item)
{
	int err = likely(feed->has_caught_up) ? 0 : catch_up(feed);

	return err ?: see_item(feed, visibility, item);
}

int descriptor_feed_reach(struct descriptor_feed *feed, const struct visibility *visibility,
			  uint64_t time)
{
	int err = feed->has_caught_up ? 0 : catch_up(feed);

	if (heed_losses(feed, visibility, time))
		descriptors_reach(feed->descriptors, time);
	return err;
}

bool descriptor_feed_print(struct descriptor_feed *feed, const struct call *call, int which,
			   struct buf *out)
{
	return feed->has_all_calls && descriptors_print(feed->descriptors, call, which, out);
}

/* For exports. */

static int list_at_start(const struct reader *reader, uint64_t start, struct fd_listings *out)
{
	struct descriptor_feed *feed = descriptor_feed_create(reader);
	int err = feed ? descriptor_feed_begin_batch(feed) : -ENOMEM;

	err = err ?: catch_up(feed);
	if (!err) {
		descriptors_reach(feed->descriptors, start);
		err = descriptors_list(feed->descriptors, start, out);
	}
	descriptor_feed_destroy(feed);
	return err;
}

/* The export does not say that earlier events are missing, so it must have no listing from then. */
int reader_list_descriptors(const struct reader *reader, struct fd_listings *out)
{
	const struct stream_set *set = reader_streams(reader);
	uint64_t start = 0, serial = 0;
	struct fd_listings later = { 0 };
	int err = 0;

	if (starts_late(reader)) {
		start = reader_first_position(reader).time;
		err = list_at_start(reader, start, out);
	}
	start = MAX(start, forgotten_until(set, set->clock_epoch));
	err = err ?: take_listings(reader, set->clock_epoch, &serial, &later);
	array_for_each(listing, &later) {
		if (err || (*listing)->since < start ||
		    (*listing)->since > reader_upper_bound(reader))
			continue;
		if (array_add(out, *listing))
			fd_listing_ref(*listing);
		else
			err = -ENOMEM;
	}
	fd_listings_deinit(&later);
	return err;
}
