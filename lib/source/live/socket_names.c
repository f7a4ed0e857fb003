// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/socket_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "syscall/address.h"

/* It is some 400,000 sockets. Any more have only their inodes. */
#define MAX_TABLE_SIZE (64 * MIB)

/* The kernel's SS_CONNECTED. */
#define UNIX_CONNECTED 3

/* Appends what goes between a name's brackets, and returns the inode, or 0. */
typedef uint64_t line_parser(char *line, struct buf *out);

struct named_socket {
	struct hash_link link;
	uint64_t inode;
	char text[];
};

struct socket_table {
	const struct protocol *protocol;
	ino_t namespace;
	struct hash_map sockets;
};

/* Lines. */

static char *next_word(char **line)
{
	*line += strspn(*line, " ");
	return strchr(*line, ' ') ? strsep(line, " ") : take_ptr(*line);
}

/* Returns false if it has fewer. *@line is what is left, or NULL. */
static bool split(char **line, const char **words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!*line)
			return false;
		words[i] = next_word(line);
	}
	return true;
}

/* An address is printed as words of 32 bits, each in our byte order. Returns the port, or 0. */
static uint16_t print_end(const char *text, struct buf *out)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = { 0 };
	size_t size = strcspn(text, ":") / 2;
	bool is_v6 = size == sizeof(struct in6_addr);
	uint8_t *host = is_v6 ? address.v6.sin6_addr.s6_addr : (uint8_t *)&address.v4.sin_addr;
	uint64_t number;

	if (!is_v6 && size != sizeof(struct in_addr))
		return 0;
	for (size_t i = 0; i < size; i += sizeof(uint32_t), text += 2 * sizeof(uint32_t)) {
		char digits[2 * sizeof(uint32_t) + 1] = "";
		const char *at = memcpy(digits, text, sizeof(digits) - 1);

		if (!parse_digits(&at, 16, &number))
			return 0;
		memcpy(host + i, &(uint32_t){ number }, sizeof(uint32_t));
	}
	if (*text++ != ':' || !parse_digits(&text, 16, &number))
		return 0;
	address.v6.sin6_family = is_v6 ? AF_INET6 : AF_INET;
	address.v6.sin6_port = htons(number);
	address_print((struct abi){ .big_endian = HOST_BIG_ENDIAN },
		      (struct bytes){ (const uint8_t *)&address, sizeof(address) }, out);
	return number;
}

static uint64_t parse_inet(char *line, struct buf *out)
{
	enum {
		LOCAL = 1,
		PEER,
		INODE = 9,
		COUNT
	};
	const char *words[COUNT];
	uint64_t inode;
	size_t len;

	if (!split(&line, words, COUNT) || !parse_number(words[INODE], &inode) ||
	    !print_end(words[LOCAL], out))
		return 0;
	len = out->len;
	buf_add_str(out, "->");
	if (!print_end(words[PEER], out))
		out->len = len;
	return inode;
}

/* The table does not have the peer's inode. */
static uint64_t parse_unix(char *line, struct buf *out)
{
	enum {
		STATE = 5,
		INODE,
		COUNT
	};
	const char *words[COUNT];
	uint64_t inode, state;

	if (!split(&line, words, COUNT) || !parse_number(words[INODE], &inode) ||
	    !parse_number(words[STATE], &state))
		return 0;
	buf_printf(out, "%" PRIu64 "%s", inode, state == UNIX_CONNECTED ? "->?" : "");
	if (line && *line)
		buf_printf(out, *line == '@' ? ",@\"%s\"" : ",\"%s\"", line + (*line == '@'));
	return inode;
}

static const struct protocol {
	const char *prefix;
	const char *file;
	line_parser *parse;
	bool expires;
} protocols[] = {
	{ "TCP:[", "tcp", .parse = parse_inet },
	{ "TCPv6:[", "tcp6", .parse = parse_inet },
	{ "UDP:[", "udp", parse_inet, .expires = true },
	{ "UDPv6:[", "udp6", parse_inet, .expires = true },
	{ "UNIX:[", "unix", .parse = parse_unix },
	{ "UNIX-STREAM:[", "unix", .parse = parse_unix },
};

/* Tables. */

/* A path may have a newline in it, and so forge a line. Two that differ are both ignored. */
static void add_socket(struct socket_table *table, uint64_t inode, const char *text)
{
	struct named_socket *socket = hash_map_find(&table->sockets, &inode, sizeof(inode));

	if (socket) {
		if (strcmp(socket->text, text) != 0)
			*socket->text = '\0';
		return;
	}
	socket = malloc(sizeof(*socket) + strlen(text) + 1);
	if (!socket)
		return;
	socket->inode = inode;
	memcpy(socket->text, text, strlen(text) + 1);
	if (hash_map_add(&table->sockets, &socket->link, &socket->inode, sizeof(inode)))
		free(socket);
}

static void read_table(struct socket_table *table, pid_t pid)
{
	auto_buf struct buf content = { 0 }, text = { 0 };
	char path[PROC_PATH_SIZE];
	auto_close int fd =
		open(proc_path(path, pid, "net/%s", table->protocol->file), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	file_read_fd(fd, MAX_TABLE_SIZE, &content);
	for (char *rest = buf_string(&content); rest && strchr(rest, '\n');) {
		uint64_t inode;

		text.len = 0;
		inode = table->protocol->parse(strsep(&rest, "\n"), &text);
		if (inode && buf_string(&text))
			add_socket(table, inode, text.data);
	}
}

/* NULL if the task has gone, or if out of memory. */
static struct socket_table *get_table(struct socket_names *names, const struct protocol *protocol,
				      pid_t pid)
{
	char path[PROC_PATH_SIZE];
	struct stat namespace;

	if (stat(proc_path(path, pid, "ns/net"), &namespace))
		return NULL;
	array_for_each(table, &names->tables)
		if (table->namespace == namespace.st_ino &&
		    !strcmp(table->protocol->file, protocol->file))
			return table;
	if (!array_add(&names->tables,
		       (struct socket_table){ protocol, .namespace = namespace.st_ino }))
		return NULL;
	read_table(array_last(&names->tables), pid);
	return array_last(&names->tables);
}

void socket_names_expire(struct socket_names *names)
{
	size_t count = 0;

	array_for_each(table, &names->tables)
		if (table->protocol->expires)
			hash_map_clear(&table->sockets, free);
		else
			names->tables.items[count++] = *table;
	names->tables.count = count;
}

void socket_names_deinit(struct socket_names *names)
{
	array_for_each(table, &names->tables)
		hash_map_clear(&table->sockets, free);
	array_deinit(&names->tables);
}

void socket_names_print(struct socket_names *names, pid_t pid, const char *name, struct buf *out)
{
	for (const struct protocol *protocol = protocols;
	     protocol < protocols + ARRAY_SIZE(protocols); protocol++) {
		const char *at = skip_prefix(name, protocol->prefix);
		const struct named_socket *socket;
		const struct socket_table *table;
		uint64_t inode;

		if (!at || !parse_digits(&at, 10, &inode) ||
		    !(table = get_table(names, protocol, pid)))
			continue;
		socket = hash_map_find(&table->sockets, &inode, sizeof(inode));
		if (socket && *socket->text) {
			buf_printf(out, "%s%s]", protocol->prefix, socket->text);
			return;
		}
	}
	buf_add_str(out, name);
}
