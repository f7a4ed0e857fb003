// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/cpu_set.h"

#include <string.h>

#include "base/list.h"
#include "base/parse.h"

bool cpu_set_parse(const char *text, struct cpu_set *ret)
{
	*ret = (struct cpu_set){ 0 };
	text = list_skip_separators(text);
	do {
		uint64_t first, last;

		if (!parse_digits(&text, 10, &first))
			return false;
		last = first;
		if (skip_prefix(text, "-N")) {
			last = MAX_CPUS - 1;
			text += strlen("-N");
		} else if (*text == '-' && (text++, !parse_digits(&text, 10, &last))) {
			return false;
		}
		if (last < first || last >= MAX_CPUS)
			return false;
		while (first <= last)
			cpu_set_add(ret, first++);
		if (!strchr(LIST_SEPARATORS, *text))
			return false;
		text = list_skip_separators(text);
	} while (*text);
	return true;
}
