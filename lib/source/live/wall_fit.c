// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/wall_fit.h"

int64_t wall_step_lead(const struct wall_step *step, const struct wall_step *other, uint64_t time)
{
	return (int64_t)(wall_step_apply(step, time) - wall_step_apply(other, time));
}

/* The same line as @step, but starting at @time, which may be earlier. */
static struct wall_step move_to(struct wall_step step, uint64_t time)
{
	step.offset += (int64_t)((double)(int64_t)(time - step.time) * step.rate / SEC);
	step.time = time;
	return step;
}

struct wall_fit wall_fit(struct wall_step old, uint64_t checked, struct wall_step present)
{
	struct wall_step chord = move_to(old, checked + 1), early = move_to(present, checked + 1);
	int64_t lead_then = wall_step_lead(&early, &old, chord.time),
		lead_now = wall_step_lead(&present, &old, present.time);
	double length = (double)(present.time - chord.time), rate;
	uint64_t doubt = MIN(llabs(lead_then), llabs(lead_now));

	if ((lead_then < 0) != (lead_now < 0)) {
		double share = (double)lead_then / ((double)lead_then - (double)lead_now);
		uint64_t crossing = chord.time + (uint64_t)(share * length);

		return (struct wall_fit){ { move_to(present, crossing) }, 1, 0 };
	}
	/* The lines do not cross between the two readings, so a straight line joins them. */
	rate = old.rate + (double)lead_now * SEC / MAX(length, 1);
	if (!length || rate < -WALL_MAX_RATE || rate > WALL_MAX_RATE)
		return (struct wall_fit){ { present }, 1, doubt };
	chord.rate = (int32_t)rate;
	return (struct wall_fit){ { chord, present }, 2, doubt };
}
