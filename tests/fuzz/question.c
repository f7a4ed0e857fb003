// SPDX-License-Identifier: LGPL-2.1-or-later
/* Fields, summaries and spans. The input is a whole path, in a trace with events for each kind. */
#include <fnmatch.h>

#include "fuzz.h"
#include "source/open.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct source *source;
	auto_buf struct buf path = { 0 }, text = { 0 };

	if (!source)
		require(!source_open(FIXTURES "/tour/events.dat", NULL, NULL, &source, NULL));
	buf_printf(&path, "cpu=0-3/%.*s", (int)size, data);
	if (!read_tree_file(source, path.data, &text) &&
	    !fnmatch("*/@(summary|histogram|folded|graph|fields|*.tsv|*.svg)", path.data,
		     FNM_EXTMATCH))
		require_harmless(&text);
	return 0;
}
