/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A live source over simulated rings, whose kernel, settings and neighbours come from a seed. Time
 * is simulated too: link with --wrap for each function that sim_world.c replaces.
 */
#pragma once

#include "sim_ring.h"
#include "source/source.h"

#define SIM_CPUS 2

enum rival {
	RIVAL_NONE,
	RIVAL_PIPE, /* reads trace_pipe */
	RIVAL_RAW,  /* reads trace_pipe_raw */
	RIVAL_MAP,  /* keeps a mapping, and uses GET_READER */
};

struct world {
	struct sim_kernel kernel;
	uint64_t seed;
	uint64_t random;
	struct source *source;
	struct instance *instance;
	struct sim_ring *rings[SIM_CPUS];
	uint32_t subbuf_count;
	uint64_t first_count;

	enum rival rival;
	bool rival_lurks; /* it acts only between the daemon's steps */
	bool has_clears;
	bool are_clears_silent; /* as when a module is unloaded */
	bool has_nested_drops;
	bool has_mixed_sizes;
	unsigned int clear_count;
	bool owes_notice;

	unsigned int interruptions; /* how many more may come between the daemon's steps */
	unsigned int interruption_odds;
	bool is_interrupting;
};

extern bool world_is_verbose;

/* A line of the story of a schedule, if that is wanted. */
void world_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* These make and remove a stand-in for tracefs, and the sources that worlds share. */
int worlds_set_up(void **state);
int worlds_tear_down(void **state);

void world_init(struct world *world, uint64_t seed);
/* One with the largest rings, the default keep=, and no neighbours. */
void world_init_plain(struct world *world, bool can_map);
void world_deinit(struct world *world);

/* A number below @limit. */
uint32_t world_random(struct world *world, uint32_t limit);

/* The writer, the rival or whoever clears the ring does one thing. */
void world_act(struct world *world);
/* From now until world_calm(), they may do so between any two of the daemon's steps. */
void world_stir(struct world *world);
/* Also finishes whatever they were in the middle of. */
void world_calm(struct world *world);

/* Lets the daemon's own clock run past its tick. */
void world_wait(void);
/* The allocation after @count more fails, in this thread. A negative count calls that off. */
void world_fail_allocation(int count);
/* Whether events have been consumed that are in no log, and have yet to be told as lost. */
bool world_has_given_up(struct world *world, uint32_t cpu);

/* What a drain put in the log. */
struct logged {
	bool is_known; /* false if it failed, or its blocks are gone already */

	uint32_t events;
	uint32_t first_index;
};

/* As the drain thread does, if a stream has the ring open. */
struct logged world_drain(struct world *world, uint32_t cpu);

/* The drain thread's whole turn. Returns whether it got at the ring. */
bool world_take_turn(struct world *world, uint32_t cpu);

/* A new directory, which lasts until worlds_tear_down(). */
int world_make_directory(void);
