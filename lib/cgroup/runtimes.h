/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Tells a container by its cgroup's path, and names it from the files of docker, podman, containerd
 * or CRI-O. It calls no daemon. Any thread may call anything here.
 */
#pragma once

#include "base/buf.h"

/* How much of the cgroup's @path is that of its innermost container; 0 if it is in none. */
size_t runtimes_container_len(const char *path);

/* Appends the container whose own cgroup is the first @len bytes of @path, as TASK_CONTAINER. */
void runtimes_describe(const char *path, size_t len, struct buf *out);
