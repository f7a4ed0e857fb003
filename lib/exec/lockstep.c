// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/lockstep.h"

struct lockstep {
	struct pass *pass;
	ARRAY(struct document *) documents;
	struct piece piece;
};

/* Where one document's text goes. */
struct output {
	answer_writer *write;
	void *context;
	size_t index;
};

static int add_document(struct lockstep *lockstep, const struct question *question,
			const struct sink *sink, struct error *error)
{
	struct document *document;
	struct stage *stages;
	int more;

	if (!array_reserve(&lockstep->documents, 1))
		return fail_no_memory(error);
	more = document_open(pass_request(lockstep->pass, question), sink, &document, error);
	if (more)
		return more;
	array_put(&lockstep->documents, document);
	more = plan_stages(question, document_reader(document), &stages, error);
	if (more)
		return more;
	document_set_stages(document, stages);
	/* The document's text is spooled or streamed, so it needs no cache of indexes. */
	do
		more = document_prepare(document, NULL, error);
	while (more > 0);
	return more;
}

int lockstep_open(const struct question *questions, const struct sink *const *sinks, size_t count,
		  const struct reader_request *base, struct lockstep **ret, struct error *error)
{
	struct lockstep *lockstep = calloc(1, sizeof(*lockstep));
	int err;

	if (!lockstep)
		return fail_no_memory(error);
	err = pass_open(questions, count, base, &lockstep->pass, error);
	for (size_t i = 0; !err && i < count; i++)
		err = add_document(lockstep, &questions[i], sinks[i], error);
	if (err)
		lockstep_close(lockstep);
	else
		*ret = lockstep;
	return err;
}

void lockstep_close(struct lockstep *lockstep)
{
	if (!lockstep)
		return;
	buf_deinit(&lockstep->piece.text);
	range_deinit(&lockstep->piece.range);
	batch_deinit(&lockstep->piece.batch);
	array_deinit(&lockstep->piece.positions);
	array_for_each(document, &lockstep->documents)
		document_destroy(*document);
	array_deinit(&lockstep->documents);
	pass_close(lockstep->pass);
	free(lockstep);
}

static int make_piece(struct document *document, struct piece *piece, struct worker *worker,
		      struct error *error)
{
	int err = document_merge(document, piece, worker);

	while (!err && piece->turn != TURN_COUNT) {
		err = document_digest(document, piece, worker);
		if (!err)
			err = document_take_turn(document, piece, worker, error);
	}
	return err ?: document_render(document, piece, worker, error);
}

/* Makes every piece that can be cut now. With no @output, they are only measured. */
static int make_pieces(struct document *document, struct piece *piece, struct worker *worker,
		       const struct output *output, struct error *error)
{
	int more;

	while ((more = document_cut(document, RANGE_SIZE, piece, worker)) > 0) {
		int err = make_piece(document, piece, worker, error);

		if (!err && output && piece->text.len)
			err = output->write(output->context, output->index, &piece->text, error);
		if (err)
			return err;
	}
	return more == -EAGAIN ? 0 : more;
}

static int catch_up(struct document *document, struct piece *piece, struct worker *worker,
		    bool has_ended, const struct output *output, struct error *error)
{
	int err;

	if (document_is_endless(document))
		return make_pieces(document, piece, worker, output, error);
	err = make_pieces(document, piece, worker, NULL, error);
	if (err || !has_ended)
		return err;
	err = document_finish(document, error);
	if (err)
		return err;
	return make_pieces(document, piece, worker, output, error);
}

int lockstep_step(struct lockstep *lockstep, struct worker *worker, answer_writer *write,
		  void *context, struct error *error)
{
	int more = pass_advance(lockstep->pass);

	if (more == -EAGAIN)
		return more;
	if (more < 0)
		return fail_errno(error, more, "cannot read the trace");
	for (size_t i = 0; i < lockstep->documents.count; i++) {
		struct error cause = { "" };
		int err = catch_up(lockstep->documents.items[i], &lockstep->piece, worker, !more,
				   &(struct output){ write, context, i }, &cause);

		if (err && *cause.message)
			return fail(error, err, "%s", cause.message);
		if (err)
			return fail_errno(error, err, "cannot read the trace");
	}
	return more;
}

struct waitable *lockstep_waitable(struct lockstep *lockstep)
{
	return pass_waitable(lockstep->pass);
}
