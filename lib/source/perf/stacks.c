// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/stacks.h"

#define WORD sizeof(uint64_t)

/* A CPU keeps 16 or 32 calls, and forgets the outermost. */
#define LEAST_CALL_RECORDS 16

static void add_address(struct address_list *list, uint64_t address)
{
	if (list->count == ARRAY_SIZE(list->addresses))
		list->is_cut = true;
	else
		list->addresses[list->count++] = address;
}

static uint64_t context_of_mode(uint16_t mode)
{
	if (mode == PERF_RECORD_MISC_KERNEL)
		return PERF_CONTEXT_KERNEL;
	return mode > PERF_RECORD_MISC_USER ? PERF_CONTEXT_GUEST : PERF_CONTEXT_USER;
}

/* A chain has a mark before the frames of each context. A hypervisor's or guest's are left out. */
static void split_chain(struct perf_stacks *stacks, struct bytes frames, uint64_t context,
			size_t max_depth)
{
	for (size_t at = 0; at < frames.len; at += WORD) {
		uint64_t frame = load_u64(stacks->abi, frames.data + at);

		if (context == PERF_DEFERRED_MARK)
			stacks->cookie = frame;
		else if (frame >= PERF_CONTEXT_MAX)
			context = frame;
		else if (context == PERF_CONTEXT_KERNEL)
			add_address(&stacks->kernel, frame);
		else if (context == PERF_CONTEXT_USER)
			add_address(&stacks->chain, frame);
	}
	stacks->chain.is_cut |=
		!stacks->trusts_chains && stacks->kernel.count + stacks->chain.count >= max_depth;
}

/* Each entry has the address of a call, and of where that went. */
static void follow_calls(struct perf_stacks *stacks, struct bytes calls)
{
	size_t size = sizeof(struct perf_branch_entry), count = calls.len / size;
	struct address_list *chain = &stacks->chain;

	if (!chain->count)
		add_address(chain, load_u64(stacks->abi, calls.data + WORD));
	chain->count = 1;
	chain->is_cut = !(count % LEAST_CALL_RECORDS);
	for (size_t i = 0; i < count; i++)
		add_address(chain, load_u64(stacks->abi, calls.data + i * size) + 1);
}

/* Code with no frame pointer sends the kernel's walk astray. A return address of 0 is its end. */
static void cut_where_astray(struct perf_stacks *stacks, int32_t tgid)
{
	struct address_list *chain = &stacks->chain;
	const struct address_space *space;
	enum exec_phase phase;

	space = address_spaces_at_sample(stacks->spaces, tgid, chain->addresses[0], &phase);
	for (size_t i = 1; space->count && i < chain->count; i++) {
		if (address_space_find(space, chain->addresses[i] - 1))
			continue;
		chain->is_cut = chain->addresses[i] || i + 1 < chain->count;
		chain->count = i;
	}
}

/* Our own exports end a truncated stack with a 0. */
static void cut_where_told(struct address_list *chain)
{
	if (chain->addresses[chain->count - 1])
		return;
	chain->count--;
	chain->is_cut = true;
}

static void unwind(struct perf_stacks *stacks, const struct perf_sample *sample,
		   const struct perf_user_state *state)
{
	uint64_t registers[64];
	struct stack_copy copy = { .machine = stacks->machine,
				   .is_32_bit = state->is_32_bit,
				   .is_big_endian = stacks->abi.big_endian,
				   .register_mask = sample->origin.event->register_mask,
				   .registers = registers,
				   .stack = state->stack };

	for (size_t i = 0; i < state->registers.len / WORD; i++)
		registers[i] = load_u64(stacks->abi, state->registers.data + i * WORD);
	unwind_copy(stacks->unwinder, sample->origin.tgid, &copy, &stacks->user);
}

/* A counter's sample always has the frame of its ip. */
static void add_ip(struct perf_stacks *stacks, const struct perf_sample *sample, uint64_t context)
{
	uint64_t ip = perf_sample_ip(sample, stacks->abi);

	if (context == PERF_CONTEXT_KERNEL) {
		if (!stacks->kernel.count)
			add_address(&stacks->kernel, ip);
	} else if (context == PERF_CONTEXT_USER) {
		if (stacks->chain.count)
			return;
		add_address(&stacks->chain, ip);
		stacks->chain.is_cut = sample->origin.event->sample_type & PERF_SAMPLE_STACK_USER;
	} else {
		/* Neither the host's symbols nor its mappings say anything of a guest's address. */
		stacks->kernel.count = stacks->chain.count = 0;
		user_stack_add(&stacks->user, ip, NULL);
	}
}

bool perf_stacks_find(struct perf_stacks *stacks, const struct perf_sample *sample, uint16_t mode,
		      const struct bytes *late_chain)
{
	const struct perf_origin *origin = &sample->origin;
	struct address_list *chain = &stacks->chain;
	struct perf_user_state state;

	stacks->cookie = stacks->kernel.count = chain->count = 0;
	stacks->user.depth = stacks->user.mapping_count = 0;
	stacks->user.is_truncated = chain->is_cut = false;
	if (!perf_sample_user_state(sample, stacks->abi, &state))
		return false;
	if (mode == PERF_RECORD_MISC_USER)
		address_spaces_end_exec(stacks->spaces, origin->tgid);
	split_chain(stacks, sample->frames, context_of_mode(mode), origin->event->max_depth);
	if (late_chain)
		split_chain(stacks, *late_chain, PERF_CONTEXT_USER, SIZE_MAX);
	if (!perf_sample_has_record(sample))
		add_ip(stacks, sample, context_of_mode(mode));
	if (mode > PERF_RECORD_MISC_USER && stacks->user.depth)
		return true;
	if (state.registers.len && (state.stack.len || chain->count < 2))
		unwind(stacks, sample, &state);
	if (stacks->user.depth)
		return true;
	if (state.calls.len)
		follow_calls(stacks, state.calls);
	if (chain->count > 1 && !stacks->trusts_chains)
		cut_where_astray(stacks, origin->tgid);
	else if (chain->count > 1)
		cut_where_told(chain);
	unwind_chain(stacks->unwinder, origin->tgid, chain->addresses, chain->count, !chain->is_cut,
		     &stacks->user);
	return true;
}
