/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The lines of a status file that only the daemon knows: who reads, and what is recorded. */
#pragma once

#include "daemon.h"

void daemon_print_status(struct daemon *daemon, const struct place *place, struct buf *out);
