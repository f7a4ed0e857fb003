// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/debuginfod.h"

#include <dlfcn.h>

#include "program/elf_file.h"

#define LIBRARY "libdebuginfod.so.1"

typedef int finder(void *client, const unsigned char *id, int id_size, char **path);

static struct {
	void *(*begin)(void);
	void (*end)(void *client);
	finder *find[2];
} calls;

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return;
	calls.begin = dlsym(library, "debuginfod_begin");
	calls.end = dlsym(library, "debuginfod_end");
	calls.find[DEBUGINFOD_PROGRAM] = dlsym(library, "debuginfod_find_executable");
	calls.find[DEBUGINFOD_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
}

int debuginfod_check(struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !servers[strspn(servers, " ")])
		return fail(error, -EINVAL, "debuginfod needs a server: set DEBUGINFOD_URLS");
	pthread_once(&once, load);
	if (!calls.begin || !calls.end || !calls.find[0] || !calls.find[1])
		return fail(error, -ELIBACC, "debuginfod needs " LIBRARY ": install it");
	return 0;
}

int debuginfod_fetch(enum debuginfod_file file, const struct build_id *id)
{
	void *client = id->size && !debuginfod_check(NULL) ? calls.begin() : NULL;
	int fd;

	if (!client)
		return -ENOENT;
	fd = calls.find[file](client, id->bytes, id->size, NULL);
	calls.end(client);
	return fd;
}
