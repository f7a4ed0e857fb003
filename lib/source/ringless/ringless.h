/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The running kernel as a source, for a user who cannot reach tracefs. It has no rings and no
 * events, so all that it can give is the samples of a started trace. Calls go one way: from here to
 * streams, and then to instance.
 */
#pragma once

#include "source/sampling/samples.h"

int ringless_open(struct tracefs_refusal refusal, struct error_log *log, struct source **ret,
		  struct error *error);

struct ringless_trace {
	struct samples_request samples;
	const char *clock;
	const struct pid_list *followed; /* it ends when these and their descendants have */
	struct scope *scope;
	bool is_read_once;
	void (*release)(void *context); /* called once its last reference has gone */
	void *context;
};

/* Gives an instance that samples from now on. If this fails, release() is not called. */
int ringless_start(struct source *source, const struct ringless_trace *trace, struct instance **ret,
		   struct error *error);
