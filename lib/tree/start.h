/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From a path under start/ to what the kernel is to record for it. */
#pragma once

#include "control/setup.h"
#include "stage/question.h"

/* Whether it names anything to record. */
bool start_names_events(const struct view *view);

/* Whether it has a word from @first to @last. */
bool start_has_word(const struct view *view, enum setup_word first, enum setup_word last);

/* Whether the fields in view include a probe's. Only the kernel can say what those are. */
bool start_shows_probes(const struct view *view);

/* Whether a file that ends would, there. */
bool start_has_end(const struct view *view);

/* Fills in an empty @setup, all but who reads it. Even if this fails, deinit that. */
int start_plan(struct instance *template, const struct view *view, struct question question,
	       struct setup *setup, struct error *error);
