// SPDX-License-Identifier: LGPL-2.1-or-later
#include <sys/eventfd.h>

#include "api/internal.h"
#include "tree/opening.h"

static int open_reader(struct tfv_reader *reader, const struct place *place,
		       const struct file_type *type, unsigned int flags)
{
	struct opening opening;
	int err;

	opening_init(&opening, type, place,
		     (struct opener){ .pid = getpid(),
				      .fd = -1,
				      .asks_about_tasks = !(type->abilities & TAKES_GROUPS) });
	err = opening_run(&opening, NULL, NULL, api_error());
	opening.request.flags |= flags;
	if (!err)
		err = reader_open(&opening.request, &reader->reader, api_error());
	if (!err)
		err = plan_stages(&opening.question, reader->reader, &reader->stages, api_error());
	opening_deinit(&opening);
	return err;
}

int api_reader_start(struct tfv_reader *reader, const struct place *place,
		     const struct file_type *type, unsigned int flags)
{
	reader->event.reader = reader;
	reader->ready = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
	if (reader->ready < 0)
		return fail_errno(api_error(), last_errno(), "cannot create an eventfd");
	reader->printer = printer_create(place->instance->source->catalog);
	if (!reader->printer)
		return fail_no_memory(api_error());
	return open_reader(reader, place, type, flags);
}

void api_reader_deinit(struct tfv_reader *reader)
{
	batch_deinit(&reader->batch);
	batch_deinit(&reader->spare);
	stages_destroy(reader->stages);
	reader_close(reader->reader);
	printer_destroy(reader->printer);
	buf_deinit(&reader->text);
	buf_deinit(&reader->task_value.text);
	stack_deinit(&reader->stack);
	close_guarded(&reader->ready);
}

static int start(struct tfv_reader *reader, const char *path, const struct place *place,
		 const struct file_type *type)
{
	reader->ready = -1;
	if (type->sink != &text_sink && type->sink != &json_sink)
		return fail(api_error(), -EINVAL, "%s: expected events, history or backward", path);
	return api_reader_start(reader, place, type, json_sink.reader_flags);
}

int tfv_reader_open(struct tfv_source *source, const char *path, struct tfv_reader **ret)
{
	const struct file_type *type;
	struct tfv_reader *reader;
	struct place place;
	int err = api_find_file(source, path, &place, &type);

	if (err)
		return err;
	reader = calloc(1, sizeof(*reader));
	err = reader ? start(reader, path, &place, type) : fail_no_memory(api_error());
	place_deinit(&place);
	if (err)
		tfv_reader_close(reader);
	else
		*ret = reader;
	return err;
}

void tfv_reader_close(struct tfv_reader *reader)
{
	if (!reader)
		return;
	api_reader_deinit(reader);
	free(reader);
}

static void wake(void *context)
{
	eventfd_write(((struct tfv_reader *)context)->ready, 1);
}

/* A stage cannot go back, so nothing follows its failure. */
static int next_batch(struct tfv_reader *reader)
{
	int more, err;

	if (reader->has_ended) {
		batch_clear(&reader->batch);
		return reader->err;
	}
	more = reader_next(reader->reader, RANGE_SIZE, &reader->batch);
	if (more < 0 || !reader->stages)
		return more;
	if (!more)
		reader->batch.symtab = symtab_ref(reader_symtab(reader->reader));
	err = stages_process(reader->stages, &reader->batch, !more, &reader->spare);
	if (err)
		batch_clear(&reader->batch);
	reader->has_ended = err || stages_have_ended(reader->stages);
	reader->err = err;
	return err ?: 1;
}

/* The reader's descriptor is always readable, except between an -EAGAIN and the next wake-up. */
int api_reader_refill(struct tfv_reader *reader)
{
	int more = next_batch(reader);
	eventfd_t count;

	reader->next = 0;
	if (reader->batch.count)
		printer_use(reader->printer, reader->batch.symtab, NULL);
	if (more == -EAGAIN) {
		eventfd_read(reader->ready, &count);
		reader_waitable(reader->reader)
			->wait(reader_waitable(reader->reader), wake, reader);
	} else if (reader->is_waiting) {
		wake(reader);
	}
	reader->is_waiting = more == -EAGAIN;
	if (more < 0 && more != -EAGAIN)
		return fail_errno(api_error(), more, "cannot read the trace");
	return more;
}

int tfv_reader_next(struct tfv_reader *reader, const struct tfv_event **ret)
{
	while (reader->next == reader->batch.count) {
		int more = api_reader_refill(reader);

		if (more <= 0)
			return more;
	}
	reader->event.item = reader->batch.items[reader->next++];
	*ret = &reader->event;
	return 1;
}

int tfv_reader_each(struct tfv_reader *reader,
		    int (*visit)(const struct tfv_event *event, void *context), void *context)
{
	const struct tfv_event *event;
	int more;

	while ((more = tfv_reader_next(reader, &event)) > 0) {
		int stop = visit(event, context);

		if (stop)
			return stop;
	}
	return more;
}

int tfv_reader_fd(const struct tfv_reader *reader)
{
	return reader->ready;
}
