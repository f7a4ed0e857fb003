/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The records of the stacks that we make. Each follows its event, as the kernel's do. A user stack
 * also has the mappings that its addresses lie in, so it can be named long after its process has
 * gone. docs/recording.md has the layout.
 */
#pragma once

#include "decode/catalog.h"

/* These keep a record within the smallest sub-buffer. */
#define STACK_MAX_DEPTH 400
#define STACK_MAX_MAPPINGS 20
#define STACK_RECORD_MAX_SIZE 3800

/* The addresses from @start up to @end hold an object's bytes from @offset on. */
struct stack_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint32_t object; /* its id */
};

/* With a @depth and a @mapping_count of 0, it is empty. */
struct user_stack {
	bool is_truncated; /* it could not be followed to its end */
	uint32_t depth;
	uint32_t mapping_count;
	/* Innermost first. All but the first are return addresses, so the call is a byte earlier.
	 */
	uint64_t addresses[STACK_MAX_DEPTH];
	struct stack_mapping mappings[STACK_MAX_MAPPINGS];
};

/*
 * Adds the next outer frame. @mapping has its code, or is NULL if none is known to. If there is no
 * room, it marks the stack as truncated and returns false.
 */
bool user_stack_add(struct user_stack *stack, uint64_t address,
		    const struct stack_mapping *mapping);

/* @system is PART_STACK_SYSTEM, or "ftrace" for a stack that may also be shown as an event. */
int kernel_stack_add_type(struct catalog *catalog, const char *system, uint16_t id,
			  struct error *error);
int user_stack_add_type(struct catalog *catalog, const char *system, uint16_t id,
			struct error *error);

/*
 * These write a record of the type @id to @out, which has room for STACK_RECORD_MAX_SIZE bytes, and
 * return its size. @event is the record whose stack it is, and gives it its common fields.
 */
uint32_t kernel_stack_write(struct abi abi, uint16_t id, const uint8_t *event,
			    const uint64_t *addresses, size_t depth, uint8_t *out);
uint32_t user_stack_write(struct abi abi, uint16_t id, const uint8_t *event, int32_t tgid,
			  const struct user_stack *stack, uint8_t *out);

/* A stack of @kind for time that no sample carries. It has no address, and lasts as @catalog does.
 */
int not_sampled_stack(struct catalog *catalog, enum stack_kind kind, struct record *ret);

/* Only a stack with no address can be that one, so ask this of no other. */
bool stack_is_not_sampled(const struct record *record);

/* The same in the kernel's layout, for a trace that knows no mappings. Its frames are addresses. */
int plain_user_stack_add_type(struct catalog *catalog, uint16_t id, struct error *error);
uint32_t plain_user_stack_write(struct abi abi, uint16_t id, const uint8_t *event, int32_t tgid,
				const struct user_stack *stack, uint8_t *out);

/* What the record of a user stack has besides stack_addresses(). The kernel's own has neither. */
struct stack_layout {
	bool is_truncated;
	bool has_mappings; /* even if it lists none */
	struct bytes mappings;
};

struct stack_layout stack_layout_of(const struct record *record);

/* Its mapping number @index. False if it has fewer. */
bool stack_layout_at(const struct stack_layout *layout, struct abi abi, size_t index,
		     struct stack_mapping *ret);

/* The mapping that has @address. False if there is none. */
bool stack_layout_find(const struct stack_layout *layout, struct abi abi, uint64_t address,
		       struct stack_mapping *ret);
