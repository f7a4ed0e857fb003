// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * name-code live|saved [SYMFS]: asks lib/program what a sampler would, but at moments that a test
 * chooses. Each line of stdin gets one of stdout. The numbers are in hexadecimal.
 *
 *	map PID START END MAJOR MINOR INODE GENERATION MAPPED_AT BUILD_ID|- PATH    the object's id
 *	function|line|row ID OFFSET    its text
 *	find|find-one PATH NAME        where uprobes would go, with no arguments or with some
 *	crowd                          evicts all tables
 *	messages                       the log
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "program/cache.h"
#include "program/elf_object.h"
#include "program/functions.h"

static uint64_t take_number(char **line)
{
	return strtoull(strsep(line, " ") ?: "", NULL, 16);
}

static void map(struct program_files *files, char *line)
{
	uint8_t id[BUILD_ID_MAX_SIZE];
	struct mapped_file file = { .build_id.data = id };
	const struct object *object;

	file.pid = (int32_t)take_number(&line);
	file.start = take_number(&line);
	file.end = take_number(&line);
	file.major = take_number(&line);
	file.minor = take_number(&line);
	file.inode = take_number(&line);
	file.generation = take_number(&line);
	file.mapped_at = take_number(&line);
	for (const char *hex = strsep(&line, " "); hex && *hex && hex[1]; hex += 2)
		id[file.build_id.len++] = strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	file.path = line ?: "";
	object = program_files_find(files, &file);
	printf("%" PRIx32, object ? object->id : 0);
}

static void print_row(void *context, const struct elf_code *code)
{
	printf("%s", code->row ? "row" : "no row");
}

static void ask(struct objects *objects, const char *verb, char *line)
{
	struct object *object = objects_find(objects, take_number(&line));
	enum object_text text = strcmp(verb, "line") ? OBJECT_FUNCTION : OBJECT_LINE;
	uint64_t offset = take_number(&line);

	if (!object)
		errx(1, "no such object");
	if (!strcmp(verb, "row"))
		elf_object_visit_code(object, offset, print_row, NULL);
	else
		printf("%s", object_text(object, text, offset) ?: "");
}

static void find(char *line, bool needs_one_signature)
{
	const char *path = strsep(&line, " ");
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	auto_array struct function_offsets offsets = { 0 };
	struct error error;

	if (functions_find(&(struct function_request){ fd, path, line ?: "", needs_one_signature },
			   &offsets, &error))
		printf("refused: %s", error.message);
	array_for_each(offset, &offsets)
		printf("%" PRIx64 " ", *offset);
}

static void crowd(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct cache_entry entry = { CACHE_TABLES, .lock = &lock };

	guard(&lock);
	cache_resize(&entry, 4 * TABLE_MAX_SIZE);
	cache_resize(&entry, 0);
}

static void print_messages(struct error_log *log)
{
	auto_buf struct buf text = { 0 };

	error_log_print(log, &text);
	for (size_t i = 0; i < text.len; i++)
		putchar(text.data[i] == '\n' ? ' ' : text.data[i]);
}

int main(int argc, char **argv)
{
	struct file_search search = { argc > 1 && !strcmp(argv[1], "live"),
				      .symfs = argc > 2 ? argv[2] : NULL };
	struct objects *objects = objects_create();
	struct error_log *log = error_log_create();
	struct program_files *files = program_files_create(objects, &search, log);
	auto_free char *line = NULL;
	size_t room;

	while (getline(&line, &room, stdin) > 0) {
		char *rest = line, *verb;

		line[strcspn(line, "\n")] = '\0';
		verb = strsep(&rest, " ");
		if (!strcmp(verb, "map"))
			map(files, rest);
		else if (!strcmp(verb, "find") || !strcmp(verb, "find-one"))
			find(rest, !strcmp(verb, "find-one"));
		else if (!strcmp(verb, "crowd"))
			crowd();
		else if (!strcmp(verb, "messages"))
			print_messages(log);
		else
			ask(objects, verb, rest);
		putchar('\n');
		fflush(stdout);
	}
	program_files_destroy(files);
	objects_unref(objects);
	error_log_destroy(log);
	return 0;
}
