/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the open files of one source share: threads, buffers and measurements. */
#pragma once

#include "exec/buffer_pool.h"
#include "exec/executor.h"
#include "exec/index_cache.h"

struct exec {
	struct executor executor;
	struct buffer_pool buffers;
	struct index_cache indexes;
};

/* The numbers of threads are as for executor_start(). Even if it fails, stop and deinit it. */
int exec_start(struct exec *exec, size_t cores, size_t spares, struct catalog *catalog,
	       struct error *error);

/* These cope with one that is all zeroes. Every pipeline is closed before the second. */
void exec_stop(struct exec *exec);
void exec_deinit(struct exec *exec);
