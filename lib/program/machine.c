// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/machine.h"

#include <elf.h>
#include <fnmatch.h>

#include "base/util.h"

#define REGISTER_RANGE(first, last) (REGISTER_BIT((last) + 1) - REGISTER_BIT(first))

static const struct convention x86_64 = {
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.register_count = 17,
	/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip */
	.perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.pc = 16,
	.sp = 7,
	.fp = 6,
	.callee_saved = REGISTER_BIT(3) | REGISTER_BIT(6) | REGISTER_RANGE(12, 15),
	.has_frame_records = true,
	.record_ends_frame = true,
};

static const struct convention x86_32 = {
	.elf_machine = EM_386,
	.word_size = 4,
	.register_count = 9,
	/* eax, ecx, edx, ebx, esp, ebp, esi, edi, eip */
	.perf_numbers = { 0, 2, 3, 1, 7, 6, 4, 5, 8 },
	.pc = 8,
	.sp = 4,
	.fp = 5,
	.callee_saved = REGISTER_BIT(3) | REGISTER_RANGE(5, 7),
	.has_frame_records = true,
	.record_ends_frame = true,
};

static const struct convention arm64 = {
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.register_count = 33,
	.perf_numbers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
			  17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.pc = 32,
	.sp = 31,
	.fp = 29,
	.callee_saved = REGISTER_RANGE(19, 29),
	.has_frame_records = true,
	.signs_return_address = true,
};

/* Its compilers agree on no frame record. */
static const struct convention arm32 = {
	.elf_machine = EM_ARM,
	.word_size = 4,
	.register_count = 16,
	.perf_numbers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.pc = 15,
	.sp = 13,
	.fp = 11,
	.callee_saved = REGISTER_RANGE(4, 11),
	.has_thumb_bit = true,
};

enum machine machine_named(const char *name)
{
	static const struct {
		const char *pattern;
		enum machine machine;
	} names[] = {
		{ "x86*", MACHINE_X86 },     { "i?86", MACHINE_X86 }, { "aarch64*", MACHINE_ARM64 },
		{ "arm64*", MACHINE_ARM64 }, { "arm*", MACHINE_ARM },
	};

	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		if (!fnmatch(names[i].pattern, name, 0))
			return names[i].machine;
	return MACHINE_OTHER;
}

const struct convention *convention_of_task(enum machine machine, bool is_32_bit)
{
	switch (machine) {
	case MACHINE_X86:
		return is_32_bit ? &x86_32 : &x86_64;
	case MACHINE_ARM:
	case MACHINE_ARM64:
		return is_32_bit ? &arm32 : &arm64;
	default:
		return NULL;
	}
}

const struct convention *convention_of_file(uint16_t elf_machine)
{
	static const struct convention *const all[] = { &x86_64, &x86_32, &arm64, &arm32 };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i]->elf_machine == elf_machine)
			return all[i];
	return NULL;
}
