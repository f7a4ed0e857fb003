/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A trace.dat file as a source. */
#pragma once

#include "source/source.h"

#define DAT_MAGIC "\x17\x08\x44tracing"

/* Takes @fd, a regular file that starts with DAT_MAGIC, even on failure. @path is for messages. */
int dat_open(int fd, const char *path, struct error_log *log, struct source **ret,
	     struct error *error);
