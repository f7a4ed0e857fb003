// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/name_file.h"

#include "decode/symbols/object_notes.h"
#include "source/recording/frame.h"
#include "source/saved/saved.h"

int name_file_init(struct name_file *file)
{
	*file = (struct name_file){ .lines = LINE_FILE_CLOSED, .objects = objects_create() };
	pthread_mutex_init(&file->lock, NULL);
	return file->objects ? 0 : -ENOMEM;
}

void name_file_deinit(struct name_file *file)
{
	line_file_close(&file->lines);
	objects_unref(file->objects);
}

static int take_lines(void *context, const char *text)
{
	struct name_file *file = context;

	return object_notes_load(file->objects, text, "", &file->room);
}

int name_file_update(struct name_file *file, int dir, uint64_t *stamp)
{
	int err;

	guard(&file->lock);
	err = line_file_refresh(&file->lines, dir, RECORDING_NAMES_FILE);
	if (line_file_is_unread(&file->lines))
		file->room = OBJECT_NOTES_MAX_OFFSETS;
	if (!err)
		err = line_file_read(&file->lines, take_lines, file);
	*stamp = stamp_add(file->lines.inode, file->lines.offset);
	return err == -ENOENT ? 0 : err;
}
