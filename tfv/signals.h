/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which signals end a trace, which are the command's, and which end tfv. */
#pragma once

#include <sys/types.h>
#include <tracefs-view.h>

/* From now on, signals stop @source and are passed on to process @command, unless that is 0. */
void signals_catch(struct tfv_source *source, pid_t command);

/* Call it before the source is closed. */
void signals_forget_source(void);
