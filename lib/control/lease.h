/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Who owns the instance and the probes that are named after a pid and a number. The pid cannot say,
 * since it means another process in each pid namespace. So the owner holds a lease on the pair: a
 * lock on one byte of tracefs's README, which is the same file in every container. The kernel
 * drops that when its last holder dies. Whoever makes or removes anything by that name takes it
 * first.
 */
#pragma once

#include <stdint.h>

struct lease {
	uint32_t pid;
	uint32_t number;
};

/* Opens the descriptor that holds leases. Those of one descriptor do not exclude each other. */
int leases_open(void);

/* It never waits: -EEXIST if somebody else has @lease. @leases may be the error of the open. */
int lease_take(int leases, struct lease lease);
void lease_drop(int leases, struct lease lease);
