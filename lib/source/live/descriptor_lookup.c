// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/descriptor_lookup.h"

#include "base/process.h"
#include "program/errand.h"
#include "source/live/proc_tables.h"
#include "source/live/socket_names.h"

#define MAX_ASKED 65536

/* It rests for this many times as long as it has worked. */
#define REST_FACTOR 9

void descriptor_lookup_init(struct descriptor_lookup *lookup)
{
	pthread_mutex_init(&lookup->asked_lock, NULL);
	pthread_mutex_init(&lookup->lock, NULL);
}

void descriptor_lookup_deinit(struct descriptor_lookup *lookup)
{
	array_deinit(&lookup->asked);
}

void descriptor_lookup_ask(struct descriptor_lookup *lookup, int32_t pid, int32_t number)
{
	guard(&lookup->asked_lock);
	if (pid > 0 && lookup->asked.count < MAX_ASKED)
		(void)array_add(&lookup->asked, (struct sought_descriptor){ pid, number });
}

/* Errands. */

struct survey {
	struct errand errand;
	struct pid_set sharers[TABLE_KIND_COUNT];
};

static void run_survey(struct errand *errand)
{
	for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++)
		proc_find_sharers(kind,
				  &container_of(errand, struct survey, errand)->sharers[kind]);
}

static void destroy_survey(struct errand *errand)
{
	free(container_of(errand, struct survey, errand));
}

/* NULL if that fails. */
static struct survey *find_sharers(void)
{
	struct survey *survey = calloc(1, sizeof(*survey));

	if (!survey)
		return NULL;
	survey->errand =
		(struct errand){ run_survey, destroy_survey, .place = (uintptr_t)run_survey };
	return errand_run(&survey->errand) ? NULL : survey;
}

/* It is run twice, since the trace's clock must be read in between. */
struct visit {
	struct errand errand;
	struct sought_descriptor sought;
	struct fd_listings listings;
};

static void list_users(struct errand *errand)
{
	struct visit *visit = container_of(errand, struct visit, errand);

	proc_list_users(visit->sought.pid, &visit->listings);
}

static void list_descriptors(struct errand *errand)
{
	struct visit *visit = container_of(errand, struct visit, errand);

	array_for_each(listing, &visit->listings)
		proc_list_descriptors(*listing, visit->sought.number);
}

static void destroy_visit(struct errand *errand)
{
	struct visit *visit = container_of(errand, struct visit, errand);

	fd_listings_deinit(&visit->listings);
	free(visit);
}

/* If this fails, @visit has gone. */
static int run_visit(struct visit *visit, void (*run)(struct errand *errand))
{
	visit->errand = (struct errand){ run, destroy_visit, .place = visit->sought.pid };
	return errand_run(&visit->errand);
}

/* One round. */

struct round {
	struct instance *instance;
	const struct program_clock *clock;
	struct pid_set *listed; /* the threads that have had all theirs */
	bool has_surveyed;
	struct survey *survey; /* may be NULL */
	struct socket_names sockets;
};

static uint64_t now(const struct round *round)
{
	return round->clock->now(round->clock->context);
}

static void name_sockets(struct round *round, struct fd_listing *listing)
{
	struct buf names = { 0 };

	array_for_each(descriptor, &listing->descriptors) {
		const char *name = listed_name(listing, descriptor);

		descriptor->name = names.len;
		socket_names_print(&round->sockets, *listing->users.items, name, &names);
		buf_add_char(&names, '\0');
	}
	buf_deinit(&listing->names);
	listing->names = names;
}

static void note_users(struct round *round, struct fd_listing *listing)
{
	if (!round->survey)
		listing->flags &= ~LISTING_HAS_ALL_USERS;
	array_for_each(pid, &listing->users) {
		pid_set_put(round->listed, *pid, true);
		if (round->survey && pid_set_has(&round->survey->sharers[listing->kind], *pid))
			listing->flags |= LISTING_IS_UNRELIABLE;
	}
}

static bool list_one_user(struct visit *visit)
{
	struct fd_listing *listing =
		array_reserve(&visit->listings, 1) ? fd_listing_create(TABLE_OF_FILES) : NULL;

	if (!listing)
		return false;
	array_put(&visit->listings, listing);
	fd_listing_add_user(listing, visit->sought.pid);
	return listing->users.count;
}

static void look_up(struct round *round, struct sought_descriptor sought)
{
	struct task_store *store = round->instance->tasks;
	uint32_t clock_epoch = task_store_clock_epoch(store);
	struct visit *visit = calloc(1, sizeof(*visit));
	uint64_t since = now(round), read_at = since, until;

	if (!visit)
		return;
	visit->sought = sought;
	if (sought.number == EVERY_DESCRIPTOR) {
		if (run_visit(visit, list_users))
			return;
		read_at = now(round);
		array_for_each(listing, &visit->listings)
			note_users(round, *listing);
	} else if (!list_one_user(visit)) {
		fd_listings_deinit(&visit->listings);
	}
	if (run_visit(visit, list_descriptors))
		return;
	socket_names_expire(&round->sockets);
	array_for_each(listing, &visit->listings)
		if (!(*listing)->names.failed)
			name_sockets(round, *listing);
	/* The kernel shows its clock in whole microseconds. */
	until = now(round) + USEC;
	array_for_each(listing, &visit->listings) {
		(*listing)->since = since;
		(*listing)->read_at = read_at;
		(*listing)->until = until;
		if (since && since <= read_at && read_at < until && (*listing)->descriptors.count &&
		    clock_epoch == task_store_clock_epoch(store))
			task_store_add_listing(store, *listing);
	}
	destroy_visit(&visit->errand);
}

/* The kernel's own threads have no root to show. */
static bool is_worth_reading(const struct round *round, int32_t pid)
{
	const struct pid_set *left_out = round->instance->scope->left_out;

	return !pid_set_has(round->listed, pid) && !(left_out && pid_set_has(left_out, pid)) &&
	       process_exists(pid) && pid != KTHREADD && process_parent(pid) != KTHREADD;
}

static void run_round(struct instance *instance, const struct program_clock *clock,
		      const struct sought_list *asked)
{
	struct round round = { instance, clock, .listed = calloc(1, sizeof(*round.listed)) };

	array_for_each(sought, asked) {
		if (!round.listed || !is_worth_reading(&round, sought->pid))
			continue;
		if (sought->number == EVERY_DESCRIPTOR && !round.has_surveyed) {
			round.has_surveyed = true;
			round.survey = find_sharers();
		}
		look_up(&round, *sought);
	}
	socket_names_deinit(&round.sockets);
	free(round.survey);
	free(round.listed);
}

static void take_asked(struct descriptor_lookup *lookup, struct sought_list *ret)
{
	guard(&lookup->asked_lock);
	SWAP(*ret, lookup->asked);
}

void descriptor_lookup_run(struct descriptor_lookup *lookup, struct instance *instance,
			   const struct program_clock *clock)
{
	auto_array struct sought_list asked = { 0 };
	uint64_t start, end;

	if (!instance->scope || !instance->scope->lists_descriptors)
		return;
	guard(&lookup->lock);
	start = monotonic_now();
	if (start >= lookup->rests_until)
		take_asked(lookup, &asked);
	if (!asked.count)
		return;
	run_round(instance, clock, &asked);
	end = monotonic_now();
	lookup->rests_until = end + REST_FACTOR * (end - start);
}

static void add_break(struct task_store *store, uint64_t time)
{
	struct fd_listing *listing = fd_listing_create(TABLE_OF_FILES);

	if (listing) {
		listing->flags = LISTING_IS_BREAK;
		listing->since = listing->read_at = listing->until = time;
	}
	if (!listing || task_store_add_listing(store, listing))
		task_store_set_flags(store, 0, STORE_HAS_ALL_CALLS);
	fd_listing_unref(listing);
}

void descriptor_lookup_seed(struct descriptor_lookup *lookup, struct instance *instance,
			    const struct program_clock *clock, const struct pid_list *threads)
{
	auto_array struct pid_list processes = { 0 };
	auto_array struct sought_list asked = { 0 };

	guard(&lookup->lock);
	if (task_store_flags(instance->tasks) & STORE_HAS_ALL_CALLS)
		add_break(instance->tasks, clock->now(clock->context));
	else if (instance->scope->lists_descriptors)
		task_store_set_flags(instance->tasks, STORE_HAS_ALL_CALLS, 0);
	if (!instance->scope->lists_descriptors || !root_pids_are_known())
		return;
	if (!threads->count) {
		process_list_all(&processes);
		threads = &processes;
	}
	array_for_each(pid, threads)
		(void)array_add(&asked, (struct sought_descriptor){ *pid, EVERY_DESCRIPTOR });
	run_round(instance, clock, &asked);
}
