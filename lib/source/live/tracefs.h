/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finding tracefs, and its instances. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Then comes the pid of its maker and, for a trace under start/, a dot and a number. */
#define OWN_INSTANCE_PREFIX "tracefs-view."

/* What EPERM means, from the open of a file that we may read. */
#define LOCKDOWN "the kernel is in lockdown, which forbids tracing until a reboot"

bool is_tracefs(const char *path);

/* Opens the mount at @path, or any if that is NULL, and checks that we may read it. */
int tracefs_open(const char *path, struct error *error);

/* Whether @name can only mean a directory of instances/. */
bool is_instance_name(const char *name);

/* Opens instances/@name. Holding it does not keep the instance from being removed. */
int tracefs_open_instance(int tracefs, const char *name);
