// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/format_file.h"

#include "base/file.h"
#include "base/parse.h"
#include "source/recording/frame.h"
#include "source/saved/saved.h"

#define FORMATS_MAX_SIZE (256 * MIB)

void format_file_init(struct format_file *file, int dir, struct catalog *catalog)
{
	*file = (struct format_file){ .dir = dir, .catalog = catalog };
	pthread_mutex_init(&file->lock, NULL);
}

void format_file_deinit(struct format_file *file)
{
	array_deinit(&file->generations);
}

static int read_rest(const struct format_file *file, struct buf *out)
{
	auto_close int fd = file_open_beneath(file->dir, RECORDING_FORMATS_FILE);

	if (fd < 0)
		return fd;
	if (lseek(fd, (off_t)file->loaded, SEEK_SET) < 0)
		return last_errno();
	return file_read_fd(fd, FORMATS_MAX_SIZE - file->loaded, out);
}

/* Each is "SYSTEM LENGTH\n" and its text. The last may not be whole yet. */
static int load_rest(struct format_file *file, struct error *error)
{
	auto_buf struct buf text = { 0 };
	int err = read_rest(file, &text);

	if (err == -ENOENT)
		return 0;
	if (err)
		return fail_errno(error, err, "cannot read the recording's formats");
	for (size_t at = 0; at < text.len;) {
		char *system = text.data + at, *space = strchr(system, ' ');
		const char *format = space ? space + 1 : "";
		uint64_t len;

		if (!space || !parse_digits(&format, 10, &len) || *format++ != '\n' ||
		    len > (size_t)(text.data + text.len - format))
			break;
		*space = '\0';
		if (!array_reserve(&file->generations, 1))
			return fail_no_memory(error);
		err = catalog_add(file->catalog, system, format, len, NULL, error);
		if (err && err != -EINVAL)
			return err;
		array_put(&file->generations, catalog_generation(file->catalog));
		file->loaded += format + len - system;
		at = format + len - text.data;
	}
	return 0;
}

int format_file_update(struct format_file *file, struct error *error)
{
	uint64_t stamp = stamp_add_path(0, file->dir, RECORDING_FORMATS_FILE);
	int err;

	guard(&file->lock);
	err = stamp && stamp == file->stamp ? 0 : load_rest(file, error);
	if (err)
		return err;
	file->stamp = stamp;
	return (int)file->generations.count;
}

uint32_t format_file_generation(struct format_file *file, uint32_t count)
{
	guard(&file->lock);
	count = MIN(count, file->generations.count);
	return count ? file->generations.items[count - 1] : 0;
}
