// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/nspid_lookup.h"

#include "base/process.h"

int nspid_look_up(struct task_store *store, int32_t pid, uint64_t now)
{
	struct task_fact fact = { FACT_LOOKED_UP, now, pid, .attribute = TASK_NSPID };
	unsigned int flags = task_store_flags(store);
	int err;

	if (!(flags & STORE_READS_NSPIDS) || !process_exists(pid))
		return 0;
	fact.number = process_own_pid(pid);
	err = task_store_add(store, &fact);
	if (err || !(flags & STORE_HAS_CLONES) || !process_shares_namespace_with_children(pid))
		return err;
	fact.attribute = TASK_CHILD_NAMESPACE;
	fact.number = CHILDREN_SHARE;
	return task_store_add(store, &fact);
}

bool nspid_is_due(struct task_store *store, int32_t pid, uint64_t time, bool are_recorded)
{
	return task_store_flags(store) & STORE_READS_NSPIDS &&
	       !task_store_has_looked(store, TASK_NSPID, pid, time) &&
	       !(are_recorded && task_store_number(store, TASK_NSPID, pid, time, NULL));
}
