// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/ledger.h"

/* A write to `trace` is notified this long after the reset that it causes, at most. */
#define NOTIFY_DELAY (500 * MSEC)

#define RUN_COUNT (seq_run(UINT64_MAX) - 1)

/* Counters. */

/* How far a counter that was at @from has risen to read @raw. Negative if it has fallen. */
static int64_t rise(const struct ledger *ledger, uint64_t from, uint64_t raw)
{
	return (int64_t)c_narrow(raw - from, ledger->long_size, true);
}

static struct ring_stats unwrap(const struct ledger *ledger, struct ring_stats stats)
{
	const struct ring_stats *seen = &ledger->seen;

	/* It is worked out from counters that move, so it can be below zero. */
	stats.queued = MAX(rise(ledger, 0, stats.queued), 0);
	stats.read = seen->read + rise(ledger, seen->read, stats.read);
	stats.overrun = seen->overrun + rise(ledger, seen->overrun, stats.overrun);
	stats.dropped = seen->dropped + rise(ledger, seen->dropped, stats.dropped);
	return stats;
}

static bool is_below(uint64_t count, uint64_t earlier)
{
	return (int64_t)(count - earlier) < 0;
}

static bool has_fallen(const struct ledger *ledger, const struct ring_stats *stats)
{
	return is_below(stats->read, ledger->seen.read) ||
	       is_below(stats->overrun, ledger->seen.overrun) ||
	       is_below(stats->dropped, ledger->seen.dropped) ||
	       is_below(stats_written(stats), ledger->written);
}

/* Resets. */

/* The counters show a reset before inotify does, or else not at all. */
static bool is_reset(struct ledger *ledger, uint64_t clears, bool is_evident, uint64_t now)
{
	uint64_t notices = clears - ledger->seen.clears;

	if (notices && now < ledger->notice_due) {
		notices--;
		ledger->notice_due = 0;
	}
	if (is_evident && !notices)
		ledger->notice_due = now + NOTIFY_DELAY;
	return is_evident || notices;
}

/*
 * Starts counting afresh, after a reset or at the first look. What was lost before then is no gap
 * in what we hold.
 */
static void start_run(struct ledger *ledger, struct ring_stats *stats)
{
	/* Run 0 is left for events that have no number. */
	*ledger = (struct ledger){ ledger->long_size,
				   ledger->run % RUN_COUNT + 1,
				   true,
				   .notice_due = ledger->notice_due,
				   .has_rival = ledger->has_rival,
				   .lapses = ledger->lapses,
				   .logged.lapses = ledger->lapses,
				   .unlogged_cause = LOSS_OTHER_CONSUMER };
	stats->read = c_narrow(stats->read, ledger->long_size, false);
	stats->overrun = c_narrow(stats->overrun, ledger->long_size, false);
	stats->dropped = c_narrow(stats->dropped, ledger->long_size, false);
	if (!stats->read)
		return;
	ledger->logged = (struct account){ stats->read + stats->overrun, stats->read,
					   stats->dropped, 0, ledger->logged.lapses };
	ledger->has_early_overrun = stats->overrun && stats->queued;
}

/* Drops. */

/* A full ring drops what comes after all that it holds. */
static void place_drops(struct ledger *ledger)
{
	struct drops *drops = ledger->drops;
	struct drops next = { stats_written(&ledger->seen), ledger->seen.dropped };

	/*
	 * Drops at the same place become one. A sample can overstate the place if others consume,
	 * so later places are merged too.
	 */
	while (ledger->drop_count && drops[ledger->drop_count - 1].index >= next.index)
		ledger->drop_count--;
	if (next.total ==
	    (ledger->drop_count ? drops[ledger->drop_count - 1].total : ledger->logged.dropped))
		return;
	/*
	 * Two places of drops become one when no event is left between them. Until then, new drops
	 * wait for room.
	 */
	if (ledger->drop_count == LEDGER_MAX_DROPS &&
	    drops[1].index <= ledger->seen.read + ledger->seen.overrun)
		memmove(drops, drops + 1, --ledger->drop_count * sizeof(*drops));
	if (ledger->drop_count < LEDGER_MAX_DROPS)
		drops[ledger->drop_count++] = next;
}

/* Misses. */

static void remove_misses(struct ledger *ledger, size_t index)
{
	struct placed_misses *misses = ledger->misses + index;

	memmove(misses, misses + 1, (--ledger->miss_count - index) * sizeof(*misses));
}

void ledger_add_misses(struct ledger *ledger, uint64_t count, uint64_t since)
{
	struct placed_misses *misses = ledger->misses;
	uint64_t index = ledger->misses_index;

	ledger->misses_index = stats_written(&ledger->seen);
	while (ledger->miss_count && misses[0].total <= ledger->logged.missed)
		remove_misses(ledger, 0);
	/*
	 * A ring that is only ever copied runs out of places for misses. Then the two oldest become
	 * one.
	 */
	if (count && ledger->miss_count == LEDGER_MAX_MISSES) {
		misses[0].total = misses[1].total;
		remove_misses(ledger, 1);
	}
	ledger->missed += count;
	if (count)
		misses[ledger->miss_count++] =
			(struct placed_misses){ index, ledger->missed, since };
	/* A sample can overstate the place, if others consume. */
	for (size_t i = 0; i < ledger->miss_count; i++)
		misses[i].index = MIN(misses[i].index, ledger->misses_index);
}

uint64_t ledger_time_of_misses(const struct ledger *ledger, const struct account *account)
{
	for (size_t i = 0; i < ledger->miss_count; i++)
		if (ledger->misses[i].total > account->missed)
			return ledger->misses[i].time;
	return UINT64_MAX;
}

/* Samples. */

static void note_sample(struct ledger *ledger, const struct ring_stats *stats)
{
	/*
	 * The counters are not read at one moment, so this adds those of the last sample, which are
	 * surely earlier, for a lower bound.
	 */
	uint64_t written = stats->queued + ledger->seen.read + ledger->seen.overrun;

	ledger->written = MAX(ledger->written, written);
	ledger->earlier_now = ledger->seen.now;
	ledger->seen = *stats;
	place_drops(ledger);
}

static void note_rival(struct ledger *ledger)
{
	ledger->has_rival = true;
	ledger->unlogged_cause = LOSS_OTHER_CONSUMER;
}

bool ledger_observe(struct ledger *ledger, struct ring_stats stats, bool is_known_reset,
		    uint64_t now)
{
	bool was_reset;

	stats = unwrap(ledger, stats);
	was_reset = ledger->is_open && is_reset(ledger, stats.clears,
						is_known_reset || has_fallen(ledger, &stats), now);
	if (was_reset || !ledger->is_open)
		start_run(ledger, &stats);
	else if (stats.read != ledger->seen.read)
		note_rival(ledger);
	note_sample(ledger, &stats);
	return was_reset;
}

/* What we consumed. */

/* Whether the kernel has handed out fewer events than we were given. */
static bool has_read_less(const struct ledger *ledger, const struct take *takes, size_t count,
			  const struct ring_stats *stats)
{
	uint64_t read = ledger->seen.read;

	for (const struct take *take = takes; take < takes + count; take++) {
		read += take->is_mapped ? 0 : take->events;
		if (take->has_after && is_below(take->after.read, read))
			return true;
		read = take->has_after ? take->after.read : read;
	}
	return is_below(stats->read, read);
}

static uint64_t read_after(const struct take *take)
{
	return take->place.read + take->events - take->skip;
}

/*
 * A mapped sub-buffer comes with the count of events read at its end. read() gives no count, so its
 * sub-buffers are placed only if nobody else read between two samples. Returns how many events we
 * had.
 */
static uint64_t place_among_reads(const struct ledger *ledger, struct take *takes, size_t count)
{
	uint64_t read = ledger->seen.read, total = 0, events = 0;

	for (size_t first = 0, i = 0; i < count; i++) {
		struct take *last = &takes[i];
		uint64_t consumed = last->after.read - read;

		if (last->is_mapped)
			last->skip = last->events - MIN(last->events, consumed);
		events += last->events - last->skip;
		if (!last->has_after)
			continue;
		for (read = last->after.read - events; first <= i; first++) {
			takes[first].is_placed = (last->is_mapped || events == consumed) &&
						 takes[first].events > takes[first].skip;
			takes[first].place.read = read;
			takes[first].after = last->after;
			read = read_after(&takes[first]);
		}
		total += events;
		events = 0;
	}
	return total;
}

/* Whether @take, which no other follows, has the last of the events that were queued. */
static bool is_last_queued(const struct take *take)
{
	return read_after(take) + RING_MAX_UNCOMMITTED >= take->before.read + take->before.queued;
}

static bool is_flagged(const struct take *take)
{
	return take->subbuf.follows_loss && !take->skip;
}

/*
 * Whether @take was given back to the writer, by another consumer, before we first looked at it. We
 * ask only for events that a sample has counted, so a sub-buffer that began after that sample is
 * suspect, unless an overrun explains it. But clocks can differ between CPUs, so there must be a
 * second sign: the other consumer's reading, an overrun, or older events that come after it.
 */
static bool is_recycled(const struct take *take, uint64_t next_time, uint64_t overrun,
			bool is_shared)
{
	uint64_t time = take->subbuf.records.time;

	if (!take->is_mapped || time <= take->before.now)
		return false;
	if (is_shared || (is_flagged(take) && !take->is_flagged_in_meta))
		return is_shared;
	return time > next_time || overrun != take->before.overrun;
}

/* What is known of the overruns before a sub-buffer, from those taken earlier. */
struct overruns {
	uint64_t at_least;
	uint64_t previous; /* exactly, for the last event placed */
	uint64_t read;	   /* after that event */
	bool is_unsampled; /* there has been one since the last sample */
};

/* Whether the one after @take follows on from it, with no flag. */
static bool runs_on(const struct take *take, const struct take *end)
{
	return take + 1 < end && take[1].is_placed && take[1].place.read == read_after(take) &&
	       !is_flagged(&take[1]);
}

/*
 * Whether the takes follow on from @take, with no flag, past the next sample. One readv() can take
 * many before that.
 */
static bool runs_past_sample(const struct take *take, const struct take *end)
{
	while (runs_on(take, end) && !take->has_after)
		take++;
	return runs_on(take, end);
}

/* How many events had been overrun when @take became the reader sub-buffer, or LOST_UNKNOWN. */
static uint64_t find_overrun(const struct ledger *ledger, const struct overruns *known,
			     const struct take *take, const struct take *end)
{
	bool is_adjacent = take->place.read == known->read;
	bool has_next = take + 1 < end && take[1].is_placed;
	uint64_t stored = take->subbuf.lost, at_most = take->after.overrun;

	if (known->at_least == at_most)
		return at_most;
	if (is_flagged(take)) {
		bool ends_well = runs_past_sample(take, end);

		if (is_adjacent && !ledger->has_early_overrun &&
		    stored <= at_most - known->previous &&
		    known->previous + stored >= known->at_least)
			return known->previous + stored;
		/* An overrun after the swap would have flagged the next. */
		ends_well &= !ledger->has_rival || take->before.overrun == at_most;
		return ends_well ? at_most : LOST_UNKNOWN;
	}
	/* Whoever swaps a sub-buffer in takes its flag, and the mapping hides that they did. */
	if (take->is_mapped)
		return is_adjacent && take->skip ? known->previous : LOST_UNKNOWN;
	if (is_adjacent)
		return known->previous;
	if (known->is_unsampled)
		return LOST_UNKNOWN;
	if (runs_on(take, end) || (!has_next && is_last_queued(take)))
		return take->before.overrun;
	return LOST_UNKNOWN;
}

static void place_among_overruns(const struct ledger *ledger, struct take *takes, size_t count)
{
	uint64_t logged = ledger->logged.index - ledger->logged.read;
	struct overruns known = { logged, logged, ledger->logged.read, false };
	const struct take *end = takes + count;

	for (size_t i = 0; i < count; i++) {
		struct take *take = &takes[i];
		uint64_t overrun;

		/*
		 * We swapped this sub-buffer in, unless trace_pipe had done so to peek: read()
		 * flags that too.
		 */
		if (is_flagged(take) && (take->is_mapped || (i && !ledger->has_rival)))
			known.at_least = MAX(known.at_least, take->before.overrun);
		overrun = take->is_placed ? find_overrun(ledger, &known, take, end) : LOST_UNKNOWN;
		take->is_placed = overrun != LOST_UNKNOWN;
		if (take->is_placed) {
			take->place.index = take->place.read + overrun;
			known.at_least = known.previous = overrun;
			known.read = read_after(take);
		}
		known.is_unsampled = (known.is_unsampled || is_flagged(take)) && !take->has_after;
		known.at_least = MAX(known.at_least,
				     take->is_mapped ? take->after.overrun : take->before.overrun);
	}
}

/*
 * An overrun from before our first look can only be before the first sub-buffer or the second,
 * which is then flagged.
 */
static void place_early_overrun(struct take *takes, size_t count)
{
	bool has_second =
		count > 1 && takes[1].is_placed && takes[1].place.read == read_after(takes);

	takes[0].place.follows_early_overrun = is_flagged(takes);
	if (has_second)
		takes[1].place.follows_early_overrun = is_flagged(&takes[1]);
	else
		takes[0].is_placed &= is_last_queued(takes);
}

static void place_takes(struct ledger *ledger, struct take *takes, size_t count,
			const struct ring_stats *stats)
{
	bool is_shared = place_among_reads(ledger, takes, count) != stats->read - ledger->seen.read;
	uint64_t next_time = stats->queued ? stats->oldest_limit : UINT64_MAX;

	for (size_t i = count; i--;) {
		struct take *take = &takes[i];

		take->is_placed &= !is_recycled(take, next_time, stats->overrun, is_shared);
		/*
		 * The statistics can report the last take as the oldest sub-buffer, while it is
		 * still being written, but no earlier take.
		 */
		if (stats->queued)
			next_time = MIN(next_time, stats->oldest_time - 1);
		if (take->events)
			next_time = MIN(next_time, take->subbuf.records.time);
	}
	if (is_shared)
		note_rival(ledger);
	else if (!ledger_is_shared(ledger))
		ledger->unlogged_cause = LOSS_SLOW_READER;
	place_among_overruns(ledger, takes, count);

	for (size_t i = 0; i < count; i++)
		if (takes[i].is_damaged)
			ledger->unlogged_cause = LOSS_DAMAGED;
	if (ledger->has_early_overrun && count)
		place_early_overrun(takes, count);
	ledger->has_early_overrun &= !count && stats->queued;
}

bool ledger_settle(struct ledger *ledger, struct take *takes, size_t count, struct ring_stats stats,
		   uint64_t now)
{
	bool was_reset;

	stats = unwrap(ledger, stats);
	for (size_t i = 0; i < count; i++) {
		takes[i].before = unwrap(ledger, takes[i].before);
		takes[i].after = unwrap(ledger, takes[i].after);
	}
	was_reset = is_reset(
		ledger, stats.clears,
		has_fallen(ledger, &stats) || has_read_less(ledger, takes, count, &stats), now);
	if (was_reset)
		start_run(ledger, &stats);
	else
		place_takes(ledger, takes, count, &stats);
	note_sample(ledger, &stats);
	return was_reset;
}

/* What is still in the ring. */

static bool has_unlogged_overrun(const struct ledger *ledger)
{
	return ledger->seen.overrun != ledger->logged.index - ledger->logged.read;
}

bool ledger_is_shared(const struct ledger *ledger)
{
	return ledger->seen.read != ledger->logged.read;
}

bool ledger_awaits_flag(const struct ledger *ledger)
{
	return ledger->has_early_overrun || has_unlogged_overrun(ledger);
}

bool ledger_is_in_doubt(const struct ledger *ledger)
{
	return ledger->has_early_overrun ||
	       (ledger_is_shared(ledger) && has_unlogged_overrun(ledger));
}

struct ring_place ledger_place_head(const struct ledger *ledger, uint64_t unread)
{
	uint64_t read = ledger->seen.read + unread;

	return (struct ring_place){ .index = read + ledger->seen.overrun, .read = read };
}

bool ledger_place_end(const struct ledger *ledger, struct ring_place *ret)
{
	*ret = ledger_place_head(ledger, 0);
	return !ledger->seen.queued;
}

/* The writer never overwrites the reader sub-buffer, so overruns may be before it or after it. */
bool ledger_place_reader(const struct ledger *ledger, bool is_begun, bool has_spare,
			 struct ring_place *ret)
{
	if (is_begun && !ledger_is_shared(ledger)) {
		*ret = account_place(&ledger->logged);
		return true;
	}
	*ret = ledger_place_head(ledger, 0);
	return has_spare || !has_unlogged_overrun(ledger);
}

/* Gaps. */

static size_t list_gaps(const struct ledger *ledger, const struct account *from,
			const struct account *to, struct gap *gaps)
{
	uint64_t read = to->read - from->read, overrun = to->index - from->index - read;
	bool was_shown = ledger_seq(ledger, from) < ledger->shown;
	size_t count = 0;

	if (read)
		gaps[count++] = (struct gap){ read, ledger->unlogged_cause, was_shown };
	if (overrun)
		gaps[count++] = (struct gap){ overrun, LOSS_OVERRUN, was_shown };
	if (to->dropped != from->dropped)
		gaps[count++] =
			(struct gap){ to->dropped - from->dropped, LOSS_DROPPED, was_shown };
	if (to->missed != from->missed)
		gaps[count++] = (struct gap){ to->missed - from->missed, LOSS_MISSED, was_shown };
	if (to->lapses != from->lapses)
		gaps[count++] = (struct gap){ .lost = LOST_UNKNOWN, .cause = LOSS_MISSED };
	return count;
}

size_t ledger_advance(const struct ledger *ledger, struct account *account, struct ring_place place,
		      struct gap gaps[LEDGER_MAX_GAPS])
{
	struct account from = *account;
	size_t count = 0;

	account->index = MAX(from.index, place.index);
	account->read += MIN(place.read - MIN(place.read, from.read), account->index - from.index);
	for (size_t i = 0; i < ledger->drop_count && ledger->drops[i].index <= account->index; i++)
		account->dropped = MAX(account->dropped, ledger->drops[i].total);
	for (size_t i = 0; i < ledger->miss_count && ledger->misses[i].index <= account->index; i++)
		account->missed = MAX(account->missed, ledger->misses[i].total);
	account->lapses = ledger->lapses;
	if (place.follows_early_overrun)
		gaps[count++] = (struct gap){ .lost = LOST_UNKNOWN, .cause = LOSS_OVERRUN };
	return count + list_gaps(ledger, &from, account, gaps + count);
}

uint64_t ledger_events_before_drops(const struct ledger *ledger, const struct account *account)
{
	uint64_t count = UINT64_MAX;

	for (size_t i = 0; i < ledger->drop_count; i++)
		if (ledger->drops[i].index > account->index)
			count = MIN(count, ledger->drops[i].index - account->index);
	for (size_t i = 0; i < ledger->miss_count; i++)
		if (ledger->misses[i].index > account->index)
			count = MIN(count, ledger->misses[i].index - account->index);
	return count;
}

size_t ledger_unlogged(const struct ledger *ledger, struct gap gaps[LEDGER_MAX_GAPS])
{
	struct ring_place head = ledger_place_head(ledger, 0);

	return list_gaps(ledger, &ledger->logged,
			 &(struct account){ head.index, head.read, ledger->seen.dropped,
					    ledger->missed, ledger->lapses },
			 gaps);
}

uint64_t ledger_seq(const struct ledger *ledger, const struct account *account)
{
	return seq_run_start(ledger->run) + account->index + account->dropped + account->missed;
}
