// SPDX-License-Identifier: LGPL-2.1-or-later
/* What opens of a saved trace share, and what each of them costs. */
#include <sys/resource.h>

#include "lib/failing_allocators.h"
#include "lib/saved_files.h"
#include "source/saved/loader_pool.h"
#include "unit.h"

#define PAGE ((size_t)4096)
#define CHUNK_PAGES (BLOCK_TARGET_SIZE / PAGE)
#define THREADS 4

static const struct subbuf_layout layout = { { HOST_BIG_ENDIAN, 8 }, PAGE, 8, 16 };

static const char *const fixtures[] = {
	FIXTURES "/capture",
	FIXTURES "/0.1.0/recording",
	FIXTURES "/0.1.0/trace.dat",
#if HAVE_ZSTD
	FIXTURES "/0.1.0/trace-zstd.dat",
#endif
};

static atomic_size_t builder_count;
static int allocations_left = -1;

static bool should_fail(void)
{
	return allocations_left >= 0 && !allocations_left--;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
struct builder *__real_builder_create(struct catalog *catalog);
struct builder *__wrap_builder_create(struct catalog *catalog);

struct builder *__wrap_builder_create(struct catalog *catalog)
{
	builder_count++;
	return __real_builder_create(catalog);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char *ring_path(uint32_t cpu)
{
	static char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%u", cpu);
	mkdir(path, 0700);
	snprintf(path, sizeof(path), "per_cpu/cpu%u/trace_pipe_raw", cpu);
	return path;
}

/* Sub-buffer N has an event at N + 1 seconds, and if N is odd, one event was lost before it. */
static void write_page(uint32_t cpu, size_t number)
{
	struct subbuf subbuf = { { (number + 1) * SEC, NULL, 12 }, number % 2, 1 };
	uint8_t page[PAGE] = { 0 };

	store_u32(layout.abi, page + layout.data_offset, HOST_BIG_ENDIAN ? 2 << 27 : 2);
	subbuf_seal(&layout, &subbuf, page);
	write_at(ring_path(cpu), (off_t)(number * PAGE), page, PAGE);
}

static struct source *make_capture(uint32_t cpu_count, size_t page_count)
{
	auto_buf struct buf header_page = { 0 };

	require(!mkdir("events", 0700) && !mkdir("per_cpu", 0700));
	subbuf_layout_print(&layout, &header_page);
	append_text("events/header_page", buf_string(&header_page));
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		for (size_t number = 0; number < page_count; number++)
			write_page(cpu, number);
	return open_source(".");
}

struct sharer {
	pthread_t thread;
	const struct stream_set *set;
	uint64_t digest;
};

static void *read_shared(void *context)
{
	struct sharer *sharer = context;

	for (int i = 0; i < 50; i++)
		require(digest_set(sharer->set, &(struct loss_totals){ 0 }) == sharer->digest);
	return NULL;
}

static void threads_share_streams_and_need_a_builder_each_at_most(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		struct source *source = open_source(fixtures[i]);
		struct sharer sharers[THREADS];
		struct stream_set set;
		uint64_t digest;

		builder_count = 0;
		set = open_set(source);
		/* A small trace is read at once, for its threads' processes. */
		assert_in_range(builder_count, 0, 1);
		digest = digest_set(&set, &(struct loss_totals){ 0 });
		for (int t = 0; t < THREADS; t++) {
			sharers[t] = (struct sharer){ .set = &set, .digest = digest };
			require(!pthread_create(&sharers[t].thread, NULL, read_shared,
						&sharers[t]));
		}
		for (int t = 0; t < THREADS; t++)
			pthread_join(sharers[t].thread, NULL);
		assert_in_range(builder_count, 1, THREADS);
		stream_set_deinit(&set);
		source_destroy(source);
	}
}

static void a_loader_that_has_grown_large_is_not_kept(void **state)
{
	struct catalog *catalog = catalog_create(HOST_ABI, NULL);
	struct loader_pool pool;

	loader_pool_init(&pool, catalog);
	for (int i = 0; i < 6; i++) {
		struct loader *loader = loader_get(&pool);
		size_t size = i % 2 ? 4 * MIB : BLOCK_TARGET_SIZE;

		require(loader);
		if (i < 2)
			require(loader_reserve(loader, size));
		else
			require(buf_reserve(i < 4 ? &loader->inflated : &loader->inflater.packed,
					    size));
		loader_put(&pool, loader);
		assert_int_equal(!pool.idle, size > MIB);
	}
	loader_pool_deinit(&pool);
	catalog_destroy(catalog);
}

static void a_second_open_or_status_reads_nothing(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		struct source *source = open_source(fixtures[i]);
		uint64_t version = version_of(source);
		struct loss_totals first, second;

		start_counting(0);
		assert_false(measure(source, NULL, &first));
		assert_int_not_equal(read_count, 0);
		start_counting(0);
		assert_false(measure(source, NULL, &second));
		assert_memory_equal(&first, &second, sizeof(first));
		assert_int_equal(version_of(source), version);
		assert_int_equal(read_count, 0);
		source_destroy(source);
	}
}

static void a_shortage_of_memory_is_not_remembered_as_a_loss(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		struct source *source = open_source(fixtures[i]);
		struct loss_totals expected, losses;
		bool has_failed = true;

		assert_false(measure(source, NULL, &expected));
		source_destroy(source);
		for (int count = 0; has_failed; count++) {
			int err;

			source = open_source(fixtures[i]);
			allocations_left = count;
			err = measure(source, NULL, &losses);
			has_failed = allocations_left < 0;
			allocations_left = -1;
			assert_true(!err || err == -ENOMEM);
			assert_false(measure(source, NULL, &losses));
			assert_memory_equal(&losses, &expected, sizeof(losses));
			source_destroy(source);
		}
	}
}

static void status_keeps_what_a_view_or_a_cancelled_one_has_read(void **state)
{
	struct source *source = make_capture(2, 10 * CHUNK_PAGES);
	struct loss_totals losses;

	start_counting(0);
	assert_false(measure(source, &(struct cpu_set){ { 2 } }, &losses));
	assert_int_equal(losses.lost[LOSS_OVERRUN], 5 * CHUNK_PAGES);
	assert_int_equal(read_count, 10);
	start_counting(3);
	assert_int_equal(measure(source, NULL, &losses), -ECANCELED);
	assert_int_equal(read_count, 3);
	start_counting(0);
	assert_false(measure(source, NULL, &losses));
	assert_int_equal(losses.lost[LOSS_OVERRUN], 10 * CHUNK_PAGES);
	assert_int_equal(read_count, 7);
	source_destroy(source);
}

static void *measure_to_the_end(void *context)
{
	struct source *source = context;
	struct instance_status status = { 0 };

	require(!source->ops->status(source->root, &source->root->cpus, &status, NULL));
	require(status.losses.lost[LOSS_OVERRUN] == 5 * CHUNK_PAGES);
	return NULL;
}

static void *cancel_soon(void *context)
{
	usleep(20000);
	is_cancelled = true;
	return NULL;
}

static void a_status_beside_another_reads_nothing_twice_and_can_give_up(void **state)
{
	struct source *source = make_capture(1, 10 * CHUNK_PAGES);
	pthread_t first, second, canceller;
	struct loss_totals losses;

	start_counting(0);
	first = start_held(measure_to_the_end, source);
	require(!pthread_create(&second, NULL, measure_to_the_end, source));
	require(!pthread_create(&canceller, NULL, cancel_soon, NULL));
	assert_int_equal(measure(source, NULL, &losses), -ECANCELED);
	finish_held(first);
	pthread_join(second, NULL);
	pthread_join(canceller, NULL);
	assert_int_equal(read_count, 10);
	source_destroy(source);
}

static void assert_changed(struct source *source, uint64_t *version, uint64_t lost,
			   uint64_t damaged)
{
	struct loss_totals losses;

	assert_int_not_equal(version_of(source), *version);
	*version = version_of(source);
	assert_false(measure(source, NULL, &losses));
	assert_int_equal(losses.lost[LOSS_OVERRUN], lost);
	assert_int_equal(losses.uncounted, damaged);
}

static void a_changed_file_gives_a_new_version_and_status(void **state)
{
	struct source *source = make_capture(2, 3);
	auto_buf struct buf dat = { 0 };
	uint64_t version = 0;

	assert_changed(source, &version, 2, 0);
	write_page(1, 3);
	assert_changed(source, &version, 3, 0);
	assert_false(read_tree_file(source, "cpu0/trace.dat", &dat));
	write_at(ring_path(0), PAGE + SUBBUF_COMMIT_OFFSET, "XXXXXXXX", 8);
	assert_changed(source, &version, 2, 1);
	require(!unlink(ring_path(0)));
	assert_changed(source, &version, 2, 0);
	append_text("kallsyms", "ffff0000 T f\n");
	assert_changed(source, &version, 2, 0);
	source_renew_symtab(source);
	assert_changed(source, &version, 2, 0);
	source_destroy(source);

	write_at("trace.dat", 0, dat.data, dat.len);
	source = open_source("trace.dat");
	assert_changed(source, &version, 1, 0);
	write_at("trace.dat", (off_t)(dat.len - PAGE + SUBBUF_COMMIT_OFFSET), "XXXXXXXX", 8);
	assert_changed(source, &version, 0, 1);
	require(!truncate("trace.dat", (off_t)(dat.len - PAGE)));
	assert_changed(source, &version, 0, 1);
	source_destroy(source);
}

static void a_capture_may_have_more_cpus_than_there_are_descriptors(void **state)
{
	size_t descriptors = count_descriptors();
	struct stream_set sets[3];
	struct source *source;
	struct cpu_stream *last;
	struct rlimit limit;
	struct block *block;

	require(!getrlimit(RLIMIT_NOFILE, &limit));
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, limit.rlim_max }));
	source = make_capture(100, 2);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		struct loss_totals losses = { 0 };

		sets[i] = open_set(source);
		digest_set(&sets[i], &losses);
		assert_int_equal(losses.lost[LOSS_OVERRUN], 100);
	}
	assert_in_range(count_descriptors() - descriptors, 2, 64 / 2);

	/* A file that is opened for each read must not pass off another's events as its own. */
	append_text("other", "");
	require(!rename("other", ring_path(99)));
	last = sets->streams[99];
	assert_int_equal(last->ops->get(last, &(uint64_t){ 0 }, &block), -ESTALE);

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		stream_set_deinit(&sets[i]);
	source_destroy(source);
	assert_int_equal(count_descriptors(), descriptors);
	require(!setrlimit(RLIMIT_NOFILE, &limit));
}

static uint64_t find_time(struct source *source, uint64_t time)
{
	struct stream_set set = open_set(source);
	uint64_t number =
		set.streams[0]->ops->find(set.streams[0], (struct position){ .time = time });

	stream_set_deinit(&set);
	return number;
}

static void a_search_reads_one_sub_buffer_of_a_chunk_unless_that_has_no_time(void **state)
{
	struct source *source = make_capture(1, 8 * CHUNK_PAGES);
	uint64_t middle = (4 * CHUNK_PAGES + 1) * SEC;
	static const uint8_t empty[16], damaged[16] = { [8 ... 15] = 0x3f };

	start_counting(0);
	assert_int_equal(find_time(source, middle), 3);
	assert_int_equal(read_bytes, 3 * PAGE);
	assert_int_equal(find_time(source, middle + 1), 4);
	for (int i = 0; i < 2; i++) {
		write_at(ring_path(0), 4 * BLOCK_TARGET_SIZE, i ? damaged : empty, sizeof(empty));
		assert_int_equal(find_time(source, middle + SEC), 3);
		assert_int_equal(find_time(source, middle + SEC + 1), 4);
	}
	source_destroy(source);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_share_streams_and_need_a_builder_each_at_most),
		cmocka_unit_test(a_loader_that_has_grown_large_is_not_kept),
		cmocka_unit_test(a_second_open_or_status_reads_nothing),
		cmocka_unit_test(a_shortage_of_memory_is_not_remembered_as_a_loss),
		scratch_test(status_keeps_what_a_view_or_a_cancelled_one_has_read),
		scratch_test(a_status_beside_another_reads_nothing_twice_and_can_give_up),
		scratch_test(a_changed_file_gives_a_new_version_and_status),
		scratch_test(a_capture_may_have_more_cpus_than_there_are_descriptors),
		scratch_test(a_search_reads_one_sub_buffer_of_a_chunk_unless_that_has_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
