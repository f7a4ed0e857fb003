/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What captures, trace.dat files and recordings have in common as sources. */
#pragma once

#include <sys/stat.h>

#include "source/saved/lineage.h"
#include "source/saved/loader_pool.h"
#include "source/source.h"

struct saved_source {
	struct source source;
	struct loader_pool loaders;
	struct task_table tgids; /* those that the trace lists */

	/* The latest lineage, and the instance and version that it is of. */
	pthread_mutex_t lineage_lock;
	struct lineage *lineage;
	const struct instance *lineage_instance;
	uint64_t lineage_version;
};

/* As source_init() and source_deinit(). */
int saved_source_init(struct saved_source *saved, const struct source_ops *ops, struct abi abi,
		      struct error_log *log, struct error *error);
void saved_source_deinit(struct saved_source *saved);

/* The source_ops of these names. */
int saved_add_tgids(struct instance *instance, const struct stream_request *request,
		    struct stream_set *set, struct error *error);
int32_t saved_find_tgid(struct instance *instance, int32_t pid, uint64_t time);

/* A stamp is a hash of the state that some files are in. These add to one, which may be 0. */
uint64_t stamp_add(uint64_t stamp, uint64_t value);
uint64_t stamp_add_file(uint64_t stamp, const struct stat *info);
/* A file that is not there adds nothing. */
uint64_t stamp_add_path(uint64_t stamp, int dir, const char *path);

/* The stream_set.version for files that have @stamp. */
uint64_t saved_source_version(struct saved_source *saved, uint64_t stamp);

/* Takes a lock that another reader may hold for long, or returns -ECANCELED. */
int lock_cancellable(pthread_mutex_t *lock, const atomic_bool *is_cancelled);
