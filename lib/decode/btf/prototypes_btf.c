// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/btf/prototypes.h"

#include <stdatomic.h>
#include <string.h>

#include "base/array.h"
#include "decode/btf/btf_file.h"

struct function {
	const char *name;
	const struct btf_type *prototype;
};

struct prototypes {
	int fd;
	pthread_mutex_t lock;
	atomic_bool is_loaded;
	struct btf *btf;
	ARRAY(struct function) functions; /* by name */
};

struct prototypes *prototypes_create(int fd)
{
	struct prototypes *prototypes = calloc(1, sizeof(*prototypes));

	if (prototypes) {
		prototypes->fd = fd;
		pthread_mutex_init(&prototypes->lock, NULL);
	}
	return prototypes;
}

void prototypes_destroy(struct prototypes *prototypes)
{
	if (!prototypes)
		return;
	btf__free(prototypes->btf);
	array_deinit(&prototypes->functions);
	free(prototypes);
}

static int compare_names(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static void load(struct prototypes *prototypes)
{
	struct btf *btf;

	guard(&prototypes->lock);
	if (prototypes->is_loaded)
		return;
	btf = prototypes->btf = btf_file_parse_kernel(prototypes->fd, NULL);
	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		struct function function = { btf__name_by_offset(btf, type->name_off),
					     btf_is_func(type) ? btf__type_by_id(btf, type->type) :
								 NULL };

		if (function.name && function.prototype && btf_is_func_proto(function.prototype) &&
		    !array_add(&prototypes->functions, function))
			break;
	}
	if (prototypes->functions.count)
		qsort(prototypes->functions.items, prototypes->functions.count,
		      sizeof(struct function), compare_names);
	prototypes->is_loaded = true;
}

static struct parameter describe(const struct btf *btf, const struct btf_param *declared)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, declared->type));
	struct parameter parameter = { .name = btf__name_by_offset(btf, declared->name_off) ?: "" };

	if (!type || btf_is_ptr(type))
		return parameter;
	if (btf_is_int(type) || btf_is_enum(type)) {
		parameter.is_signed = btf_is_enum(type) || btf_int_encoding(type) & BTF_INT_SIGNED;
		return parameter;
	}
	parameter.kind = btf_is_union(type) ? "UNION" : btf_is_enum64(type) ? "ENUM64" : "STRUCT";
	parameter.size = type->size;
	return parameter;
}

bool prototypes_find(struct prototypes *prototypes, const char *function, struct prototype *ret)
{
	const struct function *found;

	if (prototypes && !prototypes->is_loaded)
		load(prototypes);
	if (!prototypes || !prototypes->functions.count)
		return false;
	found = bsearch(&(struct function){ .name = function }, prototypes->functions.items,
			prototypes->functions.count, sizeof(*found), compare_names);
	if (!found)
		return false;
	ret->count = btf_vlen(found->prototype);
	for (size_t i = 0; i < MIN(ret->count, PROTOTYPE_MAX_PARAMETERS); i++)
		ret->parameters[i] = describe(prototypes->btf, &btf_params(found->prototype)[i]);
	return true;
}
