// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/family.h"

#include "base/error.h"
#include "base/process.h"

struct child {
	pid_t pid, parent;
};

struct children {
	ARRAY_OF(struct child);
};

void family_deinit(struct family *family)
{
	array_deinit(&family->processes);
	free(family->members);
	free(family->others);
}

static int add_member(struct family *family, pid_t pid)
{
	if (!pid_set_has(family->members, pid) && !array_add(&family->processes, pid))
		return -ENOMEM;
	pid_set_put(family->members, pid, true);
	return 0;
}

int family_add(struct family *family, pid_t pid)
{
	if (!family->members)
		family->members = calloc(1, sizeof(*family->members));
	if (!family->others)
		family->others = calloc(1, sizeof(*family->others));
	if (!family->members || !family->others)
		return -ENOMEM;
	return add_member(family, process_of_thread(pid, 0) ?: pid);
}

static int list_new_processes(const struct family *family, struct children *children)
{
	auto_array struct pid_list processes = { 0 };
	int err = process_list_all(&processes);

	if (err)
		return err;
	array_for_each(pid, &processes) {
		pid_t parent;

		if (pid_set_has(family->members, *pid) || pid_set_has(family->others, *pid))
			continue;
		parent = process_parent(*pid);
		if (is_shortage(parent))
			return parent;
		if (parent >= 0 && !array_add(children, (struct child){ *pid, parent }))
			return -ENOMEM;
	}
	return 0;
}

/* Takes each child whose parent has been placed out of @children. */
static int place_children(struct family *family, struct children *children)
{
	size_t left = 0;

	array_for_each(child, children) {
		if (pid_set_has(family->members, child->parent)) {
			if (add_member(family, child->pid))
				return -ENOMEM;
		} else if (!child->parent || pid_set_has(family->others, child->parent)) {
			pid_set_put(family->others, child->pid, true);
		} else {
			children->items[left++] = *child;
		}
	}
	children->count = left;
	return 0;
}

int family_find_descendants(struct family *family)
{
	auto_array struct children children = { 0 };
	int err = list_new_processes(family, &children);

	/* Once pids have wrapped, a child can come before its parent. */
	for (size_t count = 0; !err && count != children.count;) {
		count = children.count;
		err = place_children(family, &children);
	}
	return err;
}
