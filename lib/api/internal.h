/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "control/control.h"
#include "tracefs-view.h"
#include "tree/path.h"

struct tfv_source {
	struct error_log *log;
	struct source *source;
	struct control *control; /* NULL for a saved trace */
	struct place root;
};

struct tfv_event {
	struct tfv_reader *reader;
	struct item item;
};

struct tfv_reader {
	struct reader *reader;
	struct stage *stages;
	bool has_ended; /* the stages have had their last batch */
	int err;
	struct batch batch, spare;
	size_t next; /* in the batch */
	struct tfv_event event;
	int ready; /* an eventfd */
	bool is_waiting;

	struct printer *printer;
	struct buf text;
};

/* This thread's latest error. */
struct error *api_error(void);
