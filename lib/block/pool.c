// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/pool.h"

#include <sys/mman.h>
#include <sys/queue.h>

#include "decode/record.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define HAS_ASAN
#endif
#endif
#if defined(HAS_ASAN) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

#define SLAB_SIZE (2 * MIB)
#define UNIT (4 * KIB)
#define SLAB_UNITS (SLAB_SIZE / UNIT)
#define MIN_UNITS 2
#define MAX_UNITS (SLAB_UNITS - 1)
#define USED_PER_IDLE 16
#define MAX_SLABS_PER_TRIAL 16
#define CACHE_LINE 64
#define PAGES_HEADER_SIZE ROUND_UP(sizeof(struct pages), CACHE_LINE)

enum unit_state {
	UNIT_USED,
	UNIT_IDLE,   /* free, and backed by memory */
	UNIT_ABSENT, /* free, with no memory behind it */
};

/* A slab's header lies in the slab's first unit, and a slab is aligned to its size. */
struct slab {
	TAILQ_ENTRY(slab) link;
	size_t used;
	size_t idle;
	size_t longest; /* no run of free units is longer */
	uint8_t units[SLAB_UNITS];
};

TAILQ_HEAD(slabs, slab);

/* The oldest slab with room is always taken, so that the newer ones can empty. */
static struct {
	pthread_mutex_t lock;
	struct slabs slabs;
	size_t used; /* these two count units */
	size_t idle;
	atomic_bool is_growing; /* the newest slab is in use, and the next is not ready */
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER, .slabs = TAILQ_HEAD_INITIALIZER(pool.slabs) };

static bool is_pooled(size_t size)
{
	return size >= MIN_UNITS * UNIT && size <= MAX_UNITS * UNIT;
}

size_t pool_footprint(size_t size)
{
	return is_pooled(size) ? ROUND_UP(size, UNIT) : size;
}

static uint8_t *unit_address(struct slab *slab, size_t unit)
{
	return (uint8_t *)slab + unit * UNIT;
}

static void set_units(struct slab *slab, size_t first, size_t count, enum unit_state state)
{
	size_t used = state == UNIT_USED ? count : 0, idle = state == UNIT_IDLE ? count : 0;

	for (size_t i = first; i < first + count; i++) {
		used -= slab->units[i] == UNIT_USED;
		idle -= slab->units[i] == UNIT_IDLE;
	}
	memset(slab->units + first, state, count);
	slab->used += used;
	slab->idle += idle;
	pool.used += used;
	pool.idle += idle;
}

/* Moves @first on to a free unit, and returns how many are free from there. */
static size_t next_run(const struct slab *slab, size_t *first)
{
	const uint8_t *end;

	while (*first < SLAB_UNITS && slab->units[*first] == UNIT_USED)
		++*first;
	end = memchr(slab->units + *first, UNIT_USED, SLAB_UNITS - *first);
	return (end ? (size_t)(end - slab->units) : SLAB_UNITS) - *first;
}

static void *take_from(struct slab *slab, size_t count)
{
	size_t longest = 0;

	for (size_t first = 0, run; (run = next_run(slab, &first)); first += run) {
		if (run >= count) {
			if (!slab->used && !TAILQ_NEXT(slab, link) && pool.used > SLAB_UNITS)
				pool.is_growing = true;
			set_units(slab, first, count, UNIT_USED);
			return unit_address(slab, first);
		}
		longest = MAX(longest, run);
	}
	slab->longest = longest;
	return NULL;
}

static void *take(size_t count, bool *is_first)
{
	struct slab *slab;
	void *memory;

	guard(&pool.lock);
	*is_first = TAILQ_EMPTY(&pool.slabs);
	TAILQ_FOREACH(slab, &pool.slabs, link)
		if (slab->longest >= count && (memory = take_from(slab, count)))
			return memory;
	return NULL;
}

static struct slab *map_slab(void)
{
	uint8_t *start = mmap(NULL, 2 * SLAB_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t before = -(uintptr_t)start % SLAB_SIZE;

	if (start == MAP_FAILED)
		return NULL;
	if (before)
		munmap(start, before);
	munmap(start + before + SLAB_SIZE, SLAB_SIZE - before);
	return (void *)(start + before);
}

/*
 * A huge page usually costs a third as much as small ones. But it costs three times as much if it
 * has to be compacted first, or fetched back from the host of a virtual machine. So each kind is
 * timed, and the cheaper is taken.
 */
static void populate(struct slab *slab)
{
	static _Atomic uint64_t huge_cost, small_cost;
	static atomic_uint costly_slabs;
	unsigned int run = huge_cost > small_cost ? costly_slabs + 1 : 0;
	/* While huge pages cost more, they are tried again less and less often. */
	bool is_huge = run != 1 && (!(run & (run - 1)) || run % MAX_SLABS_PER_TRIAL == 0);
	uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	costly_slabs = run;
	madvise(slab, SLAB_SIZE, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (!madvise(slab, SLAB_SIZE, MADV_POPULATE_WRITE))
		*(is_huge ? &huge_cost : &small_cost) = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

static struct slab *create_slab(bool is_populated)
{
	struct slab *slab = map_slab();

	if (!slab)
		return NULL;
	if (is_populated)
		populate(slab);
	slab->longest = MAX_UNITS;
	memset(slab->units + 1, UNIT_ABSENT, MAX_UNITS);
	ASAN_POISON_MEMORY_REGION(unit_address(slab, 1), MAX_UNITS * UNIT);
	return slab;
}

static void add_slab(struct slab *slab, bool is_populated)
{
	TAILQ_INSERT_TAIL(&pool.slabs, slab, link);
	if (is_populated)
		set_units(slab, 1, MAX_UNITS, UNIT_IDLE);
}

/* A program that reads little should not pay for a whole slab, so the first is not populated. */
static void *take_new(size_t count, bool is_first)
{
	struct slab *slab = create_slab(!is_first);

	if (!slab)
		return NULL;
	guard(&pool.lock);
	add_slab(slab, !is_first);
	return take_from(slab, count);
}

bool pool_is_growing(void)
{
	return pool.is_growing;
}

void pool_grow_ahead(void)
{
	struct slab *slab;

	if (!pool.is_growing || !atomic_exchange(&pool.is_growing, false))
		return;
	slab = create_slab(true);
	guard(&pool.lock);
	if (slab)
		add_slab(slab, true);
}

void *pool_alloc(size_t size)
{
	size_t count = pool_footprint(size) / UNIT;
	bool is_first;
	void *memory;

	if (!is_pooled(size))
		return malloc(size);
	memory = take(count, &is_first) ?: take_new(count, is_first);
	if (memory)
		ASAN_UNPOISON_MEMORY_REGION(memory, size);
	return memory;
}

static void punch_holes(struct slab *slab)
{
	size_t page_size = getpagesize();

	/* Without this, khugepaged would fill the freed pages again. */
	madvise(slab, SLAB_SIZE, MADV_NOHUGEPAGE);
	for (size_t first = 0, run; (run = next_run(slab, &first)); first += run) {
		size_t start = ROUND_UP(first * UNIT, page_size);
		size_t end = (first + run) * UNIT / page_size * page_size;

		if (start < end)
			madvise((uint8_t *)slab + start, end - start, MADV_DONTNEED);
		set_units(slab, first, run, UNIT_ABSENT);
	}
}

static struct slab *find_idlest(void)
{
	struct slab *slab, *idlest = TAILQ_FIRST(&pool.slabs);

	TAILQ_FOREACH(slab, &pool.slabs, link)
		if (slab->idle >= idlest->idle)
			idlest = slab;
	return idlest;
}

/* Returns a slab for the caller to unmap, or NULL once little enough is idle. */
static struct slab *shrink(void)
{
	guard(&pool.lock);
	while (pool.idle > POOL_MAX_IDLE / UNIT + pool.used / USED_PER_IDLE) {
		struct slab *slab = find_idlest();

		if (!slab->used) {
			pool.idle -= slab->idle;
			TAILQ_REMOVE(&pool.slabs, slab, link);
			return slab;
		}
		punch_holes(slab);
	}
	return NULL;
}

static void mark_idle(uint8_t *memory, size_t size)
{
	size_t offset = (uintptr_t)memory % SLAB_SIZE;
	struct slab *slab = (void *)(memory - offset);

	ASAN_POISON_MEMORY_REGION(memory, size);
	guard(&pool.lock);
	set_units(slab, offset / UNIT, size / UNIT, UNIT_IDLE);
	slab->longest = MAX_UNITS - slab->used;
}

static void give_back(uint8_t *memory, size_t size)
{
	struct slab *slab;

	mark_idle(memory, size);
	while ((slab = shrink())) {
		ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_SIZE);
		munmap(slab, SLAB_SIZE);
	}
}

void pool_free(void *memory, size_t size)
{
	if (is_pooled(size))
		give_back(memory, pool_footprint(size));
	else
		free(memory);
}

struct pages *pages_create(size_t size)
{
	size_t total = PAGES_HEADER_SIZE + size + RECORD_SLACK;
	struct pages *pages = pool_alloc(total);

	if (pages)
		*pages = (struct pages){ 1, pool_footprint(total), size,
					 (uint8_t *)pages + PAGES_HEADER_SIZE };
	return pages;
}

void pages_trim(struct pages *pages, size_t size)
{
	size_t total = PAGES_HEADER_SIZE + size + RECORD_SLACK;
	size_t kept = pool_footprint(MAX(total, MIN_UNITS * UNIT));

	pages->size = size;
	memset(pages->bytes + size, 0, RECORD_SLACK);
	if (!is_pooled(pages->footprint) || kept == pages->footprint)
		return;
	give_back((uint8_t *)pages + kept, pages->footprint - kept);
	pages->footprint = kept;
}

struct pages *pages_ref(struct pages *pages)
{
	pages->refs++;
	return pages;
}

void pages_unref(struct pages *pages)
{
	if (pages && !--pages->refs)
		pool_free(pages, pages->footprint);
}
