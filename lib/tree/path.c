// SPDX-License-Identifier: LGPL-2.1-or-later
/* The tree by path, one whole file at a time, for a program that has no mount. */
#include "exec/copy.h"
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

struct wanted_file {
	const struct file_type *type;
	struct file_request request;
};

static int open_wanted(void *context, struct document **ret, struct error *error)
{
	const struct wanted_file *wanted = context;

	return file_open(wanted->type, &wanted->request, ret, error);
}

int file_copy(const struct file_type *type, const struct place *place, int fd, struct error *error)
{
	if (file_is_stream(type, place))
		return fail(error, -EINVAL, "%s never ends: open a reader on it", type->name);
	return document_copy(open_wanted, &(struct wanted_file){ type, { .place = place } },
			     place->instance->source->catalog, fd, error);
}
