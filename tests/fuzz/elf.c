// SPDX-License-Identifier: LGPL-2.1-or-later
/* A program's file: each of its tables is read, and asked about its code. */
#include "fuzz.h"
#include "program/debug_file.h"
#include "program/elf_table.h"

#define MAX_QUESTIONS 64

static void ask(const struct elf_table_kind *kind, void *table, uint64_t address)
{
	auto_buf struct buf text = { 0 };

	if (kind == &elf_symbols_kind)
		elf_symbols_print(table, address, &text);
	else if (kind == &elf_lines_kind)
		elf_lines_print(table, address, &text);
	else
		free(elf_frames_find(table, address));
}

static void read_table(const struct elf_table_kind *kind, struct bytes image)
{
	auto_elf_file struct elf_file program = { 0 };
	struct elf_file debug = { 0 };
	struct elf_segment code;
	size_t footprint = 0;
	void *table = NULL;

	if (elf_file_open_image(image, &program))
		return;
	code = program.layout.segments[0];
	if (kind->read(&program, &debug, &table, &footprint) || !table)
		return;
	elf_file_close(&program);
	require(footprint <= LINES_MAX_SIZE);
	for (uint64_t i = 0; i < MAX_QUESTIONS; i++)
		ask(kind, table, code.address + code.size / MAX_QUESTIONS * i);
	kind->destroy(table);
}

/* With no directory in its path, the link is read and leads nowhere. */
static void seek_debug_file(struct bytes image)
{
	struct program_file *file = program_file_create(&(struct mapped_file){ .path = "program" },
							&(struct file_search){ 0 });
	auto_elf_file struct elf_file program = { 0 };
	auto_elf_file struct elf_file debug = { 0 };

	require(file);
	if (!elf_file_open_image(image, &program))
		debug_file_open(file, &program, false, &debug);
	program_file_unref(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct elf_table_kind *const kinds[] = { &elf_symbols_kind, &elf_lines_kind,
							      &eh_frame_kind, &debug_frame_kind };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		read_table(kinds[i], (struct bytes){ data, size });
	seek_debug_file((struct bytes){ data, size });
	return 0;
}
