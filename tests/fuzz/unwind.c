// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Any registers and any stack, over this program's own code and its libraries'. The input is a byte
 * for the machine, and then a word in each four bytes: mostly an address in that code or that
 * stack.
 */
#include "fuzz.h"
#include "lib/unwinding.h"

#define STACK_START 0x70000000
#define MAX_WORDS 4096
#define COPY_PID INT32_MAX

static struct unwinding world;
static const struct address_space *space;

/* The code is moved to fixed addresses, so that a find can be repeated. */
static void map_own_code(void)
{
	uint64_t start = 0;

	unwinding_init(&world);
	unwinding_read_maps(&world, getpid());
	array_for_each(own, address_spaces_since(world.spaces, getpid(), 0)) {
		start += 64 * MIB;
		require(!address_spaces_map(world.spaces, COPY_PID, start,
					    start + own->end - own->start, own->offset,
					    own->object));
	}
	space = address_spaces_since(world.spaces, COPY_PID, 0);
}

static uint64_t make_word(const uint8_t *from)
{
	uint32_t number = from[1] | from[2] << 8 | from[3] << 16;
	const struct mapping *code = &space->items[from[0] / 4 % space->count];

	switch (from[0] % 4) {
	case 0:
		return STACK_START + number % 1024 * 4;
	case 1:
		return (uint64_t)number << from[0] / 4;
	default:
		return code->start + number % (code->end - code->start);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t registers[REGISTERS_MAX] = { 0 };
	struct stack_copy copy = { .register_mask = REGISTER_BIT(REGISTERS_MAX) - 1,
				   .registers = registers };
	struct abi abi = { false, 8 };
	auto_buf struct buf bytes = { 0 };
	struct user_stack stack;

	if (!space)
		map_own_code();
	if (!size)
		return 0;
	copy.machine = data[0] % 4;
	copy.is_32_bit = data[0] & 4;
	for (size_t i = 0; 4 * i + 4 < size && i < MAX_WORDS; i++) {
		uint8_t word[8];

		store_u64(abi, word, make_word(data + 1 + 4 * i));
		if (i < REGISTERS_MAX)
			registers[i] = load_u64(abi, word);
		else
			buf_add(&bytes, word, copy.is_32_bit ? 4 : 8);
	}
	copy.stack = (struct bytes){ (uint8_t *)bytes.data, bytes.len };
	unwind_copy(world.unwinder, COPY_PID, &copy, &stack);
	require(!stack.depth == (copy.machine == MACHINE_OTHER));
	for (uint32_t i = 1; i < stack.depth; i++)
		require(address_space_find(space, stack.addresses[i] - 1));
	if (stack.depth)
		unwind_past_chain(world.unwinder, COPY_PID, 0, registers, REGISTERS_MAX, &stack);
	return 0;
}
