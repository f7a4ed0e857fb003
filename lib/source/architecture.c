// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/architecture.h"

const struct architecture *source_architecture(struct source *source)
{
	return NULL;
}

const char *syscall_name(const struct architecture *architecture, int64_t number)
{
	return NULL;
}

const char *errno_name(const struct architecture *architecture, int64_t number)
{
	return number > 0 && number < INT32_MAX ? strerrorname_np((int)number) : NULL;
}
