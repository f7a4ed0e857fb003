// SPDX-License-Identifier: LGPL-2.1-or-later
#include "api/internal.h"
#include "base/file.h"
#include "source/open.h"

struct error *api_error(void)
{
	static __thread struct error error;

	return &error;
}

const char *tfv_last_error(void)
{
	return api_error()->message;
}

int tfv_source_open(const char *path, struct tfv_source **ret)
{
	struct tfv_source *source = calloc(1, sizeof(*source));
	int err;

	if (source)
		source->log = error_log_create(NULL);
	if (source && source->log)
		err = source_open(path, &(struct live_options){ 0 }, source->log, &source->source,
				  api_error());
	else
		err = fail_no_memory(api_error());
	if (err)
		tfv_source_close(source);
	else
		*ret = source;
	return err;
}

void tfv_source_close(struct tfv_source *source)
{
	if (!source)
		return;
	source_destroy(source->source);
	error_log_destroy(source->log);
	free(source);
}

int api_find_file(struct tfv_source *source, const char *path, struct place *place,
		  const struct file_type **type)
{
	auto_free char *copy = strdup(path);
	char *rest = copy, *name = strsep(&rest, "/");
	int err = copy ? 0 : fail_no_memory(api_error());

	*place = place_root(source->source->root);
	for (; rest && !err; name = strsep(&rest, "/")) {
		struct place inner;

		if (!*name)
			continue;
		err = place_enter(place, name, &inner, api_error());
		place_deinit(place);
		*place = inner;
	}
	if (!err && !(*type = file_type_find(place, name)))
		err = fail(api_error(), -ENOENT, "%s: there is no such file", path);
	if (err)
		place_deinit(place);
	return err;
}

/* Renders every piece, and writes it to @fd unless that is negative. */
static int run_through(struct document *document, struct printer *printer, int fd)
{
	struct piece piece = { 0 };
	int more;

	do {
		more = document_fetch(document, PIECE_SIZE, &piece);
		if (more > 0)
			more = document_render(document, &piece, printer) ?: 1;
		if (more > 0 && fd >= 0)
			more = file_write_fd(fd, piece.text.data, piece.text.len) ?: 1;
	} while (more > 0);
	piece_deinit(&piece);
	return more ? fail_errno(api_error(), more, "cannot copy the trace") : 0;
}

int tfv_source_copy(struct tfv_source *source, const char *path, int fd)
{
	struct document *document = NULL;
	const struct file_type *type;
	struct printer *printer;
	struct place place;
	int err = fd < 0 ? fail_errno(api_error(), -EBADF, "cannot copy the trace") :
			   api_find_file(source, path, &place, &type);

	if (err)
		return err;
	printer = printer_create(source->source->catalog);
	if (file_is_stream(type, &place))
		err = fail(api_error(), -EINVAL, "%s never ends: open a reader on it", path);
	else
		err = printer ? file_open(type, &place, &document, api_error()) :
				fail_no_memory(api_error());
	err = err ?: run_through(document, printer, -1);
	err = err ?: document_finish(document, api_error());
	err = err ?: run_through(document, printer, fd);
	document_destroy(document);
	printer_destroy(printer);
	place_deinit(&place);
	return err;
}
