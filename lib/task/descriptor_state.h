/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files behind descriptors.h share. */
#pragma once

#include "task/descriptor_tables.h"
#include "task/descriptors.h"

#define EFFECT_CACHE_SIZE 256
#define CONNECTION_CACHE_SIZE 256

struct effect;

/* A TCP socket that has begun to connect. */
struct connection {
	uint64_t kernel_socket;
	struct socket_end local;
	struct target *target; /* a reference, from the end of its call on */
};

struct descriptors {
	struct descriptor_tables tables;

	/* The users of the first @sealed_count have been dealt with, and all of the first
	 * @used_count. */
	struct fd_listings listings;
	size_t sealed_count, used_count;

	/* References to what the descriptors of the latest call that has ended refer to. */
	struct target *named[CALL_MAX_DESCRIPTORS];
	uint64_t left_at;
	int32_t left_pid;

	ARRAY(struct sought_descriptor) sought;
	struct cached_effect {
		const struct signature *signature;
		const struct effect *effect;
	} effects[EFFECT_CACHE_SIZE];
	struct connection connections[CONNECTION_CACHE_SIZE];
};

/* Where an argument is, or would be, in a user's tables. */
struct descriptor_place {
	enum table_kind kind;
	uint32_t number;
};

/* descriptor_calls.c */

/* False if it is no descriptor. */
bool place_of_argument(const struct call *call, int index, struct descriptor_place *ret);

/* @user is in @call, which has a signature. */
void effect_begin(struct descriptors *descriptors, struct table_user *user,
		  const struct call *call);
/* The arguments have been named. It names the results. */
void effect_end(struct descriptors *descriptors, struct table_user *user, const struct call *call);
/* For a call whose entry is missing. */
void effect_guess(struct descriptors *descriptors, struct table_user *user,
		  const struct call *call);

/* @user may have changed anything, and may have left its tables. */
void effect_doubt(struct descriptors *descriptors, struct table_user *user);

/* descriptor_listings.c */

/* Uses those whose time has come by @time. */
void use_listings(struct descriptors *descriptors, uint64_t time);
