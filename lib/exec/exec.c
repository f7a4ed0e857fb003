// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/exec.h"

int exec_start(struct exec *exec, size_t cores, size_t spares, struct catalog *catalog,
	       struct error *error)
{
	buffer_pool_init(&exec->buffers);
	index_cache_init(&exec->indexes);
	return executor_start(&exec->executor, cores, spares, catalog, error);
}

void exec_stop(struct exec *exec)
{
	executor_stop(&exec->executor);
}

void exec_deinit(struct exec *exec)
{
	executor_deinit(&exec->executor);
	if (exec->executor.cores)
		index_cache_deinit(&exec->indexes);
	buffer_pool_deinit(&exec->buffers);
}
