// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <stdio.h>

#include "base/file.h"
#include "program/access.h"
#include "program/debuginfod.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
/* The whole file is read for this, perhaps while samples wait to be drained. */
#define MAX_CHECKSUMMED_SIZE (256 * MIB)
#define MAX_EMBEDDED_SIZE (64 * MIB)
#define CHUNK_SIZE (64 * KIB)

struct search {
	const struct elf_file *program;
	const char *link; /* the debuglink's name, or NULL */
	GElf_Word checksum;
	int root;	   /* of the process, or -1 */
	const char *symfs; /* or NULL */
	struct elf_file *found;
};

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	auto_free uint8_t *chunk = malloc(CHUNK_SIZE);
	uint32_t checksum = 0;

	if (!chunk || file->stamp.size > MAX_CHECKSUMMED_SIZE)
		return false;
	for (uint64_t offset = 0; offset < file->stamp.size; offset += CHUNK_SIZE) {
		ssize_t len = file_read_at(file->fd, chunk, CHUNK_SIZE, offset);

		if (len <= 0)
			return false;
		checksum = lzma_crc32(chunk, len, checksum);
	}
	return checksum == wanted;
}

static bool belongs(const struct search *search, const struct elf_file *file)
{
	const struct elf_file *program = search->program;

	/* A debuglink can have the program's own name. */
	if (file_stamp_has_same_content(&file->stamp, &program->stamp))
		return false;
	if (program->build_id.size && file->build_id.size)
		return build_id_matches(&program->build_id, &file->build_id);
	return search->link && has_checksum(file, search->checksum);
}

/* Takes @handle, which may be an error. */
static bool try_handle(const struct search *search, int handle)
{
	auto_close int taken = handle;

	if (elf_file_open(taken, search->found))
		return false;
	if (belongs(search, search->found))
		return true;
	elf_file_close(search->found);
	return false;
}

/* The same, if @program's owner could read the file: see access.h. */
static bool try_for(const struct search *search, const struct file_stamp *program, int handle)
{
	auto_close int taken = handle;

	return handle >= 0 && access_is_open_to(program, search->root, handle) &&
	       try_handle(search, take_fd(&taken));
}

/* Outside its own root, a process is nobody, even if it is root within. */
static bool try_path(const struct search *search, const char *path)
{
	const struct file_stamp *program = &search->program->stamp;

	return (search->symfs && try_handle(search, handle_open(0, "%s%s", search->symfs, path))) ||
	       try_for(search, program, handle_open_in_root(search->root, path, 0)) ||
	       try_for(search, search->root < 0 ? program : NULL, handle_open(0, "%s", path));
}

static bool try_build_id(const struct search *search)
{
	char id[BUILD_ID_PATH_SIZE], path[PATH_MAX];

	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%s.debug",
		 build_id_path(&search->program->build_id, id));
	return search->program->build_id.size && try_path(search, path);
}

/* The places are gdb's. */
static bool try_link(const struct search *search, const char *program_path)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(program_path, '/');
	char path[PATH_MAX];

	for (size_t i = 0; search->link && slash && i < ARRAY_SIZE(places); i++)
		if (snprintf(path, sizeof(path), "%s%.*s%s/%s", places[i].before,
			     (int)(slash - program_path), program_path, places[i].after,
			     search->link) < PATH_MAX &&
		    try_path(search, path))
			return true;
	return false;
}

static const char *read_link(const struct elf_file *program, GElf_Word *checksum)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(program, ".gnu_debuglink", &header);
	Elf_Data *data = elf_section_read(section, &(struct elf_budget){ .left = PATH_MAX });
	size_t room;

	if (!data || data->d_size <= sizeof(*checksum))
		return NULL;
	room = data->d_size - sizeof(*checksum);
	*checksum = load_u32(program->abi, (const char *)data->d_buf + room);
	return memchr(data->d_buf, '\0', room) && !strchr(data->d_buf, '/') ? data->d_buf : NULL;
}

bool debug_file_open(struct program_file *file, const struct elf_file *program, bool may_fetch,
		     struct elf_file *ret)
{
	auto_close int root = handles_get(&file->handles, HANDLE_DIRECTORY);
	struct search search = { program, .root = root, .symfs = file->search.symfs, .found = ret };

	search.link = read_link(program, &search.checksum);
	if (try_build_id(&search) || try_link(&search, file->path))
		return true;
	return may_fetch &&
	       try_handle(&search, debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &program->build_id));
}

bool debug_file_open_for_path(const char *path, const struct elf_file *program,
			      struct elf_file *ret)
{
	struct search search = { program, .root = -1, .found = ret };

	search.link = read_link(program, &search.checksum);
	return try_build_id(&search) || try_link(&search, path);
}

bool debug_file_open_embedded(const struct elf_file *program, struct elf_file *ret)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(program, ".gnu_debugdata", &header);
	Elf_Data *data =
		elf_section_read(section, &(struct elf_budget){ .left = MAX_EMBEDDED_SIZE });
	auto_buf struct buf image = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result;

	if (!data)
		return false;
	result = lzma_stream_decoder(&stream, 2 * MAX_EMBEDDED_SIZE, 0);
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (result == LZMA_OK && image.len < MAX_EMBEDDED_SIZE &&
	       buf_reserve(&image, CHUNK_SIZE)) {
		stream.next_out = (uint8_t *)image.data + image.len;
		stream.avail_out = CHUNK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		image.len = stream.total_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END &&
	       !elf_file_open_image((struct bytes){ (uint8_t *)image.data, image.len }, ret);
}
