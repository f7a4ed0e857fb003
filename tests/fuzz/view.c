// SPDX-License-Identifier: LGPL-2.1-or-later
/* Views and filters. The input is a path in the tree of a small capture. */
#include "fuzz.h"
#include "source/open.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct source *source;
	auto_buf struct buf path = { 0 }, text = { 0 };

	if (!source) {
		require(!source_open(FIXTURES "/capture", NULL, NULL, &source, NULL));
		source->id = 1;
	}
	buf_printf(&path, "cpu1/%.*s/%s", (int)size, data, size % 2 ? "history" : "backward");
	if (!read_tree_file(source, path.data, &text))
		require_harmless(&text);
	return 0;
}
