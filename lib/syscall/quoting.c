// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/quoting.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/un.h>

#include "syscall/families.h"

#define MAX_ESCAPE_LEN 4

static bool is_octal_digit(uint8_t byte)
{
	return byte >= '0' && byte <= '7';
}

/* It has no leading zeros, unless a digit follows. */
static char *put_octal(char *to, uint8_t byte, bool is_padded)
{
	if (is_padded || byte >= 0100)
		*to++ = (char)('0' + (byte >> 6));
	if (is_padded || byte >= 010)
		*to++ = (char)('0' + (byte >> 3 & 7));
	*to++ = (char)('0' + (byte & 7));
	return to;
}

void quote_bytes(struct bytes text, const char *delimiters, struct buf *out)
{
	char *to = buf_reserve(out, text.len * MAX_ESCAPE_LEN);

	if (!to)
		return;
	for (size_t i = 0; i < text.len; i++) {
		uint8_t byte = text.data[i];
		bool is_delimiter = byte == '"' || byte == '<' || byte == '>';

		if (likely(byte >= ' ' && byte <= '~' && byte != '\\') &&
		    (!is_delimiter || !strchr(delimiters, byte))) {
			*to++ = (char)byte;
			continue;
		}
		*to++ = '\\';
		if (byte == '\\' || byte == '"')
			*to++ = (char)byte;
		else if (byte >= '\t' && byte <= '\r')
			*to++ = "tnvfr"[byte - '\t'];
		else
			to = put_octal(to, byte,
				       i + 1 < text.len && is_octal_digit(text.data[i + 1]));
	}
	out->len = to - out->data;
}

static void quote(struct bytes text, struct buf *out)
{
	buf_add_char(out, '"');
	quote_bytes(text, "\"", out);
	buf_add_char(out, '"');
}

static struct bytes up_to_nul(struct bytes text)
{
	return (struct bytes){ text.data, strnlen((const char *)text.data, text.len) };
}

static struct bytes past(struct bytes bytes, size_t len)
{
	len = MIN(len, bytes.len);
	return (struct bytes){ bytes.data + len, bytes.len - len };
}

void quote_string(const struct pointee_value *string, struct buf *out)
{
	quote(string->bytes, out);
	if (string->is_cut)
		buf_add_str(out, "...");
}

void quote_strings(const struct pointee_value *strings, struct buf *out)
{
	const char *separator = "";

	buf_add_char(out, '[');
	for (struct bytes rest = strings->bytes; rest.len; separator = ", ") {
		struct bytes string = up_to_nul(rest);

		buf_add_str(out, separator);
		quote(string, out);
		rest = past(rest, string.len + 1);
	}
	if (strings->is_cut)
		buf_printf(out, "%s...", separator);
	buf_add_char(out, ']');
}

/* Addresses. */

static void quote_ipv4(const struct sockaddr_in *address, struct buf *out)
{
	char text[INET_ADDRSTRLEN];

	buf_printf(out, ", sin_port=htons(%u), sin_addr=inet_addr(\"%s\")",
		   ntohs(address->sin_port),
		   inet_ntop(AF_INET, &address->sin_addr, text, sizeof(text)));
}

/* The oldest form of the struct ends before the scope. */
static void quote_ipv6(const struct sockaddr_in6 *address, size_t len, struct abi abi,
		       struct buf *out)
{
	char text[INET6_ADDRSTRLEN];

	buf_printf(
		out,
		", sin6_port=htons(%u), sin6_flowinfo=htonl(%u), inet_pton(AF_INET6, \"%s\", &sin6_addr)",
		ntohs(address->sin6_port), ntohl(address->sin6_flowinfo),
		inet_ntop(AF_INET6, &address->sin6_addr, text, sizeof(text)));
	if (len >= sizeof(*address))
		buf_printf(out, ", sin6_scope_id=%u", load_u32(abi, &address->sin6_scope_id));
}

static void quote_unix(struct bytes path, bool is_cut, struct buf *out)
{
	bool is_abstract = !path.data[0];
	struct bytes name = is_abstract ? past(path, 1) : up_to_nul(path);

	buf_add_str(out, is_abstract ? ", sun_path=@" : ", sun_path=");
	quote(name, out);
	if (is_cut && (is_abstract || name.len == path.len))
		buf_add_str(out, "...");
}

bool quote_address(const struct pointee_value *address, struct abi abi, enum dialect dialect,
		   struct buf *out)
{
	union {
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_nl netlink;
	} copy = { 0 };
	struct bytes bytes = address->bytes, data;
	uint16_t family;

	if (bytes.len < sizeof(family) || !constants_hold(&address_family_constants, dialect))
		return false;
	memcpy(&copy, bytes.data, MIN(bytes.len, sizeof(copy)));
	family = load_u16(abi, bytes.data);
	data = past(bytes, sizeof(family));
	buf_add_str(out, "{sa_family=");
	constants_print(&address_family_constants, family, out);
	if (family == AF_INET && bytes.len >= offsetof(struct sockaddr_in, sin_zero)) {
		quote_ipv4(&copy.ipv4, out);
	} else if (family == AF_INET6 &&
		   bytes.len >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		quote_ipv6(&copy.ipv6, bytes.len, abi, out);
	} else if (family == AF_NETLINK && bytes.len >= sizeof(copy.netlink)) {
		buf_printf(out, ", nl_pid=%d, nl_groups=%#08x",
			   (int32_t)load_u32(abi, &copy.netlink.nl_pid),
			   load_u32(abi, &copy.netlink.nl_groups));
	} else if (family == AF_UNIX && data.len) {
		quote_unix(data, address->is_cut, out);
	} else if (data.len) {
		buf_add_str(out, ", sa_data=");
		quote_string(&(struct pointee_value){ data, .is_cut = address->is_cut }, out);
	}
	buf_add_char(out, '}');
	return true;
}
