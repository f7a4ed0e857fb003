// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/position.h"

#include "base/digits.h"
#include "base/parse.h"

int position_compare(struct position a, struct position b)
{
	if (a.era != b.era)
		return a.era < b.era ? -1 : 1;
	if (a.time != b.time)
		return a.time < b.time ? -1 : 1;
	if (a.cpu != b.cpu)
		return a.cpu < b.cpu ? -1 : 1;
	return (a.rank > b.rank) - (a.rank < b.rank);
}

void block_continue_from(struct block *block, struct position previous)
{
	if (previous.era == block->origin.era && previous.time == block->entries->time)
		block->first_ordinal = (previous.rank + 1) / 2;
}

char *position_put(char *to, uint64_t source_id, struct position position)
{
	to = put_literal(put_hex(to, source_id, 1), "-");
	to = put_literal(put_hex(to, position.era, 1), "-");
	to = put_literal(put_hex(to, position.time, 1), "-");
	to = put_literal(put_hex(to, position.cpu, 1), "-");
	return put_hex(to, position.rank, 1);
}

bool position_parse(const char *text, uint64_t *source_id, struct position *ret)
{
	uint64_t parts[5];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if ((i && *text++ != '-') || !parse_digits(&text, 16, &parts[i]))
			return false;
	*source_id = parts[0];
	*ret = (struct position){ parts[1], parts[2], parts[3], parts[4] };
	return !*text && parts[1] <= UINT32_MAX && parts[3] <= UINT32_MAX && ret->rank % 2 &&
	       ret->rank < UINT64_MAX;
}
