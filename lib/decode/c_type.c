// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/c_type.h"

#include <ctype.h>

#include "base/util.h"

#define LONG_SIZED 0

/* Only the typedefs that are the same in every configuration. */
static const struct {
	uint8_t size;
	bool is_signed;
	const char *names;
} typedefs[] = {
	{ 1, false, "u8 __u8 uint8_t u_char blk_status_t" },
	{ 1, true, "s8 __s8 int8_t" },
	{ 2, false, "u16 __u16 uint16_t __le16 __be16 ushort umode_t sa_family_t" },
	{ 2, true, "s16 __s16 int16_t" },
	{ 4, false, "u32 __u32 uint32_t __le32 __be32 uint gfp_t dev_t uid_t gid_t qid_t" },
	{ 4, true, "s32 __s32 int32_t pid_t clockid_t timer_t mqd_t key_t key_serial_t" },
	{ 4, true, "rwf_t __kernel_rwf_t" },
	{ 8, false, "u64 __u64 uint64_t __le64 __be64" },
	{ 8, true, "s64 __s64 int64_t loff_t time64_t ktime_t" },
	{ LONG_SIZED, false, "size_t ulong uintptr_t pgoff_t" },
	{ LONG_SIZED, true, "ssize_t off_t ptrdiff_t" },
};

static const char qualifiers[] = "const volatile __force __user __iomem __rcu __percpu";
static const char keywords[] =
	"void bool _Bool char short int long signed unsigned struct union enum";

static bool is_among(const char *words, const char *word, size_t len)
{
	while (*words) {
		size_t size = strcspn(words, " ");

		if (size == len && !memcmp(words, word, len))
			return true;
		words += size + !!words[size];
	}
	return false;
}

static struct c_type find_typedef(struct abi abi, const char *word, size_t len)
{
	for (size_t i = 0; i < ARRAY_SIZE(typedefs); i++)
		if (is_among(typedefs[i].names, word, len))
			return (struct c_type){ .size = typedefs[i].size ?: abi.long_size,
						.is_signed = typedefs[i].is_signed };
	return (struct c_type){ 0 };
}

bool c_type_starts_with(const char *word, size_t len)
{
	return is_among(keywords, word, len) || is_among(qualifiers, word, len) ||
	       find_typedef((struct abi){ .long_size = 8 }, word, len).size;
}

struct c_type c_pointer_to(struct abi abi, struct c_type target)
{
	return (struct c_type){ .size = abi.long_size,
				.is_pointer = true,
				.target_size = target.size,
				.target_is_signed = target.is_signed };
}

struct spelling {
	struct c_type type;
	bool has_sign;
	bool has_long;
};

static void add_word(struct abi abi, struct spelling *so_far, const char *word, size_t len)
{
	struct c_type *type = &so_far->type;

	if (is_among("signed unsigned", word, len)) {
		so_far->has_sign = true;
		type->is_signed = *word == 's';
		type->size = type->size ?: 4;
	} else if (is_among("char", word, len)) {
		type->size = 1;
	} else if (is_among("short int long", word, len)) {
		if (*word == 'l')
			type->size = so_far->has_long ? 8 : abi.long_size;
		else
			type->size = *word == 's' ? 2 : type->size ?: 4;
		so_far->has_long |= *word == 'l';
		type->is_signed |= !so_far->has_sign;
	} else if (is_among("bool _Bool", word, len)) {
		*type = (struct c_type){ .size = 1, .is_bool = true };
	} else if (!is_among(qualifiers, word, len)) {
		*type = find_typedef(abi, word, len);
	}
}

struct c_type c_type_parse(struct abi abi, const char *text, size_t len)
{
	struct spelling so_far = { 0 };

	for (size_t at = 0, end; at < len; at = MAX(end, at + 1)) {
		for (end = at; end < len && (isalnum((uint8_t)text[end]) || text[end] == '_');)
			end++;
		if (text[at] == '*')
			so_far.type = c_pointer_to(abi, so_far.type);
		else if (end > at && !so_far.type.is_pointer)
			add_word(abi, &so_far, text + at, end - at);
	}
	return so_far.type;
}

struct c_type c_promote(struct c_type type)
{
	if (type.size < 4)
		return C_INT;
	return (struct c_type){ .size = type.size, .is_signed = type.is_signed };
}

struct c_type c_common_type(struct c_type a, struct c_type b)
{
	a = c_promote(a);
	b = c_promote(b);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return a.is_signed ? b : a;
}
