/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Makes a user stack out of a sample's registers and its copy of the stack. It goes by the
 * programs' unwind tables, and by frame pointers where they have none. It stops rather than guess,
 * and a stack that did not reach the start of its program or thread is truncated. For one thread.
 */
#pragma once

#include "decode/symbols/stack_record.h"
#include "program/address_spaces.h"
#include "program/machine.h"

/* PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER. */
struct stack_copy {
	enum machine machine;
	bool is_32_bit;		   /* PERF_SAMPLE_REGS_ABI_32 */
	bool is_big_endian;	   /* of @stack */
	uint64_t register_mask;	   /* sample_regs_user */
	const uint64_t *registers; /* one for each bit, in host order */
	struct bytes stack;	   /* from the stack pointer up: dyn_size of them */
};

/* The sample_regs_user to ask this machine for. 0 if we cannot unwind its stacks. */
uint64_t unwind_register_mask(void);

struct unwinder;

/* @spaces must outlast it. NULL if out of memory. */
struct unwinder *unwinder_create(struct address_spaces *spaces);
void unwinder_destroy(struct unwinder *unwinder); /* accepts NULL */

/* @ret has at least the frame of the ip, unless the machine is unknown or the ip was not sampled.
 */
void unwind_copy(struct unwinder *unwinder, int32_t tgid, const struct stack_copy *copy,
		 struct user_stack *ret);

/* Gives their mappings to addresses that another has walked, or to an ip alone. All are kept. */
void unwind_chain(struct unwinder *unwinder, int32_t tgid, const uint64_t *addresses, size_t count,
		  bool is_whole, struct user_stack *ret);

/*
 * For one address or more that the kernel walked at an earlier @time, by frame pointers that the
 * code may not keep. It keeps the ip, and each next address for as long as the tables say that the
 * frame before had a frame pointer. Mappings that were made after @time are not used.
 */
void unwind_past_chain(struct unwinder *unwinder, int32_t tgid, uint64_t time,
		       const uint64_t *addresses, size_t count, struct user_stack *ret);
