/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread that takes no signals: those belong to the program. @name is under 16 bytes. */
int thread_start(const char *name, void *(*run)(void *), void *context, pthread_t *ret);

/* Returns false if @nanoseconds pass first, or a signal comes. */
bool semaphore_wait_for(sem_t *semaphore, uint64_t nanoseconds);
