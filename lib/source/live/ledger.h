/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Works out, from what was observed of a ring, where its events stand, what was lost between them
 * and when it was reset. It makes no system call and allocates nothing.
 *
 * An event's index is how many were written before it since the last reset. Each of those was read
 * or overrun, so the index is the sum of those two counters at the moment it left the ring. Gaps
 * are differences of indexes. An event is delivered only with its true index, so that the drain and
 * any number of copies agree. One that cannot be placed is counted with the gap beside it.
 */
#pragma once

#include "block/block.h"
#include "source/live/ring.h"

#define LEDGER_MAX_DROPS 16
#define LEDGER_MAX_MISSES 32
#define LEDGER_MAX_GAPS 6

/* Where a stretch of events starts. */
struct ring_place {
	uint64_t index;
	uint64_t read;		    /* how many of those before it were read */
	bool follows_early_overrun; /* an overrun from before our first look, of unknown size */
};

/* How far a reader has come: each event before that has been given to it, or told as lost. */
struct account {
	uint64_t index;
	uint64_t read;
	uint64_t dropped;
	uint64_t missed;
	uint64_t lapses;
};

static inline struct ring_place account_place(const struct account *account)
{
	return (struct ring_place){ .index = account->index, .read = account->read };
}

/*
 * Dropped events have no index. They are placed where they were first noticed, which is the same
 * for every reader.
 */
struct drops {
	uint64_t index;
	uint64_t total; /* with all earlier ones */
};

/*
 * Events that probes missed have no index either. They are placed at the last point before which
 * none had happened, so that a reader hears of them before it meets anything that they left
 * unpaired.
 */
struct placed_misses {
	uint64_t index;
	uint64_t total; /* with all earlier ones */
	uint64_t time;
};

/* All zeroes but for @long_size and @run is a ring that has yet to be observed. */
struct ledger {
	unsigned int long_size;
	uint64_t run;
	bool is_open;
	struct ring_stats seen; /* the last observation, with counters that do not wrap */
	uint64_t written;	/* at least this many events had been written by then */
	uint64_t earlier_now;	/* the clock at the observation before @seen */
	uint64_t notice_due;	/* until then, an inotify event is for the reset already seen */

	struct account logged;
	uint64_t shown;		/* copies have had entries up to this sequence number, */
	uint64_t shown_time;	/* and up to this time, which later gaps must follow */
	bool has_early_overrun; /* before our first look, and perhaps after the reader sub-buffer */
	/* Another consumer has been seen; trace_pipe can swap sub-buffers unseen. */
	bool has_rival;
	enum loss_cause unlogged_cause; /* of events that were read and are not in the log */
	struct drops drops[LEDGER_MAX_DROPS];
	size_t drop_count;

	uint64_t lapses; /* as in struct misses. They take no sequence numbers. */
	uint64_t missed;
	uint64_t misses_index; /* of the next event, when misses were last counted */
	struct placed_misses misses[LEDGER_MAX_MISSES];
	size_t miss_count;
};

static inline uint64_t stats_written(const struct ring_stats *stats)
{
	return stats->read + stats->overrun + stats->queued;
}

/*
 * Takes in a sample, at monotonic time @now, with nothing consumed by us since the last. Returns
 * whether the ring has been reset, which with @is_known_reset it has. That starts another run.
 */
bool ledger_observe(struct ledger *ledger, struct ring_stats stats, bool is_known_reset,
		    uint64_t now);

/*
 * Takes in a count of misses that was made after the last sample. All came after the time @since.
 */
void ledger_add_misses(struct ledger *ledger, uint64_t count, uint64_t since);

/* One sub-buffer that we consumed. */
struct take {
	bool is_mapped; /* its first events may have been consumed earlier */
	bool is_damaged;
	/* Its loss is flagged in the meta page, where reuse cannot clear it. */
	bool is_flagged_in_meta;
	struct subbuf subbuf;
	uint32_t events;
	struct ring_stats before; /* the latest sample */
	bool has_after;		  /* a sample followed it: always so if it is mapped, or the last */
	struct ring_stats after;

	/* The ledger fills these in. */
	bool is_placed;
	uint32_t skip; /* events */
	struct ring_place place;
};

/* As ledger_observe(), after @takes, which it places. A reset among them leaves all unplaced. */
bool ledger_settle(struct ledger *ledger, struct take *takes, size_t count, struct ring_stats stats,
		   uint64_t now);

/* Whether somebody else has consumed since the last event logged. */
bool ledger_is_shared(const struct ledger *ledger);
/* Whether there has been an overrun whose place is not in the log yet. */
bool ledger_awaits_flag(const struct ledger *ledger);
/* Whether both of those are so. Then only read() shows which came first. */
bool ledger_is_in_doubt(const struct ledger *ledger);

/* Where the next event will stand. False unless the ring was seen empty. */
bool ledger_place_end(const struct ledger *ledger, struct ring_place *ret);

/*
 * Where the unread part of the reader sub-buffer stands, if that can be told. @is_begun: some of it
 * has been consumed. @has_spare: the writer has yet to fill the sub-buffer that it replaced.
 */
bool ledger_place_reader(const struct ledger *ledger, bool is_begun, bool has_spare,
			 struct ring_place *ret);

/* Where the oldest of the others stands, if the reader sub-buffer has @unread events. */
struct ring_place ledger_place_head(const struct ledger *ledger, uint64_t unread);

/* Moves @account on to @place. Gives the gaps on the way, and returns how many there are. */
size_t ledger_advance(const struct ledger *ledger, struct account *account, struct ring_place place,
		      struct gap gaps[LEDGER_MAX_GAPS]);

/* How many events can follow @account before some were dropped or missed. */
uint64_t ledger_events_before_drops(const struct ledger *ledger, const struct account *account);

/* A time that is before the first miss after @account, or UINT64_MAX. */
uint64_t ledger_time_of_misses(const struct ledger *ledger, const struct account *account);

/* The same as ledger_advance(), for every loss so far that is yet to be logged. */
size_t ledger_unlogged(const struct ledger *ledger, struct gap gaps[LEDGER_MAX_GAPS]);

/* The sequence number of the last event before @account. */
uint64_t ledger_seq(const struct ledger *ledger, const struct account *account);
