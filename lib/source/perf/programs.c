// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/programs.h"

#include <limits.h>

#include "base/search.h"
#include "program/demangle.h"

#define STATES_BUILD_ID_SIZE (1U << 15) /* PERF_RECORD_MISC_BUILD_ID_SIZE */
#define BUILD_ID_ROOM 20

/* simpleperf adds this to the protection of a JIT's code, whose symbols are by address. */
#define PROTECTION_OF_JIT 0x4000

struct stated_object {
	struct object object;
	const struct stated_symbols *symbols;
};

void stated_symbols_deinit(struct stated_symbols *symbols)
{
	buf_deinit(&symbols->names);
	array_deinit(symbols);
}

bool stated_symbols_add(struct stated_symbols *symbols, uint64_t address, uint32_t size,
			struct bytes name)
{
	struct stated_symbol symbol = { address, size, symbols->names.len };

	buf_add(&symbols->names, name.data, name.len);
	buf_add_char(&symbols->names, '\0');
	return !symbols->names.failed && array_add(symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct stated_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

void stated_symbols_sort(struct stated_symbols *symbols)
{
	if (symbols->count)
		qsort(symbols->items, symbols->count, sizeof(*symbols->items), compare_symbols);
}

static void destroy_program(void *item)
{
	struct perf_program *program = item;

	stated_symbols_deinit(&program->symbols);
	free(program);
}

void perf_programs_deinit(struct perf_programs *programs)
{
	hash_map_clear(&programs->by_path, destroy_program);
}

struct perf_program *perf_programs_find(const struct perf_programs *programs, const char *path)
{
	return hash_map_find(&programs->by_path, path, strlen(path));
}

struct perf_program *perf_programs_add(struct perf_programs *programs, const char *path)
{
	struct perf_program *program = perf_programs_find(programs, path);
	size_t len = strlen(path);

	if (program)
		return program;
	program = calloc(1, sizeof(*program) + len + 1);
	if (!program)
		return NULL;
	memcpy(program->path, path, len + 1);
	if (!hash_map_add(&programs->by_path, &program->link, program->path, len))
		return program;
	free(program);
	return NULL;
}

/* Before Linux 5.10, perf padded a short one with zeros. Linkers make them of 8, 16 or 20 bytes. */
static uint8_t unpadded_size(const uint8_t *build_id)
{
	static const uint8_t sizes[] = { 0, 8, 16 }, zeros[BUILD_ID_ROOM];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (!memcmp(build_id + sizes[i], zeros, BUILD_ID_ROOM - sizes[i]))
			return sizes[i];
	return BUILD_ID_ROOM;
}

void perf_programs_read_build_id(struct perf_programs *programs, uint16_t misc, struct input *input)
{
	uint8_t build_id[BUILD_ID_ROOM], size;
	struct perf_program *program;
	char path[PATH_MAX];

	input_take(input, sizeof(pid_t));
	input_read(input, build_id, sizeof(build_id));
	size = input_integer(input, 1);
	input_take(input, 3);
	input_text(input, path, sizeof(path));
	/* A guest's files have the same paths as the host's. */
	if (input->fault || (misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER)
		return;
	program = perf_programs_add(programs, path);
	if (!program) {
		input_fail(input, "out of memory");
		return;
	}
	if (program->build_id_size && memcmp(program->build_id, build_id, sizeof(build_id)) != 0)
		program->has_many_builds = true;
	memcpy(program->build_id, build_id, sizeof(build_id));
	program->build_id_size =
		misc & STATES_BUILD_ID_SIZE ? MIN(size, BUILD_ID_ROOM) : unpadded_size(build_id);
}

/* The last that starts at or before @address, or NULL. */
static const struct stated_symbol *symbol_before(const struct stated_symbols *symbols,
						 uint64_t address)
{
	size_t count = count_up_to(symbols->items, symbols->count, address, address);

	return count ? &symbols->items[count - 1] : NULL;
}

static void look_up(struct object *object, enum object_text text, uint64_t offset, struct buf *out)
{
	const struct stated_symbols *symbols =
		container_of(object, struct stated_object, object)->symbols;
	const struct stated_symbol *symbol;
	uint64_t address = offset;
	const char *name;

	if (symbols->kind == PROGRAM_ELF)
		address += symbols->code_address -
			   (symbols->code_offset == OFFSET_UNKNOWN ? 0 : symbols->code_offset);
	symbol = symbol_before(symbols, address);
	if (text != OBJECT_FUNCTION || !symbol || address - symbol->address >= symbol->size)
		return;
	name = symbols->names.data + symbol->name;
	demangle(name, strlen(name), out);
}

struct object *perf_program_object(struct perf_program *program, struct objects *objects)
{
	static const struct object_ops ops = { .look_up = look_up };
	struct stated_object *stated;

	if (program->object)
		return program->object;
	stated = calloc(1, sizeof(*stated));
	if (!stated)
		return NULL;
	stated->symbols = &program->symbols;
	stated->object.build_id_size = program->build_id_size;
	memcpy(stated->object.build_id, program->build_id, program->build_id_size);
	if (object_init(&stated->object, &ops, program->path)) {
		free(stated);
		return NULL;
	}
	if (objects_add(objects, &stated->object)) {
		object_unref(&stated->object);
		return NULL;
	}
	return program->object = &stated->object;
}

uint64_t perf_program_offset(const struct perf_program *program, const struct side_band_map *map)
{
	const struct stated_symbols *symbols = &program->symbols;
	bool has_offset = symbols->code_offset != OFFSET_UNKNOWN;

	if (symbols->kind == PROGRAM_SYMBOL_MAP)
		return map->file.start;
	if (symbols->kind != PROGRAM_ELF)
		return map->offset;
	if (map->protection & PROTECTION_OF_JIT)
		return map->file.start - symbols->code_address +
		       (has_offset ? symbols->code_offset : 0);
	/* An old simpleperf takes each mapping to start where the code does. */
	return has_offset ? map->offset : 0;
}
