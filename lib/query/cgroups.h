/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What cgroup= and container= stand for. Any thread may call anything here. */
#pragma once

#include "query/query.h"

/*
 * Replaces the reference in *@query with one whose views have found their cgroups. That is done as
 * a file is opened, since a name can mean another cgroup each time. Until then they match no task.
 */
int query_find_cgroups(const struct query **query, struct instance *instance, struct error *error);

/* The cgroup that a task must be within. NULL with no such view, and "" if no task can pass. */
const char *query_cgroup(const struct query *query);
