/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The first process of a pid namespace is unlike others. It gets every orphan, no signal's default
 * action ends it, and its end kills the rest, the guard too. So there tfv runs as its own child.
 */
#pragma once

/* As pid 1, it returns only in that child. Otherwise it does nothing. */
void init_split(void);
