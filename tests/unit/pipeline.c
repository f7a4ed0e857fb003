// SPDX-License-Identifier: LGPL-2.1-or-later
/* Documents with stages and each kind of sink, through a pipeline with more workers than cores. */
#include "exec/pipeline.h"

#include <inttypes.h>
#include <semaphore.h>

#include "lib/fake_source.h"
#include "report/sinks.h"
#include "unit.h"

#define TICKS 150000
#define WORKERS 6

struct rig {
	struct fake_source *fake;
	struct exec exec;
};

struct file {
	struct pipeline pipeline;
	struct rig *rig;
	const char *path;
	enum reader_mode mode;
	struct stage *stages;
	const struct sink *sink;

	sem_t answered, destroyed;
	ssize_t result;
	struct buf bytes;
	struct error error;
};

static int set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));

	require(rig);
	rig->fake = fake_source_create(3, false);
	fake_add_ticks(rig->fake, TICKS);
	return exec_start(&rig->exec, WORKERS, 0, rig->fake->source.catalog, NULL);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	exec_stop(&rig->exec);
	exec_deinit(&rig->exec);
	assert_int_equal(rig->exec.buffers.in_use, 0);
	assert_int_equal(store_usage(&rig->fake->source.store).captured, 0);
	source_destroy(&rig->fake->source);
	free(rig);
	return 0;
}

/* A file, as a caller that waits for each answer has it. */

static struct file *file_of(struct producer *producer)
{
	return container_of(producer, struct file, pipeline.producer);
}

static int open_document(struct producer *producer, struct document **ret, struct error *error)
{
	struct file *file = file_of(producer);
	struct reader_request request = { &file->rig->fake->root,
					  fake_query(file->rig->fake, file->path ?: ""),
					  .mode = file->mode };
	int err = document_open(request, file->sink, ret, error);

	if (!err)
		document_set_stages(*ret, file->stages);
	query_unref(request.query);
	return err;
}

static void explain(struct producer *producer, const struct error *error)
{
	guard(&producer->lock);
	file_of(producer)->error = *error;
}

static void answer(struct pipeline *pipeline, struct request *request, ssize_t result,
		   const struct iovec *vectors, int count)
{
	struct file *file = file_of(&pipeline->producer);

	for (int i = 0; i < count; i++)
		buf_add(&file->bytes, vectors[i].iov_base, vectors[i].iov_len);
	file->result = result;
	sem_post(&file->answered);
}

static void destroy(struct pipeline *pipeline)
{
	sem_post(&file_of(&pipeline->producer)->destroyed);
}

static ssize_t ask(struct file *file, struct request request)
{
	pipeline_submit(&file->pipeline, &request);
	sem_wait(&file->answered);
	return file->result;
}

static void init_file(struct file *file)
{
	static const struct pipeline_ops ops = { { .open = open_document, .explain = explain },
						 .answer = answer,
						 .destroy = destroy };

	sem_init(&file->answered, 0, 0);
	sem_init(&file->destroyed, 0, 0);
	pipeline_init(&file->pipeline, &ops, &file->rig->exec);
}

static ssize_t open_file(struct file *file)
{
	init_file(file);
	return ask(file, (struct request){ .kind = REQUEST_OPEN });
}

static ssize_t read_at(struct file *file, uint64_t offset, size_t size)
{
	return ask(file, (struct request){ .kind = REQUEST_READ, .offset = offset, .size = size });
}

/* Returns why it stopped. */
static ssize_t read_on(struct file *file)
{
	while (read_at(file, file->bytes.len, MIB) > 0)
		continue;
	require(buf_string(&file->bytes));
	return file->result;
}

static void close_file(struct file *file)
{
	pipeline_close(&file->pipeline);
	sem_wait(&file->destroyed);
	buf_deinit(&file->bytes);
}

/* A stage, and a sink of each kind. */

static void render_values(const struct render_job *job, struct buf *out)
{
	array_for_each(item, job->batch)
		buf_printf(out, "%" PRIu32 "\n", fake_value(*item));
}

static const struct sink values_sink = { .render = render_values };

/* It replaces each @period events by a gap of its own, whose size is the last one's value. */
struct thinning {
	struct stage base;
	uint32_t period, count, last_value;
	uint32_t failing_value;
};

static int add_mark(struct batch *out, uint32_t value)
{
	struct block *block = block_of_gaps(&(struct block_origin){ 0 }, 0,
					    &(struct timed_gap){ { .lost = value }, value }, 1);
	int err = block ? batch_hold(out, block) : -ENOMEM;

	if (!err && !array_add(out, (struct item){ block, block->entries }))
		err = -ENOMEM;
	block_unref(block);
	return err;
}

static int thin(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct thinning *thinning = container_of(stage, struct thinning, base);

	array_for_each(item, in) {
		require(fake_value(*item) > thinning->last_value);
		thinning->last_value = fake_value(*item);
		if (thinning->last_value == thinning->failing_value)
			return -EDOM;
		if (++thinning->count % thinning->period == 0 &&
		    add_mark(out, thinning->last_value))
			return -ENOMEM;
	}
	return is_last && thinning->count % thinning->period ? add_mark(out, thinning->last_value) :
							       0;
}

static void destroy_thinning(struct stage *stage)
{
	free(stage);
}

static struct stage *thinning_create(uint32_t period, uint32_t failing_value, struct stage *next)
{
	static const struct stage_ops ops = { thin, destroy_thinning };
	struct thinning *thinning = malloc(sizeof(*thinning));

	require(thinning);
	*thinning =
		(struct thinning){ { &ops, .next = next }, period, .failing_value = failing_value };
	return &thinning->base;
}

static int start_total(const struct sink *sink, struct reader *reader, void **ret,
		       struct error *error)
{
	*ret = calloc(1, sizeof(uint64_t));
	return *ret ? 0 : -ENOMEM;
}

static void render_running_total(const struct render_job *job, struct buf *out)
{
	uint64_t *total = job->state;

	array_for_each(item, job->batch)
		buf_printf(out, "%" PRIu64 "\n", *total += fake_value(*item));
	if (job->is_last)
		buf_add_str(out, "end\n");
}

static const struct sink running_total_sink = {
	.is_ordered = true, .start = start_total, .destroy = free, .render = render_running_total
};

static int reduce_total(const struct render_job *job, void *partial)
{
	array_for_each(item, job->batch)
		*(uint64_t *)partial += fake_value(*item);
	return 0;
}

static int combine_total(void *state, const void *partial)
{
	*(uint64_t *)state += *(const uint64_t *)partial;
	return 0;
}

static int finish_total(void *state, const uint64_t *sizes, struct buf *head, struct error *error)
{
	buf_printf(head, "%" PRIu64 "\n", *(uint64_t *)state);
	return 0;
}

static const struct sink total_sink = {

	.start = start_total,
	.destroy = free,
	.reducer = &(const struct reducer){ sizeof(uint64_t), .reduce = reduce_total,
					    .combine = combine_total },
	.finish = finish_total,
};

/* The tests. */

static void check_everywhere(struct file *file, const char *expected)
{
	uint64_t seed = 1, size = strlen(expected);

	assert_int_equal(open_file(file), 0);
	assert_int_equal(read_on(file), 0);
	assert_true(!strcmp(file->bytes.data, expected));
	for (int i = 0; i < 30; i++) {
		uint64_t offset = next_random(&seed) % size, len = 1 + next_random(&seed) % 99999;

		buf_clear(&file->bytes);
		assert_int_equal(read_at(file, offset, len), MIN(len, size - offset));
		assert_memory_equal(file->bytes.data, expected + offset, file->bytes.len);
	}
	close_file(file);
}

static void a_stateless_sink_is_made_again_wherever_it_is_read(void **state)
{
	auto_buf struct buf expected = { 0 };

	for (uint32_t tick = TICKS; tick; tick--)
		buf_printf(&expected, "%" PRIu32 "\n", tick);
	check_everywhere(
		&(struct file){ .rig = *state, .mode = READ_BACKWARD, .sink = &values_sink },
		buf_string(&expected));
}

static void an_ordered_sink_sees_each_event_once_and_in_order(void **state)
{
	auto_buf struct buf expected = { 0 };

	for (uint64_t tick = 1; tick <= TICKS; tick++)
		buf_printf(&expected, "%" PRIu64 "\n", tick * (tick + 1) / 2);
	buf_add_str(&expected, "end\n");
	check_everywhere(&(struct file){ .rig = *state, .sink = &running_total_sink },
			 buf_string(&expected));
}

static void a_reducer_makes_one_pass(void **state)
{
	struct rig *rig = *state;

	check_everywhere(&(struct file){ .rig = rig, .sink = &total_sink }, "11250075000\n");
	assert_int_equal(rig->fake->loads, 3 * rig->fake->cpus->blocks.count);
}

static void stages_feed_each_other_and_give_what_they_kept_at_the_end(void **state)
{
	check_everywhere(
		&(struct file){ .rig = *state,
				.path = "filter=value>10",
				.stages = thinning_create(7, 0, thinning_create(10000, 0, NULL)),
				.sink = &values_sink },
		"70010\n140010\n150000\n");
	check_everywhere(&(struct file){ .rig = *state,
					 .stages = thinning_create(100000, 0, NULL),
					 .sink = &total_sink },
			 "250000\n");
}

static void a_stage_follows_a_live_source(void **state)
{
	struct file file = { .rig = *state,
			     .mode = READ_FOLLOW,
			     .stages = thinning_create(60000, 0, NULL),
			     .sink = &running_total_sink };

	file.rig->fake->source.is_live = true;
	assert_int_equal(open_file(&file), 0);
	assert_int_equal(read_on(&file), -EAGAIN);
	assert_string_equal(file.bytes.data, "60000\n180000\n");
	close_file(&file);
}

static void a_stage_that_fails_fails_the_open(void **state)
{
	struct file file = { .rig = *state,
			     .stages = thinning_create(2, TICKS / 2, NULL),
			     .sink = &values_sink };

	assert_int_equal(open_file(&file), -EDOM);
	close_file(&file);
}

static void a_spool_stays_within_frozen_max(void **state)
{
	struct file file = { .rig = *state, .sink = &running_total_sink };

	store_set_limits(&file.rig->fake->source.store, 0, 100 * KIB);
	assert_int_equal(open_file(&file), -ENOMEM);
	close_file(&file);
	assert_contains(file.error.message, "frozen_max=102400");
}

static unsigned int loads_for_a_line(struct rig *rig, const char *path)
{
	struct file file = { .rig = rig, .path = path, .sink = &values_sink };
	unsigned int before = rig->fake->loads;

	assert_int_equal(open_file(&file), 0);
	assert_int_equal(read_at(&file, 0, 2), 2);
	close_file(&file);
	return rig->fake->loads - before;
}

static void a_saved_file_is_measured_once_for_each_version_and_view(void **state)
{
	struct rig *rig = *state;
	unsigned int all = 3 * rig->fake->cpus->blocks.count;

	for (int version = 1; version <= 2; version++) {
		rig->fake->version = version;
		assert_true(loads_for_a_line(rig, "") > all);
		assert_true(loads_for_a_line(rig, "pid=1") > all);
		assert_true(loads_for_a_line(rig, "") < all / 4);
		assert_true(loads_for_a_line(rig, "pid=1") < all / 4);
	}
	rig->fake->version = 0;
	assert_true(loads_for_a_line(rig, "") > all);
	assert_true(loads_for_a_line(rig, "") > all);
}

static void a_read_that_fails_can_be_tried_again(void **state)
{
	struct file file = { .rig = *state, .sink = &values_sink };
	struct fake_source *fake = file.rig->fake;

	assert_int_equal(open_file(&file), 0);
	fake->failing_load = fake->loads + 300;
	assert_int_equal(read_on(&file), -EIO);
	fake->failing_load = 0;
	assert_int_equal(read_on(&file), 0);
	assert_int_equal(file.bytes.len, document_size(file.pipeline.producer.document));
	assert_contains(file.bytes.data, "\n149999\n150000\n");
	close_file(&file);
}

static sem_t has_rendered, may_render;

static void render_when_let(const struct render_job *job, struct buf *out)
{
	sem_post(&has_rendered);
	sem_wait(&may_render);
	sem_post(&may_render);
}

static bool is_any(struct request *request, void *context)
{
	return true;
}

static void work_stops_when_its_reader_has_gone(void **state)
{
	struct file file = { .rig = *state,
			     .sink = &(const struct sink){ .render = render_when_let } };
	struct request_list cancelled = TAILQ_HEAD_INITIALIZER(cancelled);
	struct request request = { .kind = REQUEST_OPEN };
	struct fake_source *fake = file.rig->fake;

	sem_init(&has_rendered, 0, 0);
	sem_init(&may_render, 0, 0);
	init_file(&file);
	pipeline_submit(&file.pipeline, &request);
	sem_wait(&has_rendered);
	pipeline_cancel(&file.pipeline, is_any, NULL, &cancelled);
	assert_ptr_equal(TAILQ_FIRST(&cancelled), &request);
	pipeline_close(&file.pipeline);
	sem_post(&may_render);
	sem_wait(&file.destroyed);
	assert_true(fake->loads < 3 * fake->cpus->blocks.count / 2);
}

static void an_answer_may_have_more_pieces_than_vectors(void **state)
{
	struct rig *rig = *state;
	struct iovec vectors[MAX_VECTORS];
	auto_buf struct buf all = { 0 }, joined = { 0 }, got = { 0 };
	struct readahead ahead;
	int count;

	readahead_init(&ahead, &rig->exec.buffers, 1);
	for (int i = 0; i < 3 * MAX_VECTORS; i++) {
		struct piece *piece = buffer_pool_take(&rig->exec.buffers, false);

		buf_printf(&piece->text, "%d ", i);
		buf_printf(&all, "%d ", i);
		readahead_append(&ahead, piece);
		readahead_mark_rendered(&ahead, piece);
	}
	count = readahead_gather(&ahead, 3, all.len - 5, vectors, &joined);
	for (int i = 0; i < count; i++)
		buf_add(&got, vectors[i].iov_base, vectors[i].iov_len);
	assert_int_equal(got.len, all.len - 5);
	assert_memory_equal(got.data, all.data + 3, got.len);
	readahead_reset(&ahead, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static void summarize(struct rig *rig, const char *path, const struct sink *sink, struct buf *out)
{
	struct file file = { .rig = rig, .path = path, .mode = READ_HISTORY, .sink = sink };

	assert_true(open_file(&file) >= 0);
	assert_int_equal(read_on(&file), 0);
	SWAP(*out, file.bytes);
	close_file(&file);
}

/* Each tick is a key of its own, so the first interval is past the limit on groups. */
static void a_summary_is_the_same_with_one_worker(void **state)
{
	const char *path = "every=110us/by=value/top=50";
	const struct sink *sink = summary_sinks[AS_TSV].periodic;
	struct rig *rig = *state, alone = { .fake = rig->fake };
	auto_buf struct buf expected = { 0 }, got = { 0 };

	assert_false(exec_start(&alone.exec, 1, 0, rig->fake->source.catalog, NULL));
	summarize(&alone, path, sink, &expected);
	exec_stop(&alone.exec);
	exec_deinit(&alone.exec);
	summarize(rig, path, sink, &got);
	assert_contains(expected.data, "[other]");
	assert_string_equal(got.data, expected.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_stateless_sink_is_made_again_wherever_it_is_read),
		TEST(an_ordered_sink_sees_each_event_once_and_in_order),
		TEST(a_reducer_makes_one_pass),
		TEST(a_summary_is_the_same_with_one_worker),
		TEST(stages_feed_each_other_and_give_what_they_kept_at_the_end),
		TEST(a_stage_follows_a_live_source),
		TEST(a_stage_that_fails_fails_the_open),
		TEST(a_spool_stays_within_frozen_max),
		TEST(a_saved_file_is_measured_once_for_each_version_and_view),
		TEST(a_read_that_fails_can_be_tried_again),
		TEST(work_stops_when_its_reader_has_gone),
		TEST(an_answer_may_have_more_pieces_than_vectors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
