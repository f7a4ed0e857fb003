// SPDX-License-Identifier: LGPL-2.1-or-later
/* The parameters of a kernel's own functions, from its BTF. Nothing is loaded until one is asked
 * for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOTYPE_MAX_PARAMETERS 6

struct parameter {
	const char *name;
	const char *kind; /* NULL for a number or a pointer; else such as "STRUCT" */
	uint32_t size;
	bool is_signed;
};

struct prototype {
	size_t count; /* it may be more than are described */
	struct parameter parameters[PROTOTYPE_MAX_PARAMETERS];
};

struct prototypes;

/* Borrows @fd, which is as for enums_create(). NULL stands for "none known". */
struct prototypes *prototypes_create(int fd);
void prototypes_destroy(struct prototypes *prototypes);

/* Any thread may call it. */
bool prototypes_find(struct prototypes *prototypes, const char *function, struct prototype *ret);
