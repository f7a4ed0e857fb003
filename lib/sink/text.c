// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/text.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/escape.h"

#define PREFIX_ROOM 256

enum {
	FLAG_IRQS_OFF = 0x01,
	FLAG_LAZY_RESCHED = 0x02,
	FLAG_NEED_RESCHED = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
	FLAG_PREEMPT_RESCHED = 0x20,
	FLAG_NMI = 0x40,
	FLAG_BH_OFF = 0x80,
};

/* Bytes 2 and 3 of every record. */
static inline char *put_flags(char *to, uint8_t flags, uint8_t preempt)
{
	static const char levels[] = ".123456789abcdef";

#define BIT(flag, weight) (flags & (flag) ? (weight) : 0)
	to[0] = ".dbD"[BIT(FLAG_IRQS_OFF, 1) | BIT(FLAG_BH_OFF, 2)];
	to[1] = ".lnbpLNB"[BIT(FLAG_LAZY_RESCHED, 1) | BIT(FLAG_NEED_RESCHED, 2) |
			   BIT(FLAG_PREEMPT_RESCHED, 4)];
	to[2] = ".hsHzZzZ"[BIT(FLAG_HARDIRQ, 1) | BIT(FLAG_SOFTIRQ, 2) | BIT(FLAG_NMI, 4)];
#undef BIT
	to[3] = levels[preempt & 0xf];
	to[4] = levels[preempt >> 4];
	to[5] = ' ';
	return to + 6;
}

static char *pad_to(char *to, const char *start, size_t width, char filler)
{
	while ((size_t)(to - start) < width)
		*to++ = filler;
	return to;
}

static char *put_right_aligned(char *to, uint64_t value, size_t width, char filler)
{
	char digits[2 * DIGITS_ROOM];
	size_t len = put_decimal(digits, value) - digits;

	return mempcpy(pad_to(to, to, width - MIN(width, len), filler), digits, len);
}

/* "            comm-pid     [". The name is padded before it is escaped. */
static void add_task(struct item item, struct buf *out)
{
	const struct task *task = item_task(item);
	const char *name = task_display_name(task);
	size_t start = out->len;
	char *to, *pid;

	buf_fill(out, ' ', TASK_NAME_SIZE - strlen(name));
	buf_add_str(out, name);
	escape_controls(out, start);
	to = buf_reserve(out, PREFIX_ROOM);
	if (!to)
		return;
	pid = put_literal(to, "-");
	to = put_literal(pad_to(put_signed(pid, task->pid), pid, 7, ' '), " [");
	out->len = to - out->data;
}

static inline char *put_cpu(char *to, uint32_t cpu)
{
	if (unlikely(cpu >= 1000))
		return put_literal(put_decimal(to, cpu), "] ");
	*to = (char)('0' + cpu / 100);
	return put_literal(put_two_digits(to + 1, cpu % 100), "] ");
}

static bool knows_second(const struct prefix_cache *cache, uint64_t time)
{
	return time + USEC / 2 - cache->second_start < SEC && cache->second_len;
}

static inline char *put_seconds(struct prefix_cache *cache, char *to, uint64_t time)
{
	uint64_t rounded = time + USEC / 2;

	if (unlikely(!knows_second(cache, time))) {
		char *end = put_right_aligned(cache->second, rounded / SEC, 5, ' ');

		cache->second_start = rounded / SEC * SEC;
		cache->second_len = put_literal(end, ".") - cache->second;
	}
	to = put_padded(to, cache->second, cache->second_len);
	return put_six_digits(to, (uint32_t)(rounded - cache->second_start) / (uint32_t)USEC);
}

static struct task_prefix *task_slot(struct prefix_cache *cache, const struct task *task)
{
	return &cache->tasks[(uint32_t)task->pid % TASK_CACHE_SIZE];
}

/* Each block has its own copy of a task. */
static inline bool is_for_task(const struct task_prefix *known, const struct task *task)
{
	return known->task == task || (known->task && !memcmp(known->task, task, sizeof(*task)));
}

static inline __attribute__((always_inline)) void add_prefix(struct prefix_cache *cache,
							     struct item item, struct buf *out)
{
	const uint8_t *payload = item.block->data + item.entry->offset;
	const struct task *task = item_task(item);
	struct task_prefix *known = task_slot(cache, task);
	uint8_t flags = payload[2];
	size_t start = out->len;
	char *to;

	if (unlikely(!is_for_task(known, task))) {
		add_task(item, out);
		if (out->failed)
			return;
		known->task = task;
		known->len = out->len - start;
		memcpy(known->text, out->data + start, known->len);
		out->len = start;
	}
	to = buf_reserve(out, PREFIX_ROOM);
	if (unlikely(!to))
		return;
	/* A uprobe's records have every flag set, even one that their kernel does not have. */
	if (unlikely(flags == UINT8_MAX) && !symtab_has_lazy_preemption(cache->symtab))
		flags &= ~FLAG_LAZY_RESCHED;
	to = put_cpu(put_padded(to, known->text, known->len), item.block->origin.cpu);
	to = put_flags(to, flags, payload[3]);
	if (likely(item.block->origin.clock.in_nanoseconds || cache->forces_seconds))
		to = put_seconds(cache, to, item.entry->time);
	else
		to = put_right_aligned(to, item.entry->time, 12, ' ');
	out->len = put_literal(to, ": ") - out->data;
}

void text_add_prefix(struct prefix_cache *cache, struct item item, struct buf *out)
{
	add_prefix(cache, item, out);
}

void text_add_gap(struct item item, struct buf *out)
{
	uint64_t lost = item_gap(item)->lost;

	buf_printf(out, "CPU:%u [LOST ", item.block->origin.cpu);
	if (lost != LOST_UNKNOWN)
		buf_printf(out, "%" PRIu64 " ", lost);
	buf_add_str(out, "EVENTS]\n");
}

/* The length of a line, or 0 if only writing it can tell. */
static size_t measure_line(struct prefix_cache *cache, struct printer *printer, struct item item,
			   const struct record *record)
{
	const struct task_prefix *known = task_slot(cache, item_task(item));
	size_t body;

	if (!is_for_task(known, item_task(item)) || item.block->origin.cpu >= 1000 ||
	    !item.block->origin.clock.in_nanoseconds || !knows_second(cache, item.entry->time))
		return 0;
	body = printer_measure(printer, record);
	return body ? known->len + cache->second_len + strlen("000] d..2. 000000: \n") + body : 0;
}

void render_text(const struct render_job *job, struct buf *out)
{
	struct prefix_cache cache = { .symtab = job->batch->symtab };

	for (size_t i = 0; i < job->batch->count; i++) {
		struct item item = job->batch->items[i];
		struct record record;
		size_t len;

		if (unlikely(entry_is_gap(item.entry))) {
			text_add_gap(item, out);
			continue;
		}
		record = item_record(item);
		if (job->is_measuring &&
		    (len = measure_line(&cache, job->printer, item, &record))) {
			*job->unwritten += len;
			continue;
		}
		add_prefix(&cache, item, out);
		printer_print(job->printer, &record, PRINT_USUAL_NAME, out);
		buf_add_char(out, '\n');
	}
}
