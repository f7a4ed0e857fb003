/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The latest faults that had no caller to be reported to. Any thread may use it. */
#pragma once

#include "base/buf.h"

struct error_log;

typedef void error_log_listener(const char *message, void *context);

struct error_log *error_log_create(void);
void error_log_destroy(struct error_log *log);

/* @listener, which may be NULL, hears each message that is there, and then each new one. */
void error_log_listen(struct error_log *log, error_log_listener *listener, void *context);

/* A message that is already there only moves to the end. @log may be NULL. */
void error_log_add(struct error_log *log, const char *format, ...) PRINTF_LIKE(2, 3);

/* One line a message, oldest first. */
void error_log_print(struct error_log *log, struct buf *out);
