/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals: those belong to the program. @name is under 16 bytes. */
int thread_start(const char *name, void *(*run)(void *), void *context, pthread_t *ret);
