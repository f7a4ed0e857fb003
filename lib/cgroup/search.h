/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the cgroup that a user means by a name. Any thread may call anything here. */
#pragma once

#include "cgroup/hierarchy.h"
#include "task/store.h"

/* All zeroes, but for @is_for_container, has no candidate. */
struct cgroup_search {
	bool is_for_container;
	struct text_list candidates; /* values of TASK_CONTAINER, or else of TASK_CGROUP */
	size_t past_size;
};

void cgroup_search_deinit(struct cgroup_search *search);

/* These add candidates: those that the running kernel has now, and those that a trace has had. */
int cgroup_search_add_present(struct cgroup_search *search, struct error *error);
int cgroup_search_add_past(struct cgroup_search *search, struct task_store *store,
			   struct error *error);

/*
 * Appends the path of the one cgroup that @name stands for. -ENOENT if there is none, and -EINVAL
 * if there are several. Either message has the candidates.
 */
int cgroup_search_find(struct cgroup_search *search, const char *name, struct buf *path,
		       struct error *error);
