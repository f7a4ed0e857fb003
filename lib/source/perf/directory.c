// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/directory.h"

#include <dirent.h>
#include <stdio.h>

#include "base/cpu_set.h"
#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"
#include "source/saved/tracing_data.h"

#define PART_PREFIX "data."

int perf_directory_open_head(int dir)
{
	return file_open_beneath(dir, "data");
}

/* A part has one CPU's ring. -1 if @name is no part's. */
static int number_of_part(const char *name)
{
	const char *digits = skip_prefix(name, PART_PREFIX);
	uint64_t number;

	if (!digits || !parse_digits(&digits, 10, &number) || *digits || number >= MAX_CPUS)
		return -1;
	return (int)number;
}

int perf_directory_count_parts(int dir)
{
	struct dirent **entries;
	int entry_count = scandirat(dir, ".", &entries, NULL, NULL), count = 0;

	if (entry_count < 0)
		return last_errno();
	for (int i = 0; i < entry_count; i++) {
		count = MAX(count, number_of_part(entries[i]->d_name) + 1);
		free(entries[i]);
	}
	free(entries);
	return count;
}

int perf_directory_open_part(int dir, int number)
{
	char name[32];

	snprintf(name, sizeof(name), PART_PREFIX "%d", number);
	return file_open_beneath(dir, name);
}

int perf_directory_read_kallsyms(int dir, struct buf *out)
{
	int err = file_read(dir, "kcore_dir/kallsyms", ADDRESS_TABLE_MAX_SIZE, out);

	if (err)
		buf_deinit(out);
	return is_shortage(err) ? err : 0;
}
