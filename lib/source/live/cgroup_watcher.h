/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps the cgroup of every task of the machine in a live instance's store, from its start on. A
 * thread of its own does that whether or not anybody reads. Any thread may call anything here, but
 * not with a CPU's lock held.
 */
#pragma once

#include "source/source.h"

struct live_instance;
struct cgroup_watcher;

/* The store has every task's cgroup once it returns. */
int cgroup_watcher_start(struct live_instance *instance, struct cgroup_watcher **ret,
			 struct error *error);
/* Frees @watcher, which may be NULL. */
void cgroup_watcher_stop(struct cgroup_watcher *watcher);

/* Brings the store up to the present. Accepts NULL. */
int cgroup_watcher_catch_up(struct cgroup_watcher *watcher);
