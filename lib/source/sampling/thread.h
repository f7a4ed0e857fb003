/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The thread that drains samplers, whether or not anybody reads. A ring holds a fraction of a
 * second, and a program's files must be opened before they go. Any thread may call anything here.
 */
#pragma once

#include "source/sampling/sampler.h"

struct sampler_thread;

/* Start it before any trace, so that it is among the threads that a trace leaves out. */
int sampler_thread_start(struct sampler_thread **ret);
/* Frees @thread, which may be NULL. It has no samplers left. */
void sampler_thread_stop(struct sampler_thread *thread);

int sampler_thread_add(struct sampler_thread *thread, struct sampler *sampler);
/* The thread does not touch @sampler after this. It need not have been added. */
void sampler_thread_remove(struct sampler_thread *thread, struct sampler *sampler);
