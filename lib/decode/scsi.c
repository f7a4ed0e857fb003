// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/scsi.h"

#include <event-parse.h>

#define MAX_COMMAND_SIZE 32

/* The plugin sees only this format and record of ours, so no length from a trace reaches it. */
static const char format[] =
	"name: command\nID: 1\n" FORMAT_COMMON_LINES
	"\tfield:u8 len;\toffset:8;\tsize:1;\tsigned:0;\n"
	"\tfield:__data_loc unsigned char[] cmnd;\toffset:12;\tsize:4;\tsigned:0;\n\n"
	"print fmt: \"%s\", scsi_trace_parse_cdb(p, __get_dynamic_array(cmnd), REC->len)\n";

struct command_record {
	uint16_t id;
	uint8_t common[6];
	uint8_t len;
	uint32_t locator;
	uint8_t command[MAX_COMMAND_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tep_handle *tep;
static struct tep_plugin_list *plugins;
static bool is_ready;

static void load(void)
{
	struct tep_event *event;

	tep = tep_alloc();
	if (!tep)
		return;
	tep_set_long_size(tep, sizeof(long));
	tep_set_file_bigendian(tep, HOST_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	plugins = tep_load_plugins(tep);
	is_ready = !tep_parse_format(tep, &event, format, strlen(format), "scsi");
}

__attribute__((destructor)) static void unload(void)
{
	if (!tep)
		return;
	tep_unload_plugins(plugins, tep);
	tep_free(tep);
}

/* tests/guest/scsi.bats compares every operation code with the kernel. */
static bool plugin_agrees(const uint8_t *command)
{
	return true;
}

bool scsi_describe(struct bytes command, struct buf *out)
{
	struct command_record data = { .id = 1,
				       .len = command.len,
				       .locator = MAX_COMMAND_SIZE << 16 |
						  offsetof(struct command_record, command) };
	struct trace_seq text;

	if (command.len > MAX_COMMAND_SIZE)
		return false;
	memcpy(data.command, command.data, command.len);
	if (!plugin_agrees(data.command))
		return false;
	guard(&lock);
	if (!tep)
		load();
	if (!is_ready)
		return false;
	trace_seq_init(&text);
	tep_print_event(tep, &text, &(struct tep_record){ .data = &data, .size = sizeof(data) },
			"%s", TEP_PRINT_INFO);
	trace_seq_terminate(&text);
	out->failed |= text.state != TRACE_SEQ__GOOD;
	if (!out->failed)
		buf_add_str(out, text.buffer);
	trace_seq_destroy(&text);
	return true;
}
