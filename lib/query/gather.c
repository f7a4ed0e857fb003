// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/gather.h"

#include "log/captured.h"

struct gathered_cpu {
	struct captured_stream *captured; /* the set owns it */
	struct block *latest;		  /* a reference */
	struct block *sequel;		  /* a reference: it may have the stack of the last event */
};

struct gatherer {
	struct reader *reader;
	struct range range;
	struct stream_set set;
	ARRAY(struct gathered_cpu) cpus;
};

static int add_streams(struct gatherer *gatherer, struct error *error)
{
	const struct stream_set *followed = reader_streams(gatherer->reader);
	struct store *store = &reader_instance(gatherer->reader)->source->store;
	int err = array_reserve(&gatherer->cpus, followed->count) ? 0 : fail_no_memory(error);

	gatherer->set = (struct stream_set){ .layout = followed->layout,
					     .clock = followed->clock,
					     .clock_epoch = followed->clock_epoch,
					     .now = followed->now };
	for (size_t i = 0; !err && i < followed->count; i++) {
		struct captured_stream *captured =
			captured_stream_create(store, followed->streams[i]->cpu);

		array_put(&gatherer->cpus, (struct gathered_cpu){ .captured = captured });
		err = stream_set_add(&gatherer->set, captured_stream_base(captured), error);
	}
	return err;
}

int gatherer_create(struct reader_request request, struct gatherer **ret, struct error *error)
{
	struct gatherer *gatherer = calloc(1, sizeof(*gatherer));
	int err;

	if (!gatherer)
		return fail_no_memory(error);
	request.mode = READ_FOLLOW;
	request.flags = READER_IS_AWAITED | READER_LOOKS_AHEAD;
	err = reader_open(&request, &gatherer->reader, error) ?: add_streams(gatherer, error);
	if (err)
		gatherer_destroy(gatherer);
	else
		*ret = gatherer;
	return err;
}

void gatherer_destroy(struct gatherer *gatherer)
{
	if (!gatherer)
		return;
	array_for_each(cpu, &gatherer->cpus) {
		block_unref(cpu->latest);
		block_unref(cpu->sequel);
	}
	array_deinit(&gatherer->cpus);
	stream_set_deinit(&gatherer->set);
	range_deinit(&gatherer->range);
	reader_close(gatherer->reader);
	free(gatherer);
}

static int keep_run(struct gatherer *gatherer, const struct run *run, struct error *error)
{
	struct gathered_cpu *cpu = &gatherer->cpus.items[run->stream];
	bool is_new = run->block != cpu->latest;

	if (is_new) {
		block_unref(take_ptr(cpu->sequel));
		block_unref(cpu->latest);
		cpu->latest = block_ref(run->block);
	}
	array_for_each(sequel, &gatherer->range.outlook.sequels)
		if (sequel->block == run->block && !cpu->sequel)
			cpu->sequel = block_ref(sequel->next);
	return is_new ? captured_stream_add(cpu->captured, block_ref(run->block), error) : 0;
}

int gatherer_step(struct gatherer *gatherer, struct error *error)
{
	int more = reader_cut(gatherer->reader, RANGE_SIZE, &gatherer->range), err = 0;

	if (more < 0)
		return more == -EAGAIN ? more : fail_errno(error, more, "cannot read the trace");
	array_for_each(run, &gatherer->range.runs)
		err = err ?: keep_run(gatherer, run, error);
	array_for_each(cpu, &gatherer->cpus)
		if (!err && !more && cpu->sequel)
			err = captured_stream_add(cpu->captured, take_ptr(cpu->sequel), error);
	return err ?: more;
}

struct waitable *gatherer_waitable(struct gatherer *gatherer)
{
	return reader_waitable(gatherer->reader);
}

void gatherer_hand_over(struct gatherer *gatherer, struct reader_request *request)
{
	request->moment = gatherer->set.now;
	request->streams = &gatherer->set;
	request->progress = NULL;
}
