// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the calls on sockets, and the kernel's changes of state, tell of a socket's two ends. */
#include <errno.h>
#include <sys/socket.h>

#include "task/descriptor_effect.h"

static struct target *new_socket(const struct step *step)
{
	return target_of_socket(step->targets, (int)argument(step, 0), (int)argument(step, 1),
				(int)argument(step, 2));
}

void effect_end_socket(const struct step *step)
{
	give_result(step, new_socket(step), survives_exec(step));
}

void effect_end_socketpair(const struct step *step)
{
	struct target *first = new_socket(step);

	if (first && first->ends)
		first->ends->is_connected = true;
	give_pair(step, first, target_copy(step->targets, first));
}

static void disconnect(struct socket_ends *ends)
{
	ends->local = ends->bound;
	ends->is_connected = false;
}

/* Until it returns, a call that changes a socket has the name from before. */
void effect_hold_socket(const struct step *step)
{
	struct target *socket =
		find(step, TABLE_OF_FILES, argument(step, 0), step->user->entered_at);

	step->user->socket = target_ref(socket);
	step->user->socket_before = target_copy(step->targets, socket);
}

/* The socket that the call has surely worked on, or NULL. */
static struct target *release_socket(const struct step *step)
{
	struct target *socket = first_target(step);

	if (!socket || socket != step->user->socket)
		return NULL;
	SWAP(step->descriptors->named[0], step->user->socket_before);
	return socket->ends ? socket : NULL;
}

void effect_end_bind(const struct step *step)
{
	struct target *socket = release_socket(step);

	if (!socket || has_failed(step))
		return;
	target_set_local(step->targets, socket, pointee(step, POINTEE_ADDRESS));
	socket->ends->bound = socket->ends->local;
}

/* Such a call may be connecting a datagram socket that we know under another descriptor. */
static bool may_hit_other_socket(const struct target *socket)
{
	return !socket || (socket->kind == TARGET_DATAGRAM && socket->ends->is_listed);
}

void effect_begin_connect(const struct step *step)
{
	struct target *socket;

	effect_hold_socket(step);
	socket = step->user->socket;
	if (may_hit_other_socket(socket))
		step->targets->reconnected_at = step->tables->now;
	if (!socket || socket->kind != TARGET_DATAGRAM)
		return;
	socket->ends->is_in_doubt |= socket->ends->is_connecting;
	socket->ends->is_connecting = true;
	disconnect(socket->ends);
}

static struct connection *connection_of(struct descriptors *descriptors, uint64_t kernel_socket)
{
	return &descriptors->connections[(kernel_socket * HASH_MULTIPLIER >> 32) %
					 CONNECTION_CACHE_SIZE];
}

static void adopt_connection(const struct step *step, struct target *socket)
{
	uint64_t kernel_socket = step->user->kernel_socket;
	struct connection *connection = connection_of(step->descriptors, kernel_socket);

	if (!kernel_socket || connection->kernel_socket != kernel_socket || connection->target)
		return;
	socket->ends->local = connection->local;
	connection->target = target_ref(socket);
}

static bool is_disconnecting(const struct step *step)
{
	struct bytes address = pointee(step, POINTEE_ADDRESS);

	return address.len < sizeof(sa_family_t) ||
	       load_u16(step->targets->abi, address.data) == AF_UNSPEC;
}

/* A second call only asks how the first is going, whatever address it has. */
static void connect_stream(const struct step *step, struct target *socket)
{
	int64_t result = step->call->result;
	struct socket_ends *ends = socket->ends;

	if (result == -EALREADY || result == -EISCONN ||
	    (!result && ends->is_connected && !is_disconnecting(step)))
		return;
	if (ends->is_connected)
		disconnect(ends);
	if ((result && result != -EINPROGRESS) ||
	    (!result && is_disconnecting(step) && !step->user->kernel_socket))
		return;
	ends->peer = socket_end_of(step->targets, pointee(step, POINTEE_ADDRESS));
	ends->is_connected = true;
	adopt_connection(step, socket);
}

void effect_end_connect(const struct step *step)
{
	struct target *socket = release_socket(step), *held = step->user->socket;

	if (may_hit_other_socket(socket ?: first_target(step)))
		step->targets->reconnected_at = step->tables->now;
	if (held && held->ends)
		held->ends->is_connecting = false;
	if (!socket)
		return;
	if (socket->kind == TARGET_STREAM) {
		connect_stream(step, socket);
	} else if (!has_failed(step)) {
		socket->ends->peer = socket_end_of(step->targets, pointee(step, POINTEE_ADDRESS));
		socket->ends->is_connected = !is_disconnecting(step);
		socket->ends->connected_at = step->tables->now;
	}
}

void descriptors_connect(struct descriptors *descriptors, const struct connection_step *step)
{
	struct connection *connection = connection_of(descriptors, step->socket);
	struct targets *targets = &descriptors->tables.targets;
	struct table_user *user = fd_tables_find_user(&descriptors->tables, step->pid);
	struct socket_end local = socket_end_of(targets, step->local);

	if (!step->is_established) {
		target_unref(targets, connection->target);
		*connection = (struct connection){ step->socket, .local = local };
		if (user && user->socket)
			user->kernel_socket = step->socket;
	} else if (connection->kernel_socket == step->socket) {
		connection->local = local;
		if (connection->target)
			connection->target->ends->local = local;
	}
}

void effect_end_accept(const struct step *step)
{
	const struct target *listener = first_target(step);
	struct target *socket =
		listener && listener->ends ? target_copy(step->targets, listener) : NULL;

	if (socket) {
		socket->inode = 0;
		socket->ends->peer = socket_end_of(step->targets, pointee(step, POINTEE_ADDRESS));
		socket->ends->is_connected = true;
	}
	give_result(step, socket, survives_exec(step));
}

/* What a datagram socket was connected to during the call may be out of date by its end. */
static struct target *settled_socket(const struct step *step)
{
	struct target *socket = first_target(step);

	if (!socket || !socket->ends || has_failed(step) || socket->ends->is_connecting)
		return NULL;
	return socket->ends->connected_at < step->user->entered_at ? socket : NULL;
}

/* A socket that is not bound yet has the port 0. */
void effect_end_getsockname(const struct step *step)
{
	struct bytes address = pointee(step, POINTEE_ADDRESS);
	struct target *socket = settled_socket(step);

	if (socket && (socket->kind == TARGET_UNIX || socket_end_of(step->targets, address).port))
		target_set_local(step->targets, socket, address);
}

void effect_end_getpeername(const struct step *step)
{
	struct socket_end peer = socket_end_of(step->targets, pointee(step, POINTEE_ADDRESS));
	struct target *socket = settled_socket(step);

	if (!socket || !peer.port)
		return;
	socket->ends->peer = peer;
	socket->ends->is_connected = true;
}
