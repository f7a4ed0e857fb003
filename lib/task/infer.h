/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A task's values at the time of a question. */
#pragma once

#include "task/life.h"

/* A number, or that of a text; 0 if it is unknown. */
uint32_t infer_attribute(struct question *question, enum task_attribute attribute, int32_t pid);

/* The task that the events of @pid are from, which may just have ended. */
struct task infer_task(struct question *question, int32_t pid);
struct task infer_task_of_life(struct question *question, const struct life *life);
