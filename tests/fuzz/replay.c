// SPDX-License-Identifier: LGPL-2.1-or-later
/* replay DIR: runs a fuzz target on each file there, and reports in TAP. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "fuzz.h"

static int is_input(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

int main(int argc, char **argv)
{
	auto_close int dir = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECTORY) : -1;
	auto_free struct dirent **entries = NULL;
	int count = scandirat(dir, ".", &entries, is_input, alphasort);

	require(count > 0);
	printf("1..%d\n", count);
	for (int i = 0; i < count; i++) {
		auto_buf struct buf input = { 0 };

		require(!file_read(dir, entries[i]->d_name, SIZE_MAX, &input));
		LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.len);
		printf("ok %d - %s\n", i + 1, entries[i]->d_name);
		free(entries[i]);
	}
	return 0;
}
