// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * ask-together SOURCE PATH...: answers every PATH from one pass over one trace, and writes the
 * answers to the files 0, 1 and so on. If the paths are under start/, it starts that trace, and
 * prints a line once it is running.
 */
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>

#include "api/internal.h"
#include "base/file.h"
#include "exec/lockstep.h"
#include "tree/refusal.h"

#define MAX_PATHS 32

static struct place places[MAX_PATHS];
static struct question questions[MAX_PATHS];
static const struct sink *sinks[MAX_PATHS];
static int outputs[MAX_PATHS];
static sem_t woken;

static void post(void *context)
{
	sem_post(&woken);
}

static void await(struct waitable *waitable)
{
	waitable->wait(waitable, post, NULL);
	sem_wait(&woken);
	waitable->cancel(waitable);
}

static int add_question(struct tfv_source *source, const char *path, size_t index,
			struct error *error)
{
	struct place *place = &places[index];
	const struct file_type *type;
	char name[24];
	int err = path_find_file(&source->root, path, place, &type, error) ?:
			  file_refuses(type, place, false, error);

	if (err)
		return err;
	questions[index] = file_question(type, place);
	sinks[index] = file_sink(type, place);
	snprintf(name, sizeof(name), "%zu", index);
	outputs[index] = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	return outputs[index] < 0 ? fail_errno(error, last_errno(), "cannot create %s", name) : 0;
}

static int start_trace(size_t count, struct instance **ret, struct error *error)
{
	struct setup setup = { .reader = getpid(), .reader_fd = -1 };
	struct start *start = NULL;
	int err = plan_trace(places->instance, questions, count, &setup, error) ?:
			  start_begin(places->instance, &setup, &start, error);

	setup_deinit(&setup);
	if (err)
		return err;
	while ((err = start_result(start, ret, error)) == -EAGAIN)
		await(start_waitable(start));
	start_finish(start);
	return err;
}

static int write_answer(void *context, size_t index, const struct buf *text, struct error *error)
{
	return file_write_fd(outputs[index], text->data, text->len);
}

static int answer(struct instance *instance, size_t count, struct error *error)
{
	static struct executor executor = { .cores = 1 };
	struct worker worker = { .printer = printer_create(instance->source->catalog),
				 .executor = &executor };
	struct lockstep *lockstep = NULL;
	int more =
		lockstep_open(questions, sinks, count,
			      &(struct reader_request){ .instance = instance }, &lockstep, error);

	if (!more && instance_is_started(instance))
		dprintf(STDOUT_FILENO, "tracing\n");
	while (lockstep &&
	       ((more = lockstep_step(lockstep, &worker, write_answer, NULL, error)) > 0 ||
		more == -EAGAIN))
		if (more == -EAGAIN)
			await(lockstep_waitable(lockstep));
	lockstep_close(lockstep);
	batch_deinit(&worker.spare);
	reorderer_deinit(&worker.reorderer);
	merger_deinit(&worker.merger);
	printer_destroy(worker.printer);
	return more;
}

int main(int argc, char **argv)
{
	struct error *error = api_error();
	struct instance *instance = NULL;
	struct tfv_source *source = NULL;
	size_t count = argc - 2;
	int err;

	if (argc < 3 || count > MAX_PATHS)
		return 2;
	sem_init(&woken, 0, 0);
	err = tfv_source_open(argv[1], &source);
	for (size_t i = 0; !err && i < count; i++)
		err = add_question(source, argv[2 + i], i, error);
	if (!err && places->instance->is_template)
		err = start_trace(count, &instance, error);
	if (!err)
		err = answer(instance ?: places->instance, count, error);
	if (err)
		fprintf(stderr, "%s\n", error->message);
	instance_unref(instance);
	for (size_t i = 0; i < count; i++)
		place_deinit(&places[i]);
	tfv_source_close(source);
	return !!err;
}
