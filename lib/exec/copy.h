/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one whole document through a pipeline, for a program that has no mount. */
#pragma once

#include "exec/document.h"

/* How often a caller that waits is given a turn. */
#define COPY_TICK (100 * MSEC)

/* These are called by the thread that copies. */
struct copy_ops {
	/* Every worker has been started when this is called. */
	int (*open)(void *context, struct document **ret, struct error *error);
	/*
	 * Optional: called at each tick until the document is ready, and then just before it is
	 * written.
	 */
	void (*tell)(void *context, bool is_ready);
};

/* Writes a document to @fd. It starts a thread for each core, and waits for them. */
int document_copy(const struct copy_ops *ops, void *context, struct catalog *catalog, int fd,
		  struct error *error);
