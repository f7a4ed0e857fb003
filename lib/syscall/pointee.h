/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The things in a program's memory that a trace can record for a call. */
enum pointee {
	POINTEE_PATH,
	POINTEE_PATH2,
	POINTEE_ADDRESS,     /* the bytes of a sockaddr */
	POINTEE_ARGV,	     /* strings, each with its NUL */
	POINTEE_DESCRIPTORS, /* two int32_t, in our byte order */
	POINTEE_COUNT,
};

/* A mask of 1 << enum pointee. */
typedef unsigned int pointee_set;
