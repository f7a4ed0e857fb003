// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/unwind.h"

#include <elf.h>

#include "program/cfi_cache.h"

struct unwinder {
	struct address_spaces *spaces;
	struct cfi_cache cache;
};

/* One stack's walk. */
struct walk {
	struct cfi_cache *cache;
	const struct address_space *space;
	struct user_stack *stack;
	const struct mapping *mapping; /* the last that was found */

	const struct convention *convention;
	struct stack_memory memory;
	uint64_t address_mask; /* for return addresses */
};

struct frame_state {
	struct registers registers;
	uint64_t floor;	     /* sp, or if that is unknown, no more than it */
	bool is_interrupted; /* pc is the next instruction to run, and no return address */
	bool came_by_record; /* from a frame pointer */
};

static const struct cfi_row no_file = { .kind = CFI_NO_FILE };

uint64_t unwind_register_mask(void)
{
	const struct convention *convention = convention_of_task(HOST_MACHINE, sizeof(long) == 4);
	uint64_t mask = 0;

	for (size_t i = 0; convention && i < convention->register_count; i++)
		mask |= REGISTER_BIT(convention->perf_numbers[i]);
	return mask;
}

struct unwinder *unwinder_create(struct address_spaces *spaces)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (unwinder)
		unwinder->spaces = spaces;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (unwinder)
		cfi_cache_clear(&unwinder->cache);
	free(unwinder);
}

static const struct mapping *find_mapping(struct walk *walk, uint64_t address)
{
	const struct mapping *last = walk->mapping;

	if (!last || address < last->start || address >= last->end)
		walk->mapping = address_space_find(walk->space, address);
	return walk->mapping;
}

/* NULL if no code is known at @address. */
static const struct cfi_row *find_row(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = find_mapping(walk, address);

	if (!mapping)
		return NULL;
	return cfi_cache_find(walk->cache, mapping->object, mapping_offset_of(mapping, address));
}

static bool are_one_image(const struct mapping *a, const struct mapping *b)
{
	return a->object == b->object && a->start - a->offset == b->start - b->offset;
}

/* A JIT has many small mappings, and a record has room for few. So neighbours go in as one. */
static struct stack_mapping widen(const struct address_space *space, const struct mapping *mapping)
{
	const struct mapping *first = mapping, *last = mapping;

	while (first > space->items && are_one_image(first - 1, mapping))
		first--;
	while (last < array_last(space) && are_one_image(last + 1, mapping))
		last++;
	return (struct stack_mapping){ first->start, last->end, first->offset,
				       mapping->object->id };
}

static bool has_mapping_for(const struct user_stack *stack, uint64_t address)
{
	for (uint32_t i = stack->mapping_count; i--;)
		if (address >= stack->mappings[i].start && address < stack->mappings[i].end)
			return true;
	return false;
}

static bool add_frame(struct walk *walk, uint64_t address)
{
	uint64_t code = walk->stack->depth ? address - 1 : address;
	const struct mapping *mapping;
	struct stack_mapping wide;

	mapping = has_mapping_for(walk->stack, code) ? NULL : find_mapping(walk, code);
	if (!mapping)
		return user_stack_add(walk->stack, address, NULL);
	wide = widen(walk->space, mapping);
	return user_stack_add(walk->stack, address, &wide);
}

static void clear_stack(struct user_stack *stack)
{
	stack->depth = stack->mapping_count = 0;
	stack->is_truncated = true;
}

static void keep_only_address(struct user_stack *stack, uint64_t ip)
{
	clear_stack(stack);
	user_stack_add(stack, ip, NULL);
}

static enum exec_phase begin_walk(struct walk *walk, struct unwinder *unwinder, int32_t tgid,
				  uint64_t ip, struct user_stack *stack)
{
	enum exec_phase phase;

	walk->cache = &unwinder->cache;
	walk->space = address_spaces_at_sample(unwinder->spaces, tgid, ip, &phase);
	walk->stack = stack;
	return phase;
}

static bool knows(const struct frame_state *state, unsigned int reg)
{
	return state->registers.known & REGISTER_BIT(reg);
}

static bool step_by_row(const struct walk *walk, const struct cfi_row *row,
			struct frame_state *state)
{
	const struct convention *convention = walk->convention;
	/* Only an interrupted function can be one that has not touched the stack. */
	uint64_t lowest = state->floor + !state->is_interrupted;

	if (row->elf_machine != convention->elf_machine ||
	    !cfi_apply(row, convention, &walk->memory, &state->registers))
		return false;
	state->floor = state->registers.values[convention->sp];
	state->is_interrupted = row->kind == CFI_SIGNAL;
	state->came_by_record = false;
	if (state->is_interrupted)
		return true; /* a handler may have a stack of its own, anywhere */
	state->registers.values[convention->pc] &= walk->address_mask;
	return state->floor >= lowest;
}

/* Whether @address returns to code whose table, given @sp, finds more code to return to. */
static bool is_return_address(struct walk *walk, const struct frame_state *callee, uint64_t address,
			      uint64_t sp)
{
	const struct convention *convention = walk->convention;
	const struct cfi_row *row = find_row(walk, address - 1);
	struct frame_state state;

	if (!row || row->kind != CFI_CALL)
		return false;
	state = *callee;
	state.floor = state.registers.values[convention->sp] = sp;
	state.registers.known |= REGISTER_BIT(convention->sp);
	return step_by_row(walk, row, &state) &&
	       find_mapping(walk, state.registers.values[convention->pc] - 1);
}

/* In code that keeps no frame pointer, fp can still be that of a caller further up. */
static bool would_skip_a_frame(struct walk *walk, const struct frame_state *state, uint64_t fp)
{
	unsigned int size = walk->convention->word_size;
	uint64_t word;

	for (uint64_t at = state->floor; at < fp; at += size) {
		if (!stack_memory_load(&walk->memory, at, &word))
			return true;
		if (is_return_address(walk, state, word & walk->address_mask, at + size))
			return true;
	}
	return false;
}

static bool step_by_record(struct walk *walk, bool is_jit, struct frame_state *state)
{
	const struct convention *convention = walk->convention;
	struct registers *registers = &state->registers;
	uint64_t size = convention->word_size, fp = registers->values[convention->fp], next, pc;

	if (!convention->has_frame_records || !knows(state, convention->fp) || fp < state->floor ||
	    fp % size || !stack_memory_load(&walk->memory, fp, &next) ||
	    !stack_memory_load(&walk->memory, fp + size, &pc))
		return false;
	if (!is_jit && would_skip_a_frame(walk, state, fp))
		return false;
	registers->known = REGISTER_BIT(convention->pc) | REGISTER_BIT(convention->fp);
	if (convention->record_ends_frame)
		registers->known |= REGISTER_BIT(convention->sp);
	registers->values[convention->pc] = pc & walk->address_mask;
	registers->values[convention->fp] = next;
	registers->values[convention->sp] = state->floor = fp + 2 * size;
	state->is_interrupted = false;
	state->came_by_record = true;
	return true;
}

/* Code with no table, such as the loader's entry, marks the outermost frame with an fp of 0. */
static bool is_outermost(const struct walk *walk, const struct cfi_row *row,
			 const struct frame_state *state)
{
	unsigned int fp = walk->convention->fp;

	if (row->kind == CFI_OUTERMOST)
		return true;
	if (row->kind != CFI_NEAR_ENTRY && !(row->kind == CFI_NO_ROW && state->came_by_record))
		return false;
	return knows(state, fp) && !state->registers.values[fp];
}

/* Only a JIT's object has addresses for offsets. */
static bool is_jit(const struct mapping *mapping)
{
	return mapping->offset == mapping->start;
}

/*
 * glibc ends clone's table just before the system call, since it would be wrong for the child. The
 * parent, which may wait there, is as it was. A signal's trampoline ends with its system call, so
 * its table does too. The instruction leaves its own end in rcx.
 */
static const struct cfi_row *find_row_before_call(struct walk *walk,
						  const struct frame_state *state, uint64_t pc)
{
	enum {
		RAX = 0,
		RCX = 2,
		SYSCALL_SIZE = 2
	};
	const uint64_t *values = state->registers.values;
	const struct cfi_row *row = NULL;

	if (walk->convention->elf_machine == EM_X86_64 && values[RCX] == pc && values[RAX])
		row = find_row(walk, pc - SYSCALL_SIZE - 1);
	return row && (row->kind == CFI_CALL || row->kind == CFI_SIGNAL) ? row : find_row(walk, pc);
}

/* Returns whether it came to the outermost frame. */
static bool walk_frames(struct walk *walk, struct frame_state *state)
{
	for (;;) {
		uint64_t pc = state->registers.values[walk->convention->pc];
		uint64_t code = state->is_interrupted ? pc : pc - 1;
		const struct mapping *mapping = find_mapping(walk, code);
		const struct cfi_row *row;
		bool is_exact;

		if (!mapping)
			return false;
		row = is_jit(mapping) ? &no_file : find_row(walk, code);
		if (row && row->kind == CFI_NO_ROW && state->is_interrupted)
			row = find_row_before_call(walk, state, pc);
		if (!row)
			return false;
		/* No call comes before these, so add the byte that readers will take off. */
		is_exact = state->is_interrupted || row->kind == CFI_SIGNAL;
		if (!add_frame(walk, is_exact && walk->stack->depth ? pc + 1 : pc))
			return false;
		if (is_outermost(walk, row, state))
			return true;
		if (row->kind == CFI_UNUSABLE)
			return false;
		if (row->kind == CFI_CALL || row->kind == CFI_SIGNAL) {
			if (!step_by_row(walk, row, state))
				return false;
		} else if (!step_by_record(walk, is_jit(mapping), state)) {
			return false;
		}
	}
}

static void load_registers(const struct convention *convention, const struct stack_copy *copy,
			   struct registers *ret)
{
	for (size_t reg = 0; reg < convention->register_count; reg++) {
		uint64_t bit = REGISTER_BIT(convention->perf_numbers[reg]), value;

		if (!(copy->register_mask & bit))
			continue;
		value = copy->registers[__builtin_popcountll(copy->register_mask & (bit - 1))];
		ret->values[reg] = copy->is_32_bit ? (uint32_t)value : value;
		ret->known |= REGISTER_BIT(reg);
	}
}

static uint64_t return_address_mask(const struct walk *walk)
{
	if (walk->convention->has_thumb_bit)
		return ~UINT64_C(1);
	if (walk->convention->signs_return_address && walk->space->count)
		return UINT64_MAX >> __builtin_clzll(array_last(walk->space)->end);
	return UINT64_MAX;
}

void unwind_copy(struct unwinder *unwinder, int32_t tgid, const struct stack_copy *copy,
		 struct user_stack *ret)
{
	const struct convention *convention = convention_of_task(copy->machine, copy->is_32_bit);
	struct frame_state state = { .is_interrupted = true };
	struct walk walk = { .convention = convention };
	enum exec_phase phase;
	uint64_t ip;

	clear_stack(ret);
	if (!convention)
		return;
	load_registers(convention, copy, &state.registers);
	if (!knows(&state, convention->pc))
		return;
	ip = state.registers.values[convention->pc];
	phase = begin_walk(&walk, unwinder, tgid, ip, ret);
	state.floor = state.registers.values[convention->sp];
	walk.memory = (struct stack_memory){ { copy->is_big_endian, convention->word_size },
					     state.floor,
					     copy->stack };
	walk.address_mask = return_address_mask(&walk);
	if (phase != EXEC_UNDER_WAY && knows(&state, convention->sp))
		ret->is_truncated = !walk_frames(&walk, &state);
	if (phase == EXEC_IN_DOUBT && ret->is_truncated)
		keep_only_address(ret, ip);
	else if (!ret->depth)
		add_frame(&walk, ip);
}

void unwind_chain(struct unwinder *unwinder, int32_t tgid, const uint64_t *addresses, size_t count,
		  bool is_whole, struct user_stack *ret)
{
	struct walk walk = { 0 };
	enum exec_phase phase;

	clear_stack(ret);
	if (!count)
		return;
	phase = begin_walk(&walk, unwinder, tgid, addresses[0], ret);
	if (phase == EXEC_IN_DOUBT) {
		keep_only_address(ret, addresses[0]);
		return;
	}
	ret->is_truncated = !is_whole || phase == EXEC_UNDER_WAY;
	for (size_t i = 0; i < count; i++)
		if (!add_frame(&walk, addresses[i]) || phase == EXEC_UNDER_WAY)
			break;
}

/* Whether the code at @address has saved its caller's fp, and pointed fp at that. */
static bool has_frame_record(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = find_mapping(walk, address);
	const struct convention *convention;
	const struct cfi_row *row;

	if (mapping && is_jit(mapping))
		return true;
	row = find_row(walk, address);
	if (!row || row->kind != CFI_CALL)
		return false;
	convention = convention_of_file(row->elf_machine);
	return convention->has_frame_records && row->cfa.base == convention->fp &&
	       row->rules[0].base == CFI_BASE_CFA &&
	       (int64_t)row->cfa.offset + row->rules[0].offset == convention->word_size;
}

static bool was_mapped(struct walk *walk, uint64_t address, uint64_t time)
{
	const struct mapping *mapping = find_mapping(walk, address);

	return mapping && mapping->made_at <= time;
}

void unwind_past_chain(struct unwinder *unwinder, int32_t tgid, uint64_t time,
		       const uint64_t *addresses, size_t count, struct user_stack *ret)
{
	struct walk walk = { &unwinder->cache, address_spaces_since(unwinder->spaces, tgid, time),
			     .stack = ret };

	if (!was_mapped(&walk, addresses[0], time)) {
		keep_only_address(ret, addresses[0]);
		return;
	}
	clear_stack(ret);
	add_frame(&walk, addresses[0]);
	for (size_t i = 1; i < count; i++)
		if (!has_frame_record(&walk, addresses[i - 1] - (i > 1)) ||
		    !was_mapped(&walk, addresses[i] - 1, time) || !add_frame(&walk, addresses[i]))
			break;
}
