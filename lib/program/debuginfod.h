/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Fetching by build-id, from the servers in $DEBUGINFOD_URLS. libdebuginfod brings curl and TLS
 * with it, so it is loaded only when it is asked for.
 */
#pragma once

#include "base/error.h"

struct build_id;

enum debuginfod_file {
	DEBUGINFOD_PROGRAM,
	DEBUGINFOD_DEBUG_FILE,
};

/* Fails if nothing could ever be fetched. It makes no request. */
int debuginfod_check(struct error *error);

/* A descriptor, or a negative errno. It blocks. */
int debuginfod_fetch(enum debuginfod_file file, const struct build_id *id);
