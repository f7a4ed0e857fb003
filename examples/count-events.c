// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Counts a trace's events and losses, and prints its last event:
 *
 *	cc count-events.c $(pkg-config --cflags --libs tracefs-view)
 *	./a.out trace.dat event=sched_switch/backward
 */
#include <inttypes.h>
#include <stdio.h>
#include <tracefs-view.h>

struct counts {
	uint64_t events;
	uint64_t gaps;
};

static int count(const struct tfv_event *event, void *context)
{
	struct counts *counts = context;

	if (tfv_event_loss(event, NULL))
		counts->gaps++;
	else if (!counts->events++)
		printf("first: %s", tfv_event_format(event, TFV_TEXT) ?: "?\n");
	return 0;
}

int main(int argc, char **argv)
{
	struct tfv_source *source = NULL;
	struct tfv_reader *reader = NULL;
	struct counts counts = { 0 };
	int err;

	if (argc != 3) {
		fprintf(stderr, "usage: %s SOURCE [VIEW/...]history|backward\n", argv[0]);
		return 2;
	}
	err = tfv_source_open(argv[1], &source);
	if (!err)
		err = tfv_reader_open(source, argv[2], &reader);
	if (!err)
		err = tfv_reader_each(reader, count, &counts);
	if (err)
		fprintf(stderr, "%s\n", tfv_last_error());
	else
		printf("%" PRIu64 " events, %" PRIu64 " gaps\n", counts.events, counts.gaps);
	tfv_reader_close(reader);
	tfv_source_close(source);
	return err ? 1 : 0;
}
