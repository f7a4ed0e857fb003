/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How tasks end, as far as one matcher's trace can show it. */
#pragma once

#include "stage/span/matcher.h"
#include "task/exits.h"

/* All zeroes knows nothing. exits_forget() frees it. */
struct exit_watch {
	struct exits exits;
	uint64_t losses; /* as of the last event that @exits was given */
};

/* Call it for each event, since a loss makes it forget all. */
static inline struct exits *exit_watch_update(struct exit_watch *watch,
					      const struct matcher *matcher)
{
	if (watch->losses != matcher->visibility.losses || matcher->visibility.dark_count)
		exits_forget(&watch->exits);
	watch->losses = matcher->visibility.losses;
	watch->exits.has_births = matcher->coverage.tasks != COVERS_UNKNOWN;
	watch->exits.has_every_sender = matcher->coverage.tasks == COVERS_ALL_BUT;
	return &watch->exits;
}
