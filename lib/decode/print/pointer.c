// SPDX-License-Identifier: LGPL-2.1-or-later
/* To add an extension, add a row to the table at the end. */
#include "decode/print/pointer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/digits.h"

#define KERNEL_AF_INET 2
#define KERNEL_AF_INET6 10
#define HEX_DUMP_MAX 64
#define MAX_ERRNO 4095
#define UUID_TEXT_LEN 36

static const struct abi network_order = { .big_endian = true };

static bool has_option(const struct conversion *conversion, char option)
{
	return strchr(conversion->extension + 1, option);
}

void print_symbol(struct evaluation *eval, uint64_t address, enum symbol_style style)
{
	uint64_t back = style == SYMBOL_OF_RETURN;
	struct buf *out = eval->out;
	struct symbol symbol;

	address = c_narrow(address, eval->abi.long_size, false);
	if (!symtab_symbol(eval->symtab, eval->usage, address - back, &symbol)) {
		if (address || style != SYMBOL_BARE)
			buf_add_str(out, "0x");
		add_hex(out, address, 1);
		return;
	}
	buf_add_str(out, symbol.name);
	if (style >= SYMBOL_WITH_OFFSET) {
		buf_add_str(out, "+0x");
		add_hex(out, symbol.offset + back, 1);
		buf_add_str(out, symbol.size ? "/0x" : "/?");
		if (symbol.size)
			add_hex(out, symbol.size, 1);
	}
	if (symbol.module && style != SYMBOL_BARE) {
		buf_add_str(out, " [");
		buf_add_str(out, symbol.module);
		buf_add_char(out, ']');
	}
}

static void convert_symbol(struct evaluation *eval, const struct conversion *conversion,
			   const struct expr *arg)
{
	char letter = conversion->extension[0];

	print_symbol(eval, eval_integer(eval, arg),
		     letter == 'B'   ? SYMBOL_OF_RETURN :
		     isupper(letter) ? SYMBOL_WITH_OFFSET :
				       SYMBOL_WITH_MODULE);
}

static void convert_address(struct evaluation *eval, const struct conversion *conversion,
			    const struct expr *arg)
{
	struct conversion hex = *conversion;

	hex.letter = 'x';
	if (hex.width == NOT_GIVEN) {
		hex.width = 2 * hex.size;
		hex.pads_with_zeros = true;
	}
	add_number(eval->out, &hex, eval_integer(eval, arg));
}

static void convert_error(struct evaluation *eval, const struct conversion *conversion,
			  const struct expr *arg)
{
	int64_t value = (int64_t)c_narrow(eval_integer(eval, arg), conversion->size, true);
	const char *name;

	if (value >= 0 || value < -MAX_ERRNO) {
		convert_address(eval, conversion, arg);
		return;
	}
	name = strerrorname_np((int)-value);
	if (name)
		buf_printf(eval->out, "-%s", name);
	else
		buf_printf(eval->out, "%" PRId64, value);
}

/* A phys_addr_t or dma_addr_t, by reference. */
static void convert_physical(struct evaluation *eval, const struct conversion *conversion,
			     const struct expr *arg)
{
	unsigned int size = arg->type.target_size ?: eval->abi.long_size;
	const uint8_t *bytes = eval_bytes(eval, arg, size);

	if (bytes) {
		buf_add_str(eval->out, "0x");
		add_hex(eval->out, load_uint(eval->abi, bytes, size), 2 * size);
	}
}

static void convert_hex_dump(struct evaluation *eval, const struct conversion *conversion,
			     const struct expr *arg)
{
	size_t len = conversion->width == NOT_GIVEN ? 1 : MIN(conversion->width, HEX_DUMP_MAX);
	const uint8_t *bytes = len ? eval_bytes(eval, arg, len) : NULL;
	char style = conversion->extension[1];

	if (bytes)
		add_hex_bytes(eval->out, bytes, len,
			      (char)(style == 'C' ? ':' :
				     style == 'D' ? '-' :
				     style == 'N' ? '\0' :
						    ' '));
}

static bool test_bit(struct abi abi, const uint8_t *map, size_t bit)
{
	size_t word_bits = (size_t)8 * abi.long_size;

	return load_uint(abi, map + bit / word_bits * abi.long_size, abi.long_size) >>
		       bit % word_bits &
	       1;
}

static void add_bit_ranges(struct evaluation *eval, const uint8_t *map, size_t bits)
{
	const char *before = "";

	for (size_t first = 0, end; first < bits; first = end + 1) {
		for (end = first; end < bits && test_bit(eval->abi, map, end);)
			end++;
		if (end == first)
			continue;
		buf_printf(eval->out, "%s%zu", before, first);
		if (end > first + 1)
			buf_printf(eval->out, "-%zu", end - 1);
		before = ",";
	}
}

void print_bitmap(struct evaluation *eval, const struct expr *map, size_t bits, bool as_list)
{
	const uint8_t *words =
		eval_bytes(eval, map, ROUND_UP(bits, (size_t)8 * eval->abi.long_size) / 8);

	if (words && as_list)
		add_bit_ranges(eval, words, bits);
	while (words && !as_list && bits) {
		unsigned int group = (bits - 1) % 32 + 1;
		uint32_t value = 0;

		for (unsigned int i = 0; i < group; i++)
			value = value << 1 | test_bit(eval->abi, words, --bits);
		add_hex(eval->out, value, (group + 3) / 4);
		if (bits)
			buf_add_char(eval->out, ',');
	}
}

static void convert_bitmap(struct evaluation *eval, const struct conversion *conversion,
			   const struct expr *arg)
{
	print_bitmap(eval, arg, MAX(conversion->width, 0), conversion->extension[1] == 'l');
}

static void convert_mac(struct evaluation *eval, const struct conversion *conversion,
			const struct expr *arg)
{
	const uint8_t *bytes = eval_bytes(eval, arg, 6);
	char style = conversion->extension[1], separator = style == 'F' ? '-' : ':';
	uint8_t ordered[6];

	if (!bytes)
		return;
	for (int i = 0; i < 6; i++)
		ordered[i] = bytes[style == 'R' ? 5 - i : i];
	add_hex_bytes(eval->out, ordered, 6,
		      (char)(conversion->extension[0] == 'M' ? separator : 0));
}

static void convert_uuid(struct evaluation *eval, const struct conversion *conversion,
			 const struct expr *arg)
{
	static const uint8_t little_endian[8] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	const uint8_t *bytes = eval_bytes(eval, arg, 16);
	char style = conversion->extension[1], *to = buf_reserve(eval->out, UUID_TEXT_LEN);
	const char *digits = style == 'B' || style == 'L' ? "0123456789ABCDEF" : "0123456789abcdef";

	if (!bytes || !to)
		return;
	for (int i = 0; i < 16; i++) {
		uint8_t byte = bytes[(style | 0x20) == 'l' && i < 8 ? little_endian[i] : i];

		if (i == 4 || i == 6 || i == 8 || i == 10)
			*to++ = '-';
		*to++ = digits[byte >> 4];
		*to++ = digits[byte & 0xf];
	}
	eval->out->len += UUID_TEXT_LEN;
}

static void add_ipv4(struct buf *out, const uint8_t *bytes, bool is_reversed, bool is_padded)
{
	char *to = buf_reserve(out, strlen("255.255.255.") + DIGITS_ROOM);

	if (!to)
		return;
	for (int i = 0; i < 4; i++) {
		uint8_t byte = bytes[is_reversed ? 3 - i : i];

		to = put_literal(is_padded ? put_three_digits(to, byte) : put_decimal(to, byte),
				 ".");
	}
	out->len = to - 1 - out->data;
}

/* RFC 5952: the first longest run of two or more zero groups becomes "::". */
static void add_compressed_ipv6(struct buf *out, const uint8_t *bytes)
{
	static const uint8_t mapped[12] = { [10] = 0xff, 0xff };
	bool is_isatap = (bytes[8] | 2) == 2 && !bytes[9] && bytes[10] == 0x5e && bytes[11] == 0xfe;
	size_t groups = is_isatap || !memcmp(bytes, mapped, sizeof(mapped)) ? 6 : 8;
	size_t skip = SIZE_MAX, skip_len = 1;
	const char *before = "";

	for (size_t i = 0, run = 0; i < groups; i++) {
		run = load_u16(network_order, bytes + 2 * i) ? 0 : run + 1;
		if (run > skip_len) {
			skip = i + 1 - run;
			skip_len = run;
		}
	}
	for (size_t i = 0; i < groups; i++) {
		if (i == skip) {
			buf_add_str(out, "::");
			i += skip_len - 1;
			before = "";
		} else {
			buf_add_str(out, before);
			add_hex(out, load_u16(network_order, bytes + 2 * i), 1);
			before = ":";
		}
	}
	if (groups == 6) {
		buf_add_str(out, before);
		add_ipv4(out, bytes + 12, false, false);
	}
}

static void add_ip(struct evaluation *eval, const struct conversion *conversion,
		   const uint8_t *bytes, bool is_v6)
{
	bool is_plain = conversion->extension[0] == 'i';

	if (!is_v6) {
		add_ipv4(eval->out, bytes,
			 has_option(conversion, 'l') ||
				 (has_option(conversion, 'h') && !eval->abi.big_endian),
			 is_plain);
	} else if (!is_plain && has_option(conversion, 'c')) {
		add_compressed_ipv6(eval->out, bytes);
	} else {
		for (size_t i = 0; i < 8; i++)
			buf_printf(eval->out, "%s%04x", i && !is_plain ? ":" : "",
				   load_u16(network_order, bytes + 2 * i));
	}
}

static void add_socket_address(struct evaluation *eval, const struct conversion *conversion,
			       const struct expr *arg)
{
	const uint8_t *bytes = eval_bytes(eval, arg, 2);
	uint16_t family = bytes ? load_u16(eval->abi, bytes) : 0;
	bool is_v6 = family == KERNEL_AF_INET6;
	bool has_brackets = is_v6 && strpbrk(conversion->extension, "pfs");

	if (family != KERNEL_AF_INET && !is_v6) {
		buf_add_str(eval->out, "(einval)");
		return;
	}
	bytes = eval_bytes(eval, arg, is_v6 ? 28 : 8);
	if (!bytes)
		return;
	buf_add_str(eval->out, has_brackets ? "[" : "");
	add_ip(eval, conversion, bytes + (is_v6 ? 8 : 4), is_v6);
	buf_add_str(eval->out, has_brackets ? "]" : "");
	if (has_option(conversion, 'p')) {
		buf_add_char(eval->out, ':');
		add_decimal(eval->out, load_u16(network_order, bytes + 2));
	}
	if (is_v6 && has_option(conversion, 'f'))
		buf_printf(eval->out, "/%u", load_u32(network_order, bytes + 4) & 0x0fffffff);
	if (is_v6 && has_option(conversion, 's'))
		buf_printf(eval->out, "%%%u", load_u32(eval->abi, bytes + 24));
}

static void convert_ip(struct evaluation *eval, const struct conversion *conversion,
		       const struct expr *arg)
{
	char version = conversion->extension[1];
	const uint8_t *bytes;

	if (version == 'S') {
		add_socket_address(eval, conversion, arg);
		return;
	}
	bytes = eval_bytes(eval, arg, version == '6' ? 16 : 4);
	if (bytes)
		add_ip(eval, conversion, bytes, version == '6');
}

static const struct extension {
	const char *letters;
	void (*convert)(struct evaluation *eval, const struct conversion *conversion,
			const struct expr *arg);
	bool takes_address;
	bool uses_width; /* as something other than the room to fill */
} extensions[] = {
	{ "xK", convert_address, .takes_address = true, .uses_width = true },
	{ "SsFfB", convert_symbol, .takes_address = true },
	{ "e", convert_error, .takes_address = true },
	{ "a", .convert = convert_physical },
	{ "h", convert_hex_dump, .uses_width = true },
	{ "b", convert_bitmap, .uses_width = true },
	{ "Mm", .convert = convert_mac },
	{ "U", .convert = convert_uuid },
	{ "Ii", .convert = convert_ip },
};

/* A plain %p matches the first row, by its NUL. */
static const struct extension *find_extension(const struct conversion *conversion)
{
	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++)
		if (strchr(extensions[i].letters, conversion->extension[0]))
			return &extensions[i];
	return NULL;
}

bool pointer_takes_address(const struct conversion *conversion)
{
	const struct extension *extension = find_extension(conversion);

	return extension && extension->takes_address;
}

void print_pointer(struct evaluation *eval, const struct conversion *conversion,
		   const struct expr *arg)
{
	const struct extension *extension = find_extension(conversion);
	size_t start = eval->out->len;

	while (arg->kind == EXPR_CHOICE)
		arg = arg->args[eval_integer(eval, arg->args[0]) ? 1 : 2];
	if (!extension) {
		eval_fail(eval, NULL);
		return;
	}
	if (!extension->takes_address && arg->class == CLASS_INTEGER && !eval_integer(eval, arg))
		buf_add_str(eval->out, "(null)");
	else
		extension->convert(eval, conversion, arg);
	if (!extension->uses_width)
		conversion_fit(conversion, eval->out, start);
}
