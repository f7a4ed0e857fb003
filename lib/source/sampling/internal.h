/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the parts of a sampler share. Everything here is under its lock. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "base/pid_namespace.h"
#include "source/perf/events.h"
#include "source/sampling/perf_ring.h"
#include "source/sampling/sampler.h"

#define HOST_BYTE_ORDER ((struct abi){ .big_endian = HOST_BIG_ENDIAN })

/* A channel's ring on one CPU. */
struct lane {
	struct perf_ring ring;
	struct open_channel *channel;
	struct ring_record next; /* the one at its tail, during a drain */
	uint64_t newest_time;	 /* of the records up to its head */

	uint64_t recorded_lost; /* the sum of its LOST records */
	uint64_t told_lost;	/* what its consumer has been told of */
	bool may_have_lost;	/* it has been full since its losses were counted */

	uint64_t time_enabled;	       /* of the side-band's counter, at the last check */
	struct hash_map first_writers; /* see lane_is_echo() */
};

struct open_channel {
	struct sample_consumer *consumer; /* NULL for the side-band */
	struct perf_events layout;	  /* of its records */
	size_t largest_record;
	size_t ring_size;
	ARRAY(struct counter) counters; /* with all their attributes, and copies of the texts */
	ARRAY(struct lane) lanes;
	bool has_echoes; /* a task may have two of its counters */
};

struct sampler {
	pthread_mutex_t lock;
	struct error_log *log;
	int32_t clockid;
	int poll_fd;
	struct arena strings;
	struct pid_set *left_out;  /* by local pids; or NULL */
	struct sampler_pids *pids; /* NULL if it translates none */
	bool has_descendants;	   /* as in sampled_tasks */
	atomic_bool lacks_kernel;

	ARRAY(struct open_channel) channels; /* the side-band comes first */
	ARRAY(struct lane *) heap;	     /* of those with a record to merge, earliest first */
	struct processes *processes;
	uint64_t horizon;	 /* the last drain read up to this time */
	bool side_band_was_full; /* as the last drain ended */
	bool has_told_of_throttling, has_told_of_mappings;

	/* If it samples the machine: the CPUs that were online, and when that was checked. */
	bool is_of_machine;
	struct cpu_set online;
	uint64_t online_at;

	uint8_t scratch[PERF_RECORD_MAX_SIZE] __attribute__((aligned(8)));
};

static inline struct open_channel *side_band_of(const struct sampler *sampler)
{
	return sampler->channels.items;
}

/* sampler.c */

/* As sampler_drain(), with the lock held. */
void sampler_drain_locked(struct sampler *sampler);

/* By its clock. perf's own cannot be read, so then it is the time of the latest record. */
uint64_t sampler_now(const struct sampler *sampler);

void lane_tell_loss(const struct lane *lane, struct gap gap, uint64_t time);

/* channels.c */

/* Gives @sampler its channels and their rings, with no counter open yet. */
int channels_open(struct sampler *sampler, const struct sampler_request *request,
		  struct error *error);
void channels_close(struct sampler *sampler);

/* attach.c */

/* Opens every channel's counters for @tasks. */
int attach_tasks(struct sampler *sampler, const struct sampled_tasks *tasks, struct error *error);

/* A CPU's counters end when it goes offline. Returns whether one is back, and has new ones. */
bool attach_new_cpus(struct sampler *sampler);

/* Says why perf_event_open() gave @err. @counter may be NULL. */
int explain_refusal(const struct counter *counter, int err, struct error *error);

/* Whether @record is from a second counter of its task, and so repeats another. */
bool lane_is_echo(struct lane *lane, const struct ring_record *record);
/* For a pid that may be another task's from now on, or with 0, for all. */
void forget_echoes(struct sampler *sampler, int32_t pid);

/* pids.c: perf's pids and the root namespace's, as of the record being read. */

int sampler_pids_create(struct sampler *sampler, const struct sampler_request *request);
void sampler_pids_destroy(struct sampler *sampler);

/* Whether the side-band needs a counter of births too. If so, @ret is that. */
bool sampler_counts_births(const struct sampler *sampler, struct counter *ret);
void sampler_see_fork(struct sampler *sampler, int32_t parent, int32_t child);
/* @body is that of a sample by that counter. */
void sampler_see_birth(struct sampler *sampler, int32_t parent, struct bytes body);
/* For when the side-band may have lost a birth. */
void sampler_forget_pids(struct sampler *sampler);

/* Each gives 0 if that is unknown. */
int32_t sampler_root_pid(struct sampler *sampler, int32_t local);
int32_t sampler_local_pid(struct sampler *sampler, int32_t root);

/* ending.c */

/* Takes the side-band's record of an exit, and tells of the loss if its task lives on. */
void sampler_see_exit(struct sampler *sampler, const struct ring_record *record);

/* processes.c: the names and mappings of the sampled tasks, as of the record being read. */

struct processes *processes_create(struct sampler *sampler, const struct sampler_request *request);
void processes_destroy(struct processes *processes);

void processes_take_record(struct processes *processes, const struct ring_record *record,
			   struct bytes body);

/* Whether a record that is yet to be read, or was lost, may tell of an exec by @tgid. */
bool processes_may_exec_later(struct processes *processes, int32_t tgid);

/* Reads from /proc what no record has told of a task that lives now. */
void processes_meet(struct processes *processes, int32_t tgid, int32_t pid);

/* Gives @sample its task's name and its stacks, which last until the next call. False if malformed.
 */
bool processes_describe(struct processes *processes, struct perf_event_header header,
			const struct perf_sample *parsed, struct sample *sample);

/* Moves on to @time. Unless the side-band @is_whole up to there, all is forgotten until it is. */
void processes_advance(struct processes *processes, uint64_t time, bool is_whole);
void processes_forget_mappings(struct processes *processes);
