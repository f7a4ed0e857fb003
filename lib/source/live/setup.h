/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The only changes that we make to tracing: those of instance= and enable=. */
#pragma once

#include "base/error.h"

struct setup;

/*
 * Checks the options, and changes nothing. @instance and @events (SPEC+SPEC...) may be NULL, and
 * must outlive the setup. @tracefs is as for live_open().
 */
int setup_plan(const char *tracefs, const char *instance, const char *events, struct setup **ret,
	       struct error *error);

/* Creates the instance if need be, and gives its name, or NULL for the top level. */
int setup_create_instance(struct setup *setup, const char **ret, struct error *error);

/* Call it once every thread has started: a private instance leaves out those that exist. */
int setup_enable(struct setup *setup, struct error *error);

/* Undoes it all, and frees @setup, which may be NULL. Every ring must be closed. */
void setup_undo(struct setup *setup);
