/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The connection to the kernel. */
#pragma once

#include "daemon.h"

int session_mount(struct daemon *daemon, struct error *error);
/* Until unmount, or a signal to stop. */
void session_serve(struct daemon *daemon);
void session_end(struct daemon *daemon);
