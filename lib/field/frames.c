// SPDX-License-Identifier: LGPL-2.1-or-later
#include "field/frames.h"

#define FRAME_MARK "\n => "

/* Prints the record, and keeps what follows each of its arrows. The first frame goes at @start. */
static void print_stack(struct printer *printer, struct item stack, size_t start, struct buf *out)
{
	size_t kept = out->len;
	struct record record;
	const char *line;

	if (!stack.block)
		return;
	record = item_record(stack);
	printer_print(printer, &record, PRINT_NO_NAME, out);
	if (!buf_string(out))
		return;
	for (line = out->data + kept; (line = strstr(line, FRAME_MARK));) {
		size_t len;

		line += strlen(FRAME_MARK);
		line += *line == ' ';
		len = strchrnul(line, '\n') - line;
		if (kept > start)
			out->data[kept++] = '\n';
		memmove(out->data + kept, line, len);
		kept += len;
		line += len;
	}
	out->len = kept;
}

void frames_print(struct printer *printer, struct stacks stacks, struct buf *out)
{
	size_t start = out->len;

	print_stack(printer, stacks.kernel, start, out);
	print_stack(printer, stacks.user, start, out);
}

static void identify_stack(struct item stack, struct buf *out)
{
	struct bytes addresses = { 0 };
	uint32_t len;

	if (stack.block) {
		struct record record = item_record(stack);

		addresses = stack_frames(&record);
	}
	len = addresses.len;
	buf_add(out, &len, sizeof(len));
	buf_add(out, addresses.data, len);
}

void frames_identify(struct stacks stacks, struct buf *out)
{
	identify_stack(stacks.kernel, out);
	identify_stack(stacks.user, out);
}
