// SPDX-License-Identifier: LGPL-2.1-or-later
/* print-profile TRACE HISTORY SUMMARY prints each event's frames, and each row's share. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracefs-view.h>

static void check(int result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "%s\n", tfv_last_error());
	exit(1);
}

static int print_frames(const struct tfv_event *event, void *context)
{
	const struct tfv_stack *stack;
	const struct tfv_frame *frame;

	check(tfv_event_stack(event, &stack));
	printf("%s\n", tfv_event_name(event));
	for (size_t i = 0; (frame = tfv_stack_frame(stack, i)); i++)
		printf("\t%s %s %" PRIx64 " %s\n", tfv_frame_name(frame), tfv_frame_object(frame),
		       tfv_frame_offset(frame), tfv_frame_line(frame) ?: "-");
	return 0;
}

static void print_shares(const struct tfv_table *table)
{
	const struct tfv_row *row;
	double share;

	for (size_t i = 0; (row = tfv_table_row(table, i)); i++)
		if (tfv_row_share(row, &share))
			printf("%" PRIu64 " -\n", tfv_row_count(row));
		else
			printf("%" PRIu64 " %g\n", tfv_row_count(row), share);
	if (tfv_table_is_user_only(table))
		puts("user only");
}

int main(int argc, char **argv)
{
	const struct tfv_table *table;
	struct tfv_summary *summary;
	struct tfv_source *source;
	struct tfv_reader *reader;

	if (argc != 4)
		return 2;
	check(tfv_source_open(argv[1], &source));
	check(tfv_reader_open(source, argv[2], &reader));
	check(tfv_reader_each(reader, print_frames, NULL));
	tfv_reader_close(reader);
	check(tfv_summary_open(source, argv[3], &summary));
	check(tfv_summary_next(summary, &table));
	print_shares(table);
	tfv_summary_close(summary);
	tfv_source_close(source);
	return 0;
}
