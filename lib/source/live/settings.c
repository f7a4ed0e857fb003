// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/settings.h"

#include "base/file.h"
#include "source/kernel/events_dir.h"

/*
 * An empty ring shows no sign of the reset that ends the previous boot's trace, so this is checked
 * every time.
 */
static void note_boot(struct settings_tracker *tracker)
{
	struct instance_settings *settings = &tracker->settings;

	if (is_of_last_boot(tracker, settings->clock_epoch) &&
	    last_boot_is_gone(tracker->last_boot)) {
		settings->clock_epoch++;
		settings->changes++;
	}
}

static int note_clock(struct settings_tracker *tracker)
{
	struct instance_settings *settings = &tracker->settings;
	struct trace_clock clock;
	int err = events_dir_read_clock(tracker->dir, &clock);

	if (err)
		return err;
	if (*settings->clock.name && strcmp(clock.name, settings->clock.name) != 0) {
		settings->clock_epoch++;
		settings->changes++;
	}
	settings->clock = clock;
	return 0;
}

static void note_tracer(struct settings_tracker *tracker)
{
	struct instance_settings *settings = &tracker->settings;
	auto_buf struct buf tracer = { 0 };

	if (file_read(tracker->dir, "current_tracer", sizeof(settings->tracer) - 1, &tracer))
		return;
	tracer.data[strcspn(tracer.data, "\n")] = '\0';
	settings->changes += *settings->tracer && strcmp(tracer.data, settings->tracer) != 0;
	memcpy(settings->tracer, tracer.data, tracer.len + 1);
}

struct instance_settings settings_get(struct settings_tracker *tracker)
{
	guard(&tracker->lock);
	note_boot(tracker);
	return tracker->settings;
}

struct instance_settings settings_read(struct settings_tracker *tracker)
{
	guard(&tracker->lock);
	note_clock(tracker);
	note_tracer(tracker);
	note_boot(tracker);
	return tracker->settings;
}

int settings_read_clock(struct settings_tracker *tracker, uint32_t *ret)
{
	int err;

	guard(&tracker->lock);
	err = note_clock(tracker);
	*ret = tracker->settings.clock_epoch;
	return err;
}

void settings_note_subbuf_size(struct settings_tracker *tracker, uint32_t size)
{
	struct instance_settings *settings = &tracker->settings;

	guard(&tracker->lock);
	settings->changes += settings->subbuf_size && settings->subbuf_size != size;
	settings->subbuf_size = size;
}
