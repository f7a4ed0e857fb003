// SPDX-License-Identifier: LGPL-2.1-or-later
/* The tree by path, one whole file at a time, for a program that has no mount. */
#include "base/file.h"
#include "tree/files.h"

int file_find(const struct place *root, const char *path, struct place *place,
	      const struct file_type **type, struct error *error)
{
	auto_free char *copy = strdup(path);
	char *rest = copy, *name = strsep(&rest, "/");
	int err = copy ? 0 : fail_no_memory(error);

	*place = place_copy(root);
	for (; rest && !err; name = strsep(&rest, "/")) {
		struct place inner;

		if (!*name)
			continue;
		err = place_enter(place, name, &inner, error);
		place_deinit(place);
		*place = inner;
	}
	if (!err && !(*type = file_type_find(place, name)))
		err = fail(error, -ENOENT, "%s: there is no such file", path);
	if (err)
		place_deinit(place);
	return err;
}

/* Renders every piece, and writes it to *@fd unless that is NULL. */
static int run_through(struct document *document, struct printer *printer, const int *fd,
		       struct error *error)
{
	struct piece piece = { 0 };
	int more;

	do {
		more = document_fetch(document, PIECE_SIZE, &piece);
		if (more > 0)
			more = document_render(document, &piece, printer) ?: 1;
		if (more > 0 && fd)
			more = file_write_fd(*fd, piece.text.data, piece.text.len) ?: 1;
	} while (more > 0);
	piece_deinit(&piece);
	return more ? fail_errno(error, more, "cannot copy the trace") : 0;
}

int file_copy(const struct file_type *type, const struct place *place, int fd, struct error *error)
{
	struct document *document = NULL;
	struct printer *printer;
	int err;

	if (file_is_stream(type, place))
		return fail(error, -EINVAL, "%s never ends: open a reader on it", type->name);
	printer = printer_create(place->instance->source->catalog);
	err = printer ? file_open(type, place, &document, error) : fail_no_memory(error);
	err = err ?: run_through(document, printer, NULL, error);
	err = err ?: document_finish(document, error);
	err = err ?: run_through(document, printer, &fd, error);
	document_destroy(document);
	printer_destroy(printer);
	return err;
}
