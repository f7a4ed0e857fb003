// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a perf.data says of the files that were mapped: build-ids, and simpleperf's symbols. */
#pragma once

#include "decode/symbols/stack.h"
#include "source/perf/side_band.h"
#include "source/saved/input.h"

/* These are simpleperf's numbers. */
enum program_kind {
	PROGRAM_KERNEL,
	PROGRAM_MODULE,
	PROGRAM_ELF,
	PROGRAM_DEX,
	PROGRAM_SYMBOL_MAP, /* of a JIT, by address */
};

struct stated_symbol {
	uint64_t address;
	uint32_t size;
	uint32_t name; /* in its table's names */
};

/* Only the symbols that some sample hit. All zeroes is none. */
struct stated_symbols {
	ARRAY_OF(struct stated_symbol); /* by address */
	struct buf names;
	enum program_kind kind;
	uint64_t code_address; /* where the code starts, in the addresses that symbols have */
	uint64_t code_offset;  /* and in the file, or a module's memory; or OFFSET_UNKNOWN */
};

void stated_symbols_deinit(struct stated_symbols *symbols);
/* False if out of memory. They must be sorted afterwards. */
bool stated_symbols_add(struct stated_symbols *symbols, uint64_t address, uint32_t size,
			struct bytes name);
void stated_symbols_sort(struct stated_symbols *symbols);

struct perf_program {
	struct hash_link link;
	uint8_t build_id[BUILD_ID_MAX_SIZE];
	uint8_t build_id_size;
	bool has_many_builds; /* as in several containers; no mapping says which is its own */
	struct stated_symbols symbols;
	struct object *object; /* that names by those, once it is needed */
	char path[];
};

/* All zeroes is none. It must outlast any use of the objects that it makes. */
struct perf_programs {
	struct hash_map by_path;
	bool is_of_simpleperf;
};

void perf_programs_deinit(struct perf_programs *programs);

/* NULL if the file says nothing of @path. */
struct perf_program *perf_programs_find(const struct perf_programs *programs, const char *path);
/* Finds or adds it. NULL if out of memory. */
struct perf_program *perf_programs_add(struct perf_programs *programs, const char *path);

/* @input is what follows the header of a record or an entry, which has @misc. */
void perf_programs_read_build_id(struct perf_programs *programs, uint16_t misc,
				 struct input *input);

/* The object that names by @program's symbols. NULL if out of memory, or if @objects is full. */
struct object *perf_program_object(struct perf_program *program, struct objects *objects);
/* The offset in that object at which @map starts. */
uint64_t perf_program_offset(const struct perf_program *program, const struct side_band_map *map);
