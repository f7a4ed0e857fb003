/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What stderr shows while tfv works. Any thread may call these. */
#pragma once

#include <tracefs-view.h>

/* Shows nothing unless stderr is a terminal and the work is long. */
void show_progress(enum tfv_phase phase, uint64_t events);
void hide_progress(void);
void show_message(const char *message, void *context);
