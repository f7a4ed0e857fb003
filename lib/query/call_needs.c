// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/call_needs.h"

static struct call_needs needs_of(const struct query *query, unsigned int uses)
{
	struct call_needs needs = { 0 };

	array_for_each(used, &query->names)
		if (used->use & uses)
			needs = call_needs_unite(needs, call_needs_of_name(used->name));
	return needs;
}

struct call_needs query_call_needs(const struct query *query)
{
	return needs_of(query, NAME_AS_COLUMN | NAME_IN_FILTER);
}

struct call_needs query_exported_needs(const struct query *query)
{
	return needs_of(query, NAME_IN_FIELDS);
}

/* A descriptor has its name from the path that opened it, or from its socket's addresses. */
pointee_set query_exported_pointees(const struct query *query)
{
	struct call_needs needs = query_exported_needs(query);

	return needs.pointees | (needs.descriptors ? EVERY_POINTEE & ~PRIVATE_POINTEES : 0);
}

/* Whole processes may be left out, but no call of those that stay. */
int query_check_exported_needs(const struct query *query, struct error *error)
{
	bool keeps_calls = !query->filters.count && !query->pids.count && !query->comms.count &&
			   !query->cpus && !query->cgroups.count &&
			   query_shows_event(query, "raw_syscalls", "sys_enter") &&
			   query_shows_event(query, "raw_syscalls", "sys_exit");

	if (keeps_calls || !query_exported_needs(query).descriptors)
		return 0;
	return fail(
		error, -EINVAL,
		"fd.path rests on every call of a process, and this export would lack some: narrow it by tgid= or by time, and apply the other views when you read it");
}
