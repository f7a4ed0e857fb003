// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/kernel/kallsyms.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "source/kernel/boot_info.h"

static int check_symbols(const struct buf *text, const char *path, struct error *error)
{
	auto_buf struct buf copy = { 0 };
	struct symbols symbols = { 0 };
	size_t count;

	buf_add(&copy, text->data, text->len);
	if (!buf_string(&copy) || symbols_parse(&symbols, &copy)) {
		symbols_deinit(&symbols);
		return fail_no_memory(error);
	}
	count = symbols.count - symbols_rank(&symbols, 0);
	symbols_deinit(&symbols);
	return count ? 0 :
		       fail(error, -EINVAL,
			    "%s has no symbol with an address: give a System.map, or a copy that root made of /proc/kallsyms",
			    path);
}

/*
 * The kernel is at another address in each boot, so its symbols are moved. Where its modules were
 * cannot be told.
 */
static int relocate(struct buf *text, const struct source *source, const char *path)
{
	const struct kernel_anchor *anchor = &source->anchor;
	char word[sizeof(anchor->symbol) + 2], info[96];
	auto_buf struct buf moved = { 0 };
	uint64_t found, shift;
	int err;

	if (!anchor->address)
		return 0;
	snprintf(word, sizeof(word), " %s\n", anchor->symbol);
	found = kallsyms_find_address(text->data, word);
	if (!found)
		error_log_add(
			source->log,
			"%s lacks %s, so its symbols are right only if it is from the trace's own boot",
			path, anchor->symbol);
	if (!found || found == anchor->address)
		return 0;
	shift = found - anchor->address;
	snprintf(info, sizeof(info), "text delta:\t%" PRIu64 "\ndata delta:\t%" PRIu64 "\n", shift,
		 shift);
	err = boot_info_kallsyms(&(struct boot_texts){ info, text->data, "" }, &moved);
	SWAP(*text, moved);
	return err;
}

int source_use_kallsyms(struct source *source, const char *path, struct error *error)
{
	auto_buf struct buf text = { 0 };
	auto_close int fd = -1;
	int err;

	if (source->is_live)
		return fail(error, -EINVAL,
			    "the running kernel has its own symbols: %s is for a saved trace",
			    path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	err = fd < 0 ? last_errno() : file_read_fd(fd, ADDRESS_TABLE_MAX_SIZE, &text);
	if (err)
		return fail_errno(error, err, "cannot read the symbols in %s", path);
	text.len = strlen(drop_carriage_returns(text.data));
	err = check_symbols(&text, path, error);
	if (err || relocate(&text, source, path))
		return err ?: fail_no_memory(error);
	if (!text.len)
		return fail(error, -EINVAL, "%s is of another kernel than the trace", path);
	SWAP(source->given_kallsyms, text);
	source_renew_symtab(source);
	return 0;
}
