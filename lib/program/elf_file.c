// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/elf_file.h"

#include <stdio.h>
#include <sys/mman.h>
#if HAVE_LIBDW
#include <elfutils/libdwelf.h>
#endif

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"

#define PERF_BUILD_ID_SIZE 20
#define MAX_SECTION_NAMES_SIZE MIB
#define MAX_NOTES_SIZE (32 * MIB)

struct build_id build_id_from(struct bytes bytes)
{
	static const uint8_t zeroes[BUILD_ID_MAX_SIZE];
	struct build_id id = { 0 };

	if (bytes.len && bytes.len <= BUILD_ID_MAX_SIZE &&
	    memcmp(bytes.data, zeroes, bytes.len) != 0) {
		id.size = bytes.len;
		memcpy(id.bytes, bytes.data, bytes.len);
	}
	return id;
}

bool build_id_matches(const struct build_id *wanted, const struct build_id *found)
{
	return wanted->size && found->size &&
	       (wanted->size == found->size || wanted->size == PERF_BUILD_ID_SIZE) &&
	       !memcmp(wanted->bytes, found->bytes, wanted->size);
}

const char *build_id_path(const struct build_id *id, char path[BUILD_ID_PATH_SIZE])
{
	char *end = path;

	*end = '\0';
	for (size_t i = 0; i < id->size; i++)
		end += sprintf(end, i ? "%02x" : "%02x/", id->bytes[i]);
	return path;
}

bool elf_layout_find_offset(const struct elf_layout *layout, uint64_t address, uint64_t *offset)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_segment *segment = &layout->segments[i];

		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

bool elf_layout_find(const struct elf_layout *layout, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_segment *segment = &layout->segments[i];

		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

static struct abi abi_of(const unsigned char *ident)
{
	return (struct abi){ ident[EI_DATA] == ELFDATA2MSB, ident[EI_CLASS] == ELFCLASS64 ? 8 : 4 };
}

/*
 * A header can say that its counts are elsewhere, and libelf would allocate for any number. No
 * linked program needs that.
 */
static bool has_plain_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (file_read_at(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
		return header.wide.e_phnum != PN_XNUM &&
		       (header.wide.e_shnum || !header.wide.e_shoff);
	return header.narrow.e_phnum != PN_XNUM &&
	       (header.narrow.e_shnum || !header.narrow.e_shoff);
}

/* libelf and libdw read these whole, without being asked to. */
static bool has_modest_notes_and_names(const struct elf_file *file)
{
	struct elf_budget notes = { .left = MAX_NOTES_SIZE };
	GElf_Shdr header;
	GElf_Phdr segment;
	size_t names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			elf_budget_take(&notes, header.sh_size);
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			elf_budget_take(&notes, segment.p_filesz);
	if (notes.is_exceeded || elf_getshdrstrndx(file->elf, &names))
		return false;
	return !gelf_getshdr(elf_getscn(file->elf, names), &header) ||
	       (header.sh_size <= MAX_SECTION_NAMES_SIZE && !(header.sh_flags & SHF_COMPRESSED));
}

static bool read_layout(Elf *elf, struct elf_layout *layout)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!gelf_getehdr(elf, &header))
		return false;
	*layout = (struct elf_layout){ header.e_machine, .entry = header.e_entry };
	for (int i = 0; layout->segment_count < ELF_MAX_SEGMENTS && gelf_getphdr(elf, i, &segment);
	     i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			layout->segments[layout->segment_count++] =
				(struct elf_segment){ segment.p_offset, segment.p_filesz,
						      segment.p_vaddr };
	return true;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* Only what is built with libdw has a use for one. */
static struct build_id read_build_id(Elf *elf)
{
#if HAVE_LIBDW
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	if (size > 0)
		return build_id_from((struct bytes){ id, size });
#endif
	return (struct build_id){ 0 };
}

int elf_file_open(int handle, struct elf_file *ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct elf_file file = { 0 };

	pthread_once(&once, start_libelf);
	file.fd = handle_read(handle, &file.stamp);
	if (file.fd < 0)
		return file.fd;
	file.elf = has_plain_header(file.fd) ? elf_begin(file.fd, ELF_C_READ, NULL) : NULL;
	if (!file.elf || !read_layout(file.elf, &file.layout) ||
	    !has_modest_notes_and_names(&file)) {
		elf_end(file.elf);
		close(file.fd);
		return -ENOEXEC;
	}
	file.abi = abi_of((const unsigned char *)elf_getident(file.elf, NULL));
	file.build_id = read_build_id(file.elf);
	*ret = file;
	return 0;
}

int elf_file_open_image(struct bytes image, struct elf_file *ret)
{
	auto_close int fd = memfd_create("tfv-elf", MFD_CLOEXEC);

	if (fd < 0)
		return last_errno();
	return file_write_fd(fd, (const char *)image.data, image.len) ?: elf_file_open(fd, ret);
}

Elf *elf_file_detach(struct elf_file *file)
{
	Elf *elf = file->elf;

	if (elf) {
		elf_cntl(elf, ELF_C_FDDONE);
		close(file->fd);
	}
	*file = (struct elf_file){ 0 };
	return elf;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(elf_file_detach(file));
}

const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return "";
	return elf_strptr(file->elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_section_named(const struct elf_file *file, const char *name, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, ret) && ret->sh_type != SHT_NOBITS && ret->sh_size &&
		    !strcmp(elf_section_name(file, ret), name))
			return section;
	return NULL;
}

Elf_Scn *elf_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, ret) && ret->sh_type == type)
			return section;
	return NULL;
}

uint64_t elf_section_footprint(const struct elf_file *file, const GElf_Shdr *header)
{
	bool is_old_style = skip_prefix(elf_section_name(file, header), ".zdebug");
	uint8_t start[16];
	uint64_t size;

	if (!(header->sh_flags & SHF_COMPRESSED) && !is_old_style)
		return header->sh_size;
	if (file_read_at(file->fd, start, sizeof(start), header->sh_offset) != sizeof(start))
		return header->sh_size;
	/* Each kind of header has the full size as its second word. */
	if (header->sh_flags & SHF_COMPRESSED)
		size = load_uint(file->abi, start + file->abi.long_size, file->abi.long_size);
	else
		size = load_u64((struct abi){ .big_endian = true }, start + 4);
	/* Both at once could be a way round this check. */
	if (header->sh_flags & SHF_COMPRESSED && is_old_style)
		return UINT64_MAX;
	return MAX(size, header->sh_size);
}

bool elf_budget_take(struct elf_budget *budget, uint64_t size)
{
	budget->is_exceeded |= size > budget->left;
	if (!budget->is_exceeded)
		budget->left -= size;
	return !budget->is_exceeded;
}

Elf_Data *elf_section_read(Elf_Scn *section, struct elf_budget *budget)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
	    header.sh_flags & SHF_COMPRESSED || !elf_budget_take(budget, header.sh_size))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}
