// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A summary's tables are those of counting one event at a time, however the work is shared out. It
 * is built with small limits on groups, so that each is passed many times.
 */
#include <inttypes.h>

#include "lib/fake_source.h"
#include "report/sinks.h"
#include "summary/summary.h"
#include "unit.h"

#define CPUS 3
#define BLOCKS 6
#define BLOCK_ENTRIES 150
#define MAX_THREADS 5

/* A few values keep coming, many are rare, and time sometimes steps back. */
static struct fake_entry make_entry(uint64_t *seed, uint64_t *time, uint32_t clock_epoch)
{
	uint64_t dice = next_random(seed);
	uint32_t value = next_random(seed) % (dice % 3 ? 3000 : 12);

	*time += dice % 50 ? next_random(seed) % 100 : -(next_random(seed) % 200);
	return (struct fake_entry){ *time, clock_epoch, value, .is_gap = dice % 97 == 1 };
}

static struct fake_source *make_source(uint64_t seed)
{
	struct fake_source *fake = fake_source_create(CPUS, false);
	struct fake_entry entries[BLOCK_ENTRIES];

	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		uint64_t time = 0;

		for (int block = 0; block < BLOCKS; block++) {
			if (block % (BLOCKS / 2) == 0)
				time = SEC;
			for (size_t i = 0; i < BLOCK_ENTRIES; i++)
				entries[i] = make_entry(&seed, &time, block / (BLOCKS / 2));
			fake_add_block(fake, cpu, entries, BLOCK_ENTRIES);
		}
	}
	return fake;
}

static void describe_row(const struct table *table, const struct row *row, struct buf *out)
{
	for (size_t i = 0; i < table->grouping->key_count; i++)
		buf_printf(out, "%d:%.*s ", row->keys[i].type, (int)row->keys[i].len,
			   row->keys[i].text);
	buf_printf(out, "%s%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
		   row->is_partial ? ">=" : "", row->stats->count, row->stats->sum.low,
		   row->stats->min.low, row->stats->max.low);
	for (uint32_t i = 0; i < row->stats->bucket_count; i++)
		buf_printf(out, " %" PRIu64 "*%" PRIu64, (uint64_t)row->stats->buckets[i].count,
			   row->stats->buckets[i].magnitude);
	buf_add_char(out, '\n');
}

static int describe(void *out, struct table *table, struct error *error)
{
	buf_printf(out, "from %" PRIu64 " of %u, lost %" PRIu64 ", inexact %d by %" PRIu64 "\n",
		   table->interval.start, table->interval.clock_epoch, table->omissions.lost,
		   table->is_inexact, table->bound.low);
	array_for_each(row, table)
		describe_row(table, row, out);
	table_destroy(table);
	return 0;
}

struct share {
	struct summary *summary;
	struct printer *printer;
	struct batch batch;
	struct subtable *subtable;
	pthread_t thread;
};

static void *reduce(void *context)
{
	struct share *share = context;

	printer_use(share->printer, share->batch.symtab, NULL);
	require(!summary_reduce(share->summary, &share->batch, share->printer, &share->subtable));
	return NULL;
}

static void merge(struct share *share, struct buf *out)
{
	require(!summary_merge(share->summary, &share->batch, share->printer, share->subtable,
			       (struct table_taker){ describe, out }, NULL));
}

static void add_one_by_one(struct reader *reader, struct share *share, struct buf *out)
{
	struct batch batch = { 0 };

	while (reader_next(reader, RANGE_SIZE, &batch) > 0) {
		array_for_each(item, &batch) {
			share->batch = (struct batch){ item, 1, .symtab = batch.symtab };
			reduce(share);
			merge(share, out);
		}
	}
	share->batch = (struct batch){ 0 };
	batch_deinit(&batch);
}

static void add_in_threads(struct reader *reader, struct share *shares, size_t threads,
			   size_t range_size, struct buf *out)
{
	for (size_t count = threads; count == threads;) {
		for (count = 0; count < threads; count++) {
			if (reader_next(reader, range_size, &shares[count].batch) <= 0)
				break;
			require(!pthread_create(&shares[count].thread, NULL, reduce,
						&shares[count]));
		}
		for (size_t i = 0; i < count; i++) {
			require(!pthread_join(shares[i].thread, NULL));
			merge(&shares[i], out);
		}
	}
}

/* With no @threads, each event is a batch. */
static void summarize(struct fake_source *fake, const char *path, size_t threads, size_t range_size,
		      struct buf *out)
{
	struct reader *reader = fake_open(fake, path, READ_HISTORY, READER_LOOKS_AHEAD);
	struct share shares[MAX_THREADS];
	struct summary *summary;

	require(!summary_create(reader, summary_defaults, &summary, NULL));
	for (size_t i = 0; i < MAX_THREADS; i++)
		shares[i] =
			(struct share){ summary, .printer = printer_create(fake->source.catalog) };
	if (threads)
		add_in_threads(reader, shares, threads, range_size, out);
	else
		add_one_by_one(reader, shares, out);
	require(!summary_finish(summary, (struct table_taker){ describe, out }, NULL));
	require(buf_string(out));
	for (size_t i = 0; i < MAX_THREADS; i++) {
		batch_deinit(&shares[i].batch);
		printer_destroy(shares[i].printer);
	}
	summary_destroy(summary);
	reader_close(reader);
}

/* @mark is in the answer, which shows that the path does what it is here for. */
static void check(const char *path, const char *mark)
{
	static const size_t range_sizes[] = { 300, 7000, MIB };

	for (uint64_t seed = 1; seed <= 2; seed++) {
		struct fake_source *fake = make_source(seed);
		auto_buf struct buf expected = { 0 };

		summarize(fake, path, 0, 0, &expected);
		assert_contains(expected.data, mark);
		for (size_t i = 0; i < ARRAY_SIZE(range_sizes); i++) {
			auto_buf struct buf got = { 0 };

			summarize(fake, path, 1 + (seed + 2 * i) % MAX_THREADS, range_sizes[i],
				  &got);
			if (strcmp(got.data, expected.data) != 0)
				fail_msg("%s, seed %" PRIu64 ", in ranges of %zu", path, seed,
					 range_sizes[i]);
		}
		source_destroy(&fake->source);
	}
}

static void within_the_limits(void **state)
{
	check("by=cpu", "inexact 0");
	check("by=value.log2/value=cpu", "inexact 0");
}

static void past_the_limit_on_groups(void **state)
{
	check("by=value", ">=");
	check("by=text,cpu/value=value/top=20", "inexact 1");
}

/* There are too few groups for the other limit. */
static void past_the_limit_on_bytes(void **state)
{
	check("by=value.buckets=64/value=value", "[other]");
	check("by=cpu/value=value", "[other]");
}

static void in_each_interval(void **state)
{
	check("every=20us/by=value", "[other]");
	check("every=300ns/by=cpu/value=value", "of 1,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(within_the_limits),
		cmocka_unit_test(past_the_limit_on_groups),
		cmocka_unit_test(past_the_limit_on_bytes),
		cmocka_unit_test(in_each_interval),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
