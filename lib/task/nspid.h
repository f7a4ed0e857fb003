/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A task's pid in its own namespace. /proc tells it, and so does the result of set_tid_address,
 * which the C libraries call as a program starts. The result of a clone is the child's pid in the
 * namespace of its creator. That is the child's own too, unless the creator has called unshare or
 * setns for a pid namespace, or the clone makes one.
 */
#pragma once

#include "task/life.h"

/* For TASK_NSPID and the two attributes that serve it. */
uint32_t nspid_infer(struct question *question, enum task_attribute attribute,
		     const struct life *life);
