// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/inflater.h"

#if HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>

#define MAX_WINDOW_LOG 24
#define INFLATE_STEP (256 * KIB)

void inflater_deinit(struct inflater *inflater)
{
	buf_deinit(&inflater->packed);
	ZSTD_freeDCtx(take_ptr(inflater->context));
}

size_t inflater_footprint(const struct inflater *inflater)
{
	return inflater->packed.capacity + ZSTD_sizeof_DCtx(inflater->context);
}

/* The output grows as it is produced: the size that a file claims is only a limit. */
bool inflater_run(struct inflater *inflater, size_t size, struct buf *out)
{
	ZSTD_inBuffer from = { inflater->packed.data, inflater->packed.len, 0 };
	size_t start = out->len, pending = 1;

	inflater->context = inflater->context ?: ZSTD_createDCtx();
	if (!inflater->context) {
		out->failed = true;
		return false;
	}
	ZSTD_DCtx_reset(inflater->context, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(inflater->context, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	while (pending && !ZSTD_isError(pending)) {
		size_t room = MIN(size - (out->len - start), INFLATE_STEP), before = from.pos;
		ZSTD_outBuffer to = { buf_reserve(out, room + 1), room, 0 };

		if (!to.dst)
			break;
		pending = ZSTD_decompressStream(inflater->context, &to, &from);
		out->len += to.pos;
		if (!to.pos && from.pos == before)
			break;
	}
	out->failed |= ZSTD_getErrorCode(pending) == ZSTD_error_memory_allocation;
	return !pending && out->len - start == size;
}
#else
void inflater_deinit(struct inflater *inflater)
{
	buf_deinit(&inflater->packed);
}

size_t inflater_footprint(const struct inflater *inflater)
{
	return inflater->packed.capacity;
}

bool inflater_run(struct inflater *inflater, size_t size, struct buf *out)
{
	return false;
}
#endif
