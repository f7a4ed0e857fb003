/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The command line, as mount(8) calls a helper. */
#pragma once

#include "base/arena.h"
#include "record/recorder.h"
#include "source/live/live.h"

struct options {
	const char *source; /* NULL if left out */
	const char *directory;
	const char *namespace;
	bool wants_help;
	bool wants_version;
	bool only_checks;
	bool is_verbose;
	bool is_remount;
	bool stays_in_foreground;

	struct live_options live;
	struct buf events; /* SPEC+SPEC... */
	struct record_options record;
	bool allows_group;
	bool has_gid;
	gid_t gid;

	struct arena strings; /* cutting up argv would show in ps */
};

extern const char options_help[];

int options_parse(int argc, char **argv, struct options *ret, struct error *error);
void options_deinit(struct options *options);
