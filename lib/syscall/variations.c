// SPDX-License-Identifier: LGPL-2.1-or-later
/* The calls in which one argument decides what the others are. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "syscall/call.h"
#include "syscall/families.h"

/* In io_uring_register's opcode. It is newer than Debian 12's headers. */
#define USES_REGISTERED_RING (1U << 31)

#define NUMBER(form) ((struct call_argument){ ARG_NUMBER, form, NULL })
#define NAMED(family) ((struct call_argument){ ARG_NUMBER, FORM_HEX, &family##_constants })

static void end_at(struct signature *signature, int count)
{
	for (int i = count; i < CALL_MAX_ARGUMENTS; i++)
		signature->arguments[i] = (struct call_argument){ .kind = ARG_NONE };
}

static int index_of(const struct signature *signature, const struct constants *family)
{
	int i = 0;

	while (i < CALL_MAX_ARGUMENTS - 1 && signature->arguments[i].constants != family)
		i++;
	return i;
}

static void by_address_family(const struct call *call, struct signature *signature)
{
	int family = (int)call->arguments[0];

	if (family == AF_INET || family == AF_INET6)
		signature->arguments[2] = NAMED(ip_protocol);
	else if (family == AF_NETLINK)
		signature->arguments[2] = NAMED(netlink_protocol);
}

static void by_bpf(const struct call *call, struct signature *signature)
{
	switch ((uint32_t)call->arguments[0]) {
	case BPF_MAP_CREATE:
	case BPF_PROG_LOAD:
	case BPF_OBJ_GET:
	case BPF_PROG_GET_FD_BY_ID:
	case BPF_MAP_GET_FD_BY_ID:
	case BPF_RAW_TRACEPOINT_OPEN:
	case BPF_BTF_LOAD:
	case BPF_BTF_GET_FD_BY_ID:
	case BPF_LINK_CREATE:
	case BPF_LINK_GET_FD_BY_ID:
	case BPF_ENABLE_STATS:
	case BPF_ITER_CREATE:
		signature->result = RESULT_DESCRIPTOR;
	}
}

static void by_fcntl(const struct call *call, struct signature *signature)
{
	struct call_argument *operand = &signature->arguments[2];

	switch ((uint32_t)call->arguments[1]) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		*operand = NUMBER(FORM_INT);
		signature->result = RESULT_DESCRIPTOR;
		break;
	case F_GETFD:
		end_at(signature, 2);
		signature->result = RESULT_DESCRIPTOR_FLAGS;
		break;
	case F_GETFL:
		end_at(signature, 2);
		signature->result = RESULT_OPEN_FLAGS;
		break;
	case F_GETOWN:
	case F_GETSIG:
	case F_GETLEASE:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
		end_at(signature, 2);
		break;
	case F_SETFD:
		*operand = NAMED(descriptor);
		break;
	case F_SETFL:
		*operand = NAMED(open);
		break;
	case F_ADD_SEALS:
		*operand = NAMED(seal);
		break;
	case F_SETSIG:
		*operand = NUMBER(FORM_SIGNAL);
		break;
	case F_SETOWN:
	case F_SETPIPE_SZ:
		*operand = NUMBER(FORM_INT);
	}
}

static void by_file_type(const struct call *call, struct signature *signature)
{
	int mode = index_of(signature, &file_type_constants);

	if (!S_ISCHR(call->arguments[mode]) && !S_ISBLK(call->arguments[mode]))
		end_at(signature, mode + 1);
}

static void by_futex(const struct call *call, struct signature *signature)
{
	struct call_argument *arguments = signature->arguments;

	switch ((int)call->arguments[1] & FUTEX_CMD_MASK) {
	case FUTEX_UNLOCK_PI:
	case FUTEX_TRYLOCK_PI:
		end_at(signature, 2);
		break;
	case FUTEX_WAKE:
		end_at(signature, 3);
		break;
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		arguments[2].kind = ARG_UNUSED;
		end_at(signature, 4);
		break;
	case FUTEX_WAIT:
		end_at(signature, 4);
		break;
	case FUTEX_WAKE_BITSET:
		arguments[3].kind = ARG_UNUSED;
		/* fall through */
	case FUTEX_WAIT_BITSET:
		arguments[4].kind = ARG_UNUSED;
		arguments[5] = NAMED(futex_bitset);
		break;
	case FUTEX_REQUEUE:
		arguments[3] = NUMBER(FORM_UNSIGNED);
		/* fall through */
	case FUTEX_WAIT_REQUEUE_PI:
		end_at(signature, 5);
		break;
	case FUTEX_CMP_REQUEUE:
	case FUTEX_CMP_REQUEUE_PI:
		arguments[5] = NUMBER(FORM_UNSIGNED);
		/* fall through */
	case FUTEX_WAKE_OP:
		arguments[3] = NUMBER(FORM_UNSIGNED);
	}
}

static void by_ioctl(const struct call *call, struct signature *signature)
{
	uint32_t request = call->arguments[1];

	if (call->dialect == DIALECT_OURS && (request == FIOCLEX || request == FIONCLEX))
		end_at(signature, 2);
}

/* With a flag, it is asked for a version. */
static void by_landlock(const struct call *call, struct signature *signature)
{
	if (!(uint32_t)call->arguments[2])
		signature->result = RESULT_DESCRIPTOR;
}

static void by_open_flags(const struct call *call, struct signature *signature)
{
	int flags = index_of(signature, &open_constants);

	if (!(call->arguments[flags] & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))))
		end_at(signature, flags + 1);
}

static void by_remap_flags(const struct call *call, struct signature *signature)
{
	if (!(call->arguments[3] & MREMAP_FIXED))
		end_at(signature, 4);
}

/* A registered ring goes by an index, which is no descriptor. */
static void by_ring(const struct call *call, struct signature *signature)
{
	if (signature->arguments[1].constants ? call->arguments[1] & USES_REGISTERED_RING :
						call->arguments[3] & IORING_ENTER_REGISTERED_RING)
		signature->arguments[0] = NUMBER(FORM_INT);
}

static void by_seccomp(const struct call *call, struct signature *signature)
{
	if ((uint32_t)call->arguments[0] == SECCOMP_SET_MODE_FILTER &&
	    call->arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER)
		signature->result = RESULT_DESCRIPTOR;
}

static void by_socket_level(const struct call *call, struct signature *signature)
{
	struct call_argument *option = &signature->arguments[2];

	switch ((int)call->arguments[1]) {
	case SOL_SOCKET:
		*option = NAMED(socket_option);
		break;
	case IPPROTO_IP:
		*option = NAMED(ip_option);
		break;
	case IPPROTO_IPV6:
		*option = NAMED(ipv6_option);
		break;
	case IPPROTO_TCP:
		*option = NAMED(tcp_option);
		break;
	case IPPROTO_UDP:
		*option = NAMED(udp_option);
	}
}

static void (*const variations[])(const struct call *call, struct signature *signature) = {
	[BY_ADDRESS_FAMILY] = by_address_family,
	[BY_BPF] = by_bpf,
	[BY_FCNTL] = by_fcntl,
	[BY_FILE_TYPE] = by_file_type,
	[BY_FUTEX] = by_futex,
	[BY_IOCTL] = by_ioctl,
	[BY_LANDLOCK] = by_landlock,
	[BY_OPEN_FLAGS] = by_open_flags,
	[BY_REMAP_FLAGS] = by_remap_flags,
	[BY_RING] = by_ring,
	[BY_SECCOMP] = by_seccomp,
	[BY_SOCKET_LEVEL] = by_socket_level,
};

/* Architectures differ in which two registers hold such a number, and so in where the rest are. */
static void split_wide_numbers(struct signature *signature)
{
	bool is_past = false;

	for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
		is_past |= signature->arguments[i].form >= FORM_OFFSET;
		if (is_past)
			signature->arguments[i] = NUMBER(FORM_HEX_LONG);
	}
}

void call_signature(const struct call *call, struct signature *ret)
{
	*ret = *call->signature;
	if (ret->variation && call->has_arguments && call->dialect != DIALECT_UNKNOWN)
		variations[ret->variation](call, ret);
	if (call->is_32_bit)
		split_wide_numbers(ret);
}

bool call_returns_descriptor(const struct call *call)
{
	struct signature signature;

	if (!call->signature || !call->signature->variation)
		return call->signature && call->signature->result == RESULT_DESCRIPTOR;
	call_signature(call, &signature);
	return signature.result == RESULT_DESCRIPTOR;
}
