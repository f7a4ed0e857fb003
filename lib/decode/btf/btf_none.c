// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libbpf. */
#include "decode/btf/enums.h"
#include "decode/btf/prototypes.h"

struct enums *enums_create(int fd, struct error_log *log)
{
	close(fd);
	return NULL;
}

void enums_destroy(struct enums *enums)
{
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
bool enums_find(struct enums *enums, const char *name, size_t len, uint64_t *value,
		struct c_type *type)
{
	return false;
}

bool enums_are_known(const struct enums *enums)
{
	return false;
}

struct prototypes *prototypes_create(int fd)
{
	return NULL;
}

void prototypes_destroy(struct prototypes *prototypes)
{
}

bool prototypes_find(struct prototypes *prototypes, const char *function, struct prototype *ret)
{
	return false;
}
