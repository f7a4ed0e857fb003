// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/program_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/pid_namespace.h"
#include "program/access.h"
#include "program/debuginfod.h"

/* overlayfs may put the number of a layer in the bits above these. */
#define OVERLAY_INODE_MASK ((UINT64_C(1) << 48) - 1)

/* A perf.data's times of day are reckoned from its end, and are late by what perf did last. */
#define MAX_LATENESS (60 * SEC)

/* How we came by a file, which says what it takes to believe in it. */
enum route {
	BY_MAPPING, /* a process has it mapped now */
	BY_PATH,
	BY_SYMFS, /* the user vouches for it */
	BY_BUILD_ID,
};

struct search {
	struct program_file *file;
	struct file_clues clues;
	struct elf_file *found;
	int err;
	bool has_false_build_id;
};

struct program_file *program_file_create(const struct mapped_file *mapping,
					 const struct file_search *search)
{
	struct program_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	file->refs = 1;
	handles_init(&file->handles);
	pthread_mutex_init(&file->lock, NULL);
	file->path = strdup(mapping->path);
	file->search = *search;
	file->search.symfs = search->symfs ? strdup(search->symfs) : NULL;
	file->clues = (struct file_clues){ .pid = mapping->pid,
					   .start = mapping->start,
					   .end = mapping->end,
					   .device = makedev(mapping->major, mapping->minor),
					   .inode = mapping->inode,
					   .generation = mapping->generation,
					   .mapped_at = mapping->mapped_at,
					   .listed_at = mapping->listed_at,
					   .build_id = build_id_from(mapping->build_id) };
	if (file->path && (file->search.symfs || !search->symfs))
		return file;
	program_file_unref(file);
	return NULL;
}

struct program_file *program_file_ref(struct program_file *file)
{
	file->refs++;
	return file;
}

void program_file_unref(struct program_file *file)
{
	if (!file || --file->refs)
		return;
	handles_deinit(&file->handles);
	free((char *)file->search.symfs);
	free(file->path);
	free(file);
}

struct file_clues program_file_clues(struct program_file *file)
{
	guard(&file->lock);
	return file->clues;
}

/* stat() gives a subvolume's device on btrfs, and on overlayfs one that is made up. */
static bool has_same_inode(const struct file_clues *clues, const struct elf_file *file)
{
	struct statfs filesystem;
	long generation = 0;

	/* A number is soon given to another file, but with another generation. */
	if (clues->generation && !ioctl(file->fd, FS_IOC_GETVERSION, &generation) &&
	    memcmp(&generation, &(uint32_t){ clues->generation }, sizeof(uint32_t)) != 0)
		return false;
	if (file->stamp.device == clues->device)
		return file->stamp.inode == clues->inode;
	if (fstatfs(file->fd, &filesystem))
		return false;
	if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC)
		return !((file->stamp.inode ^ clues->inode) & OVERLAY_INODE_MASK);
	return (uint32_t)filesystem.f_type == BTRFS_SUPER_MAGIC && !major(clues->device) &&
	       file->stamp.inode == clues->inode;
}

/*
 * A writer can set mtime back, but not ctime. Deleting or renaming a file sets ctime too, so that
 * alone does not count against one that is still mapped.
 */
static bool is_written_since(const struct file_stamp *stamp, uint64_t time, enum route route)
{
	return time && stamp->changed_at > time &&
	       (route != BY_MAPPING || stamp->written_at > time);
}

/* perf lists build-ids as it ends. For a file that was replaced before then, it has the new one's.
 */
static bool came_before_listing(const struct file_clues *clues, const struct elf_file *file)
{
	const struct file_stamp *stamp = &file->stamp;

	if (stamp->device != clues->device || stamp->changed_at > clues->listed_at ||
	    stamp->changed_at + MAX_LATENESS < clues->mapped_at)
		return false;
	return !has_same_inode(clues, file) ||
	       is_written_since(stamp, clues->mapped_at, BY_MAPPING);
}

static bool is_the_one(const struct file_clues *clues, const struct elf_file *file,
		       enum route route)
{
	if (clues->build_id.size || route == BY_BUILD_ID)
		return build_id_matches(&clues->build_id, &file->build_id);
	if (clues->is_found)
		return file_stamp_has_same_content(&clues->stamp, &file->stamp);
	if (route == BY_SYMFS)
		return true;
	return has_same_inode(clues, file) &&
	       !is_written_since(&file->stamp, clues->mapped_at, route);
}

/* The path of a file that was found before may since have become a link to any of its build-id. */
static bool is_out_of_reach(const struct search *search)
{
	const struct file_clues *clues = &search->clues;
	auto_close int root = handles_get(&search->file->handles, HANDLE_DIRECTORY);

	return clues->is_found &&
	       !file_stamp_has_same_content(&clues->stamp, &search->found->stamp) &&
	       !access_is_open_to(&clues->stamp, root, search->found->fd);
}

/* Takes @handle, which may be an error. */
static bool try_handle(struct search *search, enum route route, int handle)
{
	auto_close int taken = handle;
	int err = elf_file_open(taken, search->found);
	bool is_right;

	if (is_shortage(err))
		search->err = err;
	if (err)
		return false;
	is_right = is_the_one(&search->clues, search->found, route) &&
		   (route != BY_PATH || !is_out_of_reach(search));
	if (is_right && route == BY_PATH)
		search->has_false_build_id = came_before_listing(&search->clues, search->found);
	if (!is_right || search->has_false_build_id) {
		if ((route == BY_PATH || route == BY_SYMFS) &&
		    (search->clues.build_id.size || search->clues.inode))
			search->err = -ESTALE;
		elf_file_close(search->found);
		return false;
	}
	if (search->file->search.is_live)
		handles_put(&search->file->handles, HANDLE_FILE, taken);
	return true;
}

/* Another mount namespace may have our root directory, and other files below it. */
static bool is_our_root(int root)
{
	auto_close int ours = handle_open(O_DIRECTORY, "/");
	struct file_stamp a, b;

	return file_stamp_read(ours, &a) && file_stamp_read(root, &b) && a.mount == b.mount &&
	       a.device == b.device && a.inode == b.inode;
}

/* map_files takes root, and the other two do not. */
static bool try_process(struct search *search)
{
	const struct file_clues *clues = &search->clues;
	struct program_file *file = search->file;
	const char *proc = proc_directory();
	auto_close int root = handle_open(O_DIRECTORY, "%s/%d/root", proc, clues->pid);

	if (!try_handle(search, BY_MAPPING,
			handle_open(0, "%s/%d/map_files/%" PRIx64 "-%" PRIx64, proc, clues->pid,
				    clues->start, clues->end)) &&
	    !try_handle(search, BY_PATH, handle_open_in_root(root, file->path, 0)) &&
	    !try_handle(search, BY_MAPPING, handle_open(0, "%s/%d/exe", proc, clues->pid)))
		return false;
	if (!is_our_root(root))
		handles_put(&file->handles, HANDLE_DIRECTORY, root);
	return true;
}

static bool try_paths(struct search *search)
{
	const char *path = search->file->path, *symfs = search->file->search.symfs;
	bool is_live = search->file->search.is_live;

	if (*path != '/')
		return false;
	if (is_live &&
	    (try_handle(search, BY_MAPPING, handles_get(&search->file->handles, HANDLE_FILE)) ||
	     try_process(search)))
		return true;
	if (symfs &&
	    (try_handle(search, is_live ? BY_BUILD_ID : BY_SYMFS,
			handle_open(0, "%s%s", symfs, path)) ||
	     try_handle(search, BY_BUILD_ID, handle_open(0, "%s%s", symfs, strrchr(path, '/')))))
		return true;
	return try_handle(search, BY_PATH, handle_open(0, "%s", path));
}

/* Each process of our word size has the same vdso as we have, and only theirs lie as high. */
static bool try_own_vdso(struct search *search)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	bool has_our_word_size = (search->clues.end > UINT32_MAX) == (sizeof(long) == 8);

	if (!header || strcmp(search->file->path, "[vdso]") != 0 ||
	    elf_file_open_image((struct bytes){ (const uint8_t *)header,
						header->e_shoff + (size_t)header->e_shnum *
									  header->e_shentsize },
				search->found))
		return false;
	if ((search->file->search.is_live && has_our_word_size) ||
	    build_id_matches(&search->clues.build_id, &search->found->build_id))
		return true;
	elf_file_close(search->found);
	return false;
}

/* perf record keeps the files that it has met in ~/.debug, and perf archive packs that up. */
static bool try_perf_cache(struct search *search, const char *top, const char *below)
{
	char id[BUILD_ID_PATH_SIZE];

	return top && try_handle(search, BY_BUILD_ID,
				 handle_open(0, "%s%s/.build-id/%s/%s", top, below,
					     build_id_path(&search->clues.build_id, id),
					     *search->file->path == '[' ? "vdso" : "elf"));
}

static bool try_build_id(struct search *search)
{
	const struct file_search *options = &search->file->search;

	if (!search->clues.build_id.size || options->is_live || search->has_false_build_id)
		return false;
	if (try_perf_cache(search, options->symfs, "") ||
	    try_perf_cache(search, options->symfs, "/.debug") ||
	    try_perf_cache(search, secure_getenv("HOME"), "/.debug"))
		return true;
	return options->uses_debuginfod &&
	       try_handle(search, BY_BUILD_ID,
			  debuginfod_fetch(DEBUGINFOD_PROGRAM, &search->clues.build_id));
}

int program_file_open(struct program_file *file, struct elf_file *ret)
{
	struct search search = { file, program_file_clues(file), ret, .err = -ENOENT };

	if (!try_own_vdso(&search) && !try_paths(&search) && !try_build_id(&search))
		return search.err;
	guard(&file->lock);
	if (!file->clues.is_found) {
		file->clues.is_found = true;
		file->clues.stamp = ret->stamp;
		file->clues.build_id = ret->build_id;
	}
	return 0;
}

bool program_file_takes(struct program_file *file, const struct mapped_file *mapping)
{
	auto_close int handle = -1;
	struct file_stamp stamp;

	if (!file->search.is_live || *file->path != '/')
		return true;
	/* While we have a handle, no other file can get the inode. But this one may be written. */
	handle = handles_get(&file->handles, HANDLE_FILE);
	guard(&file->lock);
	if (!file_stamp_read(handle, &stamp) ||
	    !file_stamp_has_same_content(&stamp, &file->clues.stamp))
		return false;
	if (stamp.changed_at != file->clues.stamp.changed_at && !stamp.is_deleted &&
	    !is_written_since(&stamp, mapping->mapped_at, BY_PATH))
		return false;
	file->clues.pid = mapping->pid;
	file->clues.start = mapping->start;
	file->clues.end = mapping->end;
	return true;
}

bool program_file_merge(struct program_file *file, struct program_file *newer)
{
	struct file_clues old = program_file_clues(file), new = program_file_clues(newer);

	if (!old.is_found || !new.is_found)
		return false;
	if (old.build_id.size ? !build_id_matches(&old.build_id, &new.build_id) :
				!file_stamp_has_same_content(&old.stamp, &new.stamp))
		return false;
	for (enum handle_role role = 0; role < HANDLE_ROLE_COUNT; role++) {
		auto_close int handle = handles_get(&newer->handles, role);

		handles_put(&file->handles, role, handle);
	}
	guard(&file->lock);
	file->clues = new;
	return true;
}
