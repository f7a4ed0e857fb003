/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Something that has answered -EAGAIN, and can say when to ask again. Each kind embeds it. */
#pragma once

struct waitable {
	/* Calls @wake once, from any thread. @wake must be brief, and must not call back. */
	void (*wait)(struct waitable *waitable, void (*wake)(void *context), void *context);
	/* @wake is not called after this returns. */
	void (*cancel)(struct waitable *waitable);
};
