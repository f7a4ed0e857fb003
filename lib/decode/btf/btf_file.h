// SPDX-License-Identifier: LGPL-2.1-or-later
/* Parses BTF through libbpf. Both give NULL if there is none that can be read. */
#pragma once

#include <bpf/btf.h>

#include "base/error_log.h"

#define BTF_KERNEL_NAME "vmlinux"

/* @base is the kernel's if this is a module's, and else NULL. */
struct btf *btf_file_parse(int fd, struct btf *base);

/* @fd is a BTF file, or a directory like /sys/kernel/btf. @log may be NULL. */
struct btf *btf_file_parse_kernel(int fd, struct error_log *log);
