// SPDX-License-Identifier: LGPL-2.1-or-later
/* An event as Perfetto's FtraceEvent. */
#pragma once

#include "query/query.h"
#include "sink/format.h"

#define PERFETTO_KNOWN_TYPES 64
#define PERFETTO_KNOWN_SYMBOLS 256
#define PERFETTO_MAX_FIELDS 7

struct perfetto_message;

enum syscall_form {
	SYSCALL_NONE,
	SYSCALL_RAW,
	SYSCALL_NAMED,
};

/* What a type is written as. */
struct perfetto_binding {
	const struct event_type *type;
	const struct perfetto_message *message; /* NULL for a generic event */
	const struct field *fields[PERFETTO_MAX_FIELDS];
	enum syscall_form syscall_form;
};

/* It lasts for one batch, and starts zeroed but for the first three. */
struct perfetto_writer {
	struct printer *printer;
	const struct batch *batch;
	const struct query *query;
	struct buf symbols; /* an InternedData, for the events so far */
	struct buf scratch;
	uint64_t known_symbols[PERFETTO_KNOWN_SYMBOLS];
	struct perfetto_binding bindings[PERFETTO_KNOWN_TYPES];
};

void perfetto_writer_deinit(struct perfetto_writer *writer);

/* Appends it as a member of an FtraceEventBundle. */
void perfetto_add_event(struct perfetto_writer *writer, struct item event, struct buf *out);
