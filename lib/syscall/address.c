// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/address.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/vm_sockets.h>
#include <stddef.h>
#include <sys/un.h>

#include "decode/print/conversion.h"

#define END_OF(type, member) (offsetof(struct type, member) + sizeof(((struct type *)0)->member))
#define AT(type, member) (address.data + offsetof(struct type, member))

/* Every architecture has these families' numbers and layouts. Only the byte order differs. */

static const struct abi network = { .big_endian = true };

/* As ss(8) shows an abstract name, each of its NULs is an @. */
static void print_unix(struct abi abi, struct bytes address, struct buf *out)
{
	const char *path = (const char *)AT(sockaddr_un, sun_path);
	size_t len = MIN(address.len, sizeof(struct sockaddr_un)) - sizeof(sa_family_t);

	if (!len)
		buf_add_str(out, "[unnamed]");
	else if (*path)
		len = strnlen(path, len);
	for (size_t i = 0; i < len; i++)
		buf_add_char(out, (char)(path[i] ?: '@'));
}

static void print_inet(struct abi abi, struct bytes address, struct buf *out)
{
	char host[INET_ADDRSTRLEN];

	buf_printf(out, "%s:%u", inet_ntop(AF_INET, AT(sockaddr_in, sin_addr), host, sizeof(host)),
		   load_u16(network, AT(sockaddr_in, sin_port)));
}

/* The kernel heeds the scope only of an address that is local to a link. */
static void print_inet6(struct abi abi, struct bytes address, struct buf *out)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr host;
	uint32_t scope = 0;

	memcpy(&host, AT(sockaddr_in6, sin6_addr), sizeof(host));
	if (address.len >= sizeof(struct sockaddr_in6) &&
	    (IN6_IS_ADDR_LINKLOCAL(&host) || IN6_IS_ADDR_MC_LINKLOCAL(&host)))
		scope = load_u32(abi, AT(sockaddr_in6, sin6_scope_id));
	buf_printf(out, "[%s", inet_ntop(AF_INET6, &host, text, sizeof(text)));
	if (scope)
		buf_printf(out, "%%%u", scope);
	buf_printf(out, "]:%u", load_u16(network, AT(sockaddr_in6, sin6_port)));
}

static void print_netlink(struct abi abi, struct bytes address, struct buf *out)
{
	buf_printf(out, "netlink:%u:%#x", load_u32(abi, AT(sockaddr_nl, nl_pid)),
		   load_u32(abi, AT(sockaddr_nl, nl_groups)));
}

static void print_packet(struct abi abi, struct bytes address, struct buf *out)
{
	buf_printf(out, "packet:%u:%#x", load_u32(abi, AT(sockaddr_ll, sll_ifindex)),
		   load_u16(network, AT(sockaddr_ll, sll_protocol)));
}

static void print_vsock(struct abi abi, struct bytes address, struct buf *out)
{
	buf_printf(out, "vsock:%d:%d", (int32_t)load_u32(abi, AT(sockaddr_vm, svm_cid)),
		   (int32_t)load_u32(abi, AT(sockaddr_vm, svm_port)));
}

static void print_unspecified(struct abi abi, struct bytes address, struct buf *out)
{
	buf_add_str(out, "[unspecified]");
}

static const struct family {
	sa_family_t number;
	size_t min_size;
	void (*print)(struct abi abi, struct bytes address, struct buf *out);
} families[] = {
	{ AF_UNSPEC, sizeof(sa_family_t), print_unspecified },
	{ AF_UNIX, sizeof(sa_family_t), print_unix },
	{ AF_INET, END_OF(sockaddr_in, sin_addr), print_inet },
	{ AF_INET6, END_OF(sockaddr_in6, sin6_addr), print_inet6 },
	{ AF_NETLINK, END_OF(sockaddr_nl, nl_groups), print_netlink },
	{ AF_PACKET, END_OF(sockaddr_ll, sll_ifindex), print_packet },
	{ AF_VSOCK, END_OF(sockaddr_vm, svm_cid), print_vsock },
};

bool address_print(struct abi abi, struct bytes address, struct buf *out)
{
	sa_family_t number;

	if (address.len < sizeof(number))
		return false;
	number = load_u16(abi, address.data);
	for (const struct family *family = families; family < families + ARRAY_SIZE(families);
	     family++) {
		if (family->number != number)
			continue;
		if (address.len < family->min_size)
			return false;
		family->print(abi, address, out);
		return true;
	}
	buf_printf(out, "family%u:", number);
	add_hex_bytes(out, address.data + sizeof(number), address.len - sizeof(number), '\0');
	return true;
}
