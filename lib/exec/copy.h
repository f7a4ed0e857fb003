/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one whole document through a pipeline, for a program that has no mount. */
#pragma once

#include "exec/document.h"

typedef int document_opener(void *context, struct document **ret, struct error *error);

/* Writes a document that ends to @fd. It starts a thread for each core, and waits for them. */
int document_copy(document_opener *open, void *context, struct catalog *catalog, int fd,
		  struct error *error);
