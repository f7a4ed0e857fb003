// SPDX-License-Identifier: LGPL-2.1-or-later
#include "api/internal.h"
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
	if (err) {
		tfv_source_close(source);
		return err;
	}
	source->root = place_root(source->source->root);
	*ret = source;
	return 0;
}

void tfv_source_close(struct tfv_source *source)
{
	if (!source)
		return;
	place_deinit(&source->root);
	source_destroy(source->source);
	error_log_destroy(source->log);
	free(source);
}

int tfv_source_copy(struct tfv_source *source, const char *path, int fd)
{
	const struct file_type *type;
	struct place place;
	int err = file_find(&source->root, path, &place, &type, api_error());

	if (err)
		return err;
	err = file_copy(type, &place, fd, api_error());
	place_deinit(&place);
	return err;
}
