// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Shows which tasks spent the most time in a kind of span and where, and then the longest span:
 *
 *	cc slowest.c $(pkg-config --cflags --libs tracefs-view)
 *	./a.out trace.dat offcpu
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <tracefs-view.h>

enum key {
	COMM,
	STACK
};

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", tfv_last_error());
	return result;
}

static void print_stack(const struct tfv_stack *stack)
{
	for (size_t i = 0; i < tfv_stack_depth(stack); i++) {
		const struct tfv_frame *frame = tfv_stack_frame(stack, i);

		printf("\t%s %s\n", tfv_frame_name(frame), tfv_frame_object(frame));
	}
}

static void print_row(const struct tfv_row *row)
{
	const struct tfv_stack *stack;
	int64_t sum, median;
	const char *comm;
	size_t len;

	check(tfv_row_string(row, COMM, &comm, &len));
	check(tfv_row_sum(row, &sum));
	check(tfv_row_percentile(row, 50, &median));
	printf("%.*s: %" PRId64 " ns in %" PRIu64 " spans, median %" PRId64 " ns\n", (int)len, comm,
	       sum, tfv_row_count(row), median);
	if (tfv_row_is_other(row))
		return;
	check(tfv_row_stack(row, STACK, &stack));
	print_stack(stack);
}

static void print_totals(struct tfv_source *source, const char *kind)
{
	const struct tfv_table *table;
	struct tfv_summary *summary;
	char path[256];

	snprintf(path, sizeof(path), "span=%s/by=comm,stack/top=3/summary", kind);
	check(tfv_summary_open(source, path, &summary));
	check(tfv_summary_next(summary, &table));
	for (size_t i = 0; i < tfv_table_row_count(table); i++)
		print_row(tfv_table_row(table, i));
	if (tfv_table_lost(table))
		puts("some events were lost");
	tfv_summary_close(summary);
}

static void print_process(const struct tfv_event *span)
{
	const char *cmdline;
	uint64_t parent;
	size_t len;

	if (!tfv_event_task_string(span, "cmdline", &cmdline, &len))
		printf("running: %.*s\n", (int)len, cmdline);
	if (!tfv_event_task_integer(span, "ppid", &parent))
		printf("child of: %" PRIu64 "\n", parent);
}

static int print_span(const struct tfv_event *span, void *context)
{
	const struct tfv_stack *stack;
	uint64_t duration;

	(void)context;
	if (tfv_event_loss(span, NULL))
		return 0;
	check(tfv_event_integer(span, "duration", 0, &duration));
	printf("longest: %" PRIu64 " ns in %s-%d\n", duration, tfv_event_comm(span),
	       tfv_event_pid(span));
	print_process(span);
	check(tfv_event_stack(span, &stack));
	print_stack(stack);
	return 0;
}

static void print_longest(struct tfv_source *source, const char *kind)
{
	struct tfv_reader *reader;
	char path[256];

	snprintf(path, sizeof(path), "span=%s/top=1/history", kind);
	check(tfv_reader_open(source, path, &reader));
	check(tfv_reader_each(reader, print_span, NULL));
	tfv_reader_close(reader);
}

int main(int argc, char **argv)
{
	struct tfv_source *source;

	if (argc != 3)
		errx(2, "usage: %s SOURCE KIND", argv[0]);
	check(tfv_source_open(argv[1], &source));
	print_totals(source, argv[2]);
	print_longest(source, argv[2]);
	tfv_source_close(source);
	return 0;
}
