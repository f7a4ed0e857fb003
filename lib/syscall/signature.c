// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/signature.h"

#include <stdlib.h>
#include <string.h>

static const struct signature rows[] = {
	{ "accept", { { ARG_DESCRIPTOR }, { ARG_NEW_ADDRESS }, { ARG_POINTER } } },
	{ "accept4", { { ARG_DESCRIPTOR }, { ARG_NEW_ADDRESS }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "access", { { ARG_PATH }, { ARG_NUMBER } } },
	{ "bind", { { ARG_DESCRIPTOR }, { ARG_ADDRESS }, { ARG_NUMBER } } },
	{ "chdir", { { ARG_PATH } } },
	{ "chmod", { { ARG_PATH }, { ARG_NUMBER } } },
	{ "chown", { { ARG_PATH }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "chroot", { { ARG_PATH } } },
	{ "close", { { ARG_DESCRIPTOR } } },
	{ "connect", { { ARG_DESCRIPTOR }, { ARG_ADDRESS }, { ARG_NUMBER } } },
	{ "creat", { { ARG_PATH }, { ARG_NUMBER } } },
	{ "dup", { { ARG_DESCRIPTOR } } },
	{ "dup2", { { ARG_DESCRIPTOR }, { ARG_DESCRIPTOR } } },
	{ "dup3", { { ARG_DESCRIPTOR }, { ARG_DESCRIPTOR }, { ARG_NUMBER } } },
	{ "execve", { { ARG_PATH }, { ARG_ARGV }, { ARG_POINTER } } },
	{ "execveat",
	  { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_ARGV }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "faccessat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER } } },
	{ "faccessat2", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "fchdir", { { ARG_DESCRIPTOR } } },
	{ "fcntl", { { ARG_DESCRIPTOR }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "fdatasync", { { ARG_DESCRIPTOR } } },
	{ "fsync", { { ARG_DESCRIPTOR } } },
	{ "getpeername", { { ARG_DESCRIPTOR }, { ARG_NEW_ADDRESS }, { ARG_POINTER } } },
	{ "getsockname", { { ARG_DESCRIPTOR }, { ARG_NEW_ADDRESS }, { ARG_POINTER } } },
	{ "link", { { ARG_PATH }, { ARG_PATH } } },
	{ "linkat",
	  { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER } } },
	{ "lstat", { { ARG_PATH }, { ARG_POINTER } } },
	{ "mkdir", { { ARG_PATH }, { ARG_NUMBER } } },
	{ "mkdirat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER } } },
	{ "mmap",
	  { { ARG_POINTER },
	    { ARG_NUMBER },
	    { ARG_NUMBER },
	    { ARG_NUMBER },
	    { ARG_DESCRIPTOR },
	    { ARG_NUMBER } } },
	{ "newfstatat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "open", { { ARG_PATH }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "openat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "openat2", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "pipe", { { ARG_NEW_DESCRIPTORS } } },
	{ "pipe2", { { ARG_NEW_DESCRIPTORS }, { ARG_NUMBER } } },
	{ "read", { { ARG_DESCRIPTOR }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "readlink", { { ARG_PATH }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "readlinkat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_POINTER }, { ARG_NUMBER } } },
	{ "rename", { { ARG_PATH }, { ARG_PATH } } },
	{ "renameat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_DIRECTORY }, { ARG_PATH } } },
	{ "renameat2",
	  { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER } } },
	{ "rmdir", { { ARG_PATH } } },
	{ "sendto",
	  { { ARG_DESCRIPTOR },
	    { ARG_POINTER },
	    { ARG_NUMBER },
	    { ARG_NUMBER },
	    { ARG_ADDRESS },
	    { ARG_NUMBER } } },
	{ "socket", { { ARG_NUMBER }, { ARG_NUMBER }, { ARG_NUMBER } } },
	{ "socketpair",
	  { { ARG_NUMBER }, { ARG_NUMBER }, { ARG_NUMBER }, { ARG_NEW_DESCRIPTORS } } },
	{ "stat", { { ARG_PATH }, { ARG_POINTER } } },
	{ "statfs", { { ARG_PATH }, { ARG_POINTER } } },
	{ "statx",
	  { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER }, { ARG_NUMBER }, { ARG_POINTER } } },
	{ "symlink", { { ARG_PATH }, { ARG_PATH } } },
	{ "symlinkat", { { ARG_PATH }, { ARG_DIRECTORY }, { ARG_PATH } } },
	{ "unlink", { { ARG_PATH } } },
	{ "unlinkat", { { ARG_DIRECTORY }, { ARG_PATH }, { ARG_NUMBER } } },
	{ "write", { { ARG_DESCRIPTOR }, { ARG_POINTER }, { ARG_NUMBER } } },
};

const struct signature_table signatures = { rows, ARRAY_SIZE(rows) };

static int compare_name(const void *name, const void *signature)
{
	return strcmp(name, ((const struct signature *)signature)->name);
}

const struct signature *signature_named(const char *name)
{
	return bsearch(name, rows, ARRAY_SIZE(rows), sizeof(*rows), compare_name);
}

int signature_find(const struct signature *signature, enum argument_kind kind, int skipped)
{
	for (int i = 0; i < CALL_MAX_ARGUMENTS; i++)
		if (signature->arguments[i].kind == kind && !skipped--)
			return i;
	return -1;
}
