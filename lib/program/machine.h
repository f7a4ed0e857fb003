/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The machines whose stacks we unwind: their registers, as perf and as DWARF number them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whose numbering perf's registers have. */
enum machine {
	MACHINE_OTHER,
	MACHINE_X86,
	MACHINE_ARM,
	MACHINE_ARM64,
};

#if defined(__x86_64__) || defined(__i386__)
#define HOST_MACHINE MACHINE_X86
#elif defined(__aarch64__)
#define HOST_MACHINE MACHINE_ARM64
#elif defined(__arm__)
#define HOST_MACHINE MACHINE_ARM
#else
#define HOST_MACHINE MACHINE_OTHER
#endif

/* @name is what uname -m says. */
enum machine machine_named(const char *name);

#define REGISTERS_MAX 33
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

/* How one kind of program uses its registers. They have DWARF's numbers. */
struct convention {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t register_count;
	uint8_t perf_numbers[REGISTERS_MAX];
	uint8_t pc, sp, fp;
	uint64_t callee_saved;
	bool has_frame_records;	   /* fp points to the caller's fp, and then the return address */
	bool record_ends_frame;	   /* the caller's sp is just above those two */
	bool has_thumb_bit;	   /* a return address's lowest bit is no part of it */
	bool signs_return_address; /* in the bits above any address */
};

/* Both give NULL for one that we cannot unwind. */
const struct convention *convention_of_task(enum machine machine, bool is_32_bit);
const struct convention *convention_of_file(uint16_t elf_machine);
