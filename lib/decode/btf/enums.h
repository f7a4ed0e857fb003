/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The values of a kernel's enum names, from its BTF. Nothing is loaded until one is asked for. */
#pragma once

#include "base/error_log.h"
#include "decode/c_type.h"

struct enums;

/* Takes @fd, a BTF file or a directory like /sys/kernel/btf. NULL stands for "none known". */
struct enums *enums_create(int fd, struct error_log *log);
void enums_destroy(struct enums *enums);

/* Whether a lookup has found BTF to search. */
bool enums_are_known(const struct enums *enums);

/* False if the name is unknown, or has several values. Not thread-safe. */
bool enums_find(struct enums *enums, const char *name, size_t len, uint64_t *value,
		struct c_type *type);
