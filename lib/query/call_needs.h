/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the names in a query need of system calls, whatever its span= says. */
#pragma once

#include "query/query.h"
#include "syscall/fields.h"

/* Those in its columns and filters. The filter of when= is its trigger's. */
struct call_needs query_call_needs(const struct query *query);

/* Those in fields=, which says what an export or a recording is to keep. */
struct call_needs query_exported_needs(const struct query *query);

/* The pointees whose readings those rest on. */
pointee_set query_exported_pointees(const struct query *query);

/* -EINVAL if its other views would take out of an export the calls that fd.path rests on. */
int query_check_exported_needs(const struct query *query, struct error *error);
