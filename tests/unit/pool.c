// SPDX-License-Identifier: LGPL-2.1-or-later
/* The memory of blocks: who gets which, and how much of it stays with the process. */
#include <sys/mman.h>

#include "block/pool.h"
#include "unit.h"

#define COUNT 512

struct allocation {
	uint8_t *memory;
	size_t size;
};

static struct allocation allocate(size_t size, uint8_t mark)
{
	struct allocation allocation = { pool_alloc(size), size };

	require(allocation.memory);
	memset(allocation.memory, mark, size);
	return allocation;
}

static void release(struct allocation allocation, uint8_t mark)
{
	for (size_t at = 0; at < allocation.size; at += KIB)
		require(allocation.memory[at] == mark);
	require(allocation.memory[allocation.size - 1] == mark);
	pool_free(allocation.memory, allocation.size);
}

/* Of the whole pages in it. What is no longer mapped has none. */
static size_t resident_size(struct allocation allocation)
{
	size_t page_size = getpagesize(), size = 0;
	unsigned char state;

	for (size_t at = -(uintptr_t)allocation.memory % page_size;
	     at + page_size <= allocation.size; at += page_size)
		if (!mincore(allocation.memory + at, page_size, &state) && state & 1)
			size += page_size;
	return size;
}

static void no_two_allocations_overlap(void **state)
{
	struct allocation held[64];
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		held[i] = allocate(1, i);
	for (int turn = 0; turn < 2000; turn++) {
		size_t i = next_random(&seed) % ARRAY_SIZE(held);
		size_t most = KIB << next_random(&seed) % 13;

		release(held[i], i);
		held[i] = allocate(1 + next_random(&seed) % most, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		release(held[i], i);
}

static void what_is_freed_goes_back_though_its_neighbours_stay(void **state)
{
	struct allocation lasting[COUNT], brief[COUNT];
	size_t before = 0, after = 0;

	for (size_t i = 0; i < COUNT; i++) {
		lasting[i] = allocate(8 * KIB, 1);
		brief[i] = allocate(128 * KIB, 2);
		before += resident_size(brief[i]);
	}
	for (size_t i = 0; i < COUNT; i++)
		release(brief[i], 2);
	for (size_t i = 0; i < COUNT; i++)
		after += resident_size(brief[i]);
	assert_true(before >= 32 * MIB);
	assert_true(after <= POOL_MAX_IDLE + MIB);
	for (size_t i = 0; i < COUNT; i++)
		release(lasting[i], 1);
}

static void trimmed_pages_keep_their_start(void **state)
{
	static const size_t sizes[] = { 100, 8 * KIB, 256 * KIB, 4 * MIB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct pages *pages = pages_create(sizes[i]);
		struct allocation next;

		require(pages);
		memset(pages->bytes, 1, sizes[i]);
		pages_trim(pages, sizes[i] / 4);
		next = allocate(sizes[i] / 2, 2);
		assert_null(memchr(pages->bytes, 2, pages->size + RECORD_SLACK));
		assert_true(sizes[i] != 256 * KIB || pages->footprint == 68 * KIB);
		pages_unref(pages);
		release(next, 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_two_allocations_overlap),
		cmocka_unit_test(what_is_freed_goes_back_though_its_neighbours_stay),
		cmocka_unit_test(trimmed_pages_keep_their_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
