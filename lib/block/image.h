/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Some entries of a block as plain bytes, which can be put aside and made a block again. The
 * entries keep their positions. An image points to its catalog, so it means nothing to another
 * process.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "block/block.h"

/* Indexes into a block's entries, in rising order. */
struct selection {
	ARRAY_OF(uint32_t);
};

/* Appends an image of @selection, which is not empty. @out is empty, or has only images. */
void image_add(struct buf *out, const struct block *block, const struct selection *selection);

size_t image_size(const void *image);

/* Makes a block, with one reference, in place. @image is from pool_alloc(), and of its own size. */
struct block *image_to_block(void *image);
