// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/frame_names.h"

#define RECENT_BITS 13

void frame_names_deinit(struct frame_names *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(names->by_name); i++)
		hash_map_clear(&names->by_name[i], free);
	array_deinit(&names->by_id);
	free(take_ptr(names->recent));
}

static bool find_free_id(struct frame_names *names)
{
	while (names->least_free < names->by_id.count && names->by_id.items[names->least_free])
		names->least_free++;
	return names->least_free < names->by_id.count || array_add(&names->by_id, NULL);
}

static struct frame_name *find_or_add(struct frame_names *names, struct bytes name, bool is_kernel)
{
	struct frame_name *found = hash_map_find(&names->by_name[is_kernel], name.data, name.len);
	auto_free struct frame_name *added = NULL;

	if (found)
		return found;
	added = calloc(1, sizeof(*added) + name.len + 1);
	if (!added || !find_free_id(names))
		return NULL;
	memcpy(added->name, name.data, name.len);
	added->frame =
		(struct stack_frame){ .offset = OFFSET_UNKNOWN,
				      .object = is_kernel ? &kernel_object : &unknown_user_object,
				      .name = added->name,
				      .name_len = name.len };
	added->id = names->least_free;
	if (hash_map_add(&names->by_name[is_kernel], &added->link, added->name, name.len))
		return NULL;
	names->by_id.items[added->id] = added;
	return take_ptr(added);
}

/* Names differ most at their ends, so the rest is not hashed. */
static size_t place_in_recent(struct bytes name)
{
	uint64_t end = 0;

	if (name.len >= sizeof(end))
		memcpy(&end, name.data + name.len - sizeof(end), sizeof(end));
	else
		memcpy(&end, name.data, name.len);
	return (end + (end >> 32) + name.len) * HASH_MULTIPLIER >> (64 - RECENT_BITS);
}

struct frame_name *frame_names_get(struct frame_names *names, struct bytes name, bool is_kernel)
{
	struct frame_name **recent;

	names->recent = names->recent ?: calloc(1 << RECENT_BITS, sizeof(struct frame_name *));
	if (!names->recent)
		return NULL;
	recent = &names->recent[place_in_recent(name)];
	if (!*recent || (*recent)->frame.name_len != name.len ||
	    (*recent)->frame.object->is_kernel != is_kernel ||
	    memcmp((*recent)->name, name.data, name.len) != 0)
		*recent = find_or_add(names, name, is_kernel);
	return *recent;
}

void frame_names_mark_unused(struct frame_names *names)
{
	array_for_each(name, &names->by_id)
		if (*name)
			(*name)->is_used = false;
}

void frame_names_free_unused(struct frame_names *names)
{
	array_for_each(name, &names->by_id) {
		if (!*name || (*name)->is_used)
			continue;
		hash_map_remove(&names->by_name[(*name)->frame.object->is_kernel], &(*name)->link);
		free(take_ptr(*name));
	}
	names->least_free = 0;
	free(take_ptr(names->recent));
}
