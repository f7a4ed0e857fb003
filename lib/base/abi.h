/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Integers as the traced kernel wrote them, which need not be as this machine would. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct abi {
	bool big_endian;
	uint8_t long_size; /* 4 or 8 */
};

#define DEFINE_ABI_ACCESSORS(bits)                                                               \
	static inline uint##bits##_t load_u##bits(struct abi abi, const void *from)              \
	{                                                                                        \
		uint##bits##_t value;                                                            \
                                                                                                 \
		memcpy(&value, from, sizeof(value));                                             \
		return abi.big_endian == HOST_BIG_ENDIAN ? value : __builtin_bswap##bits(value); \
	}                                                                                        \
	static inline void store_u##bits(struct abi abi, void *to, uint##bits##_t value)         \
	{                                                                                        \
		value = load_u##bits(abi, &value);                                               \
		memcpy(to, &value, sizeof(value));                                               \
	}

DEFINE_ABI_ACCESSORS(16)
DEFINE_ABI_ACCESSORS(32)
DEFINE_ABI_ACCESSORS(64)

/* @size is 1, 2, 4 or 8. */
static inline uint64_t load_uint(struct abi abi, const void *from, unsigned int size)
{
	switch (size) {
	case 1:
		return *(const uint8_t *)from;
	case 2:
		return load_u16(abi, from);
	case 4:
		return load_u32(abi, from);
	default:
		return load_u64(abi, from);
	}
}
