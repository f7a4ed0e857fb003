// SPDX-License-Identifier: LGPL-2.1-or-later
#include "support.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

void fail_at(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
	abort();
}

static int load_table(void *context, enum address_table table, struct buf *out)
{
	const struct kernel *kernel = context;

	buf_add_str(out, kernel->tables[table] ?: "");
	return 0;
}

struct kernel *kernel_create(struct abi abi, const char *kallsyms, const char *printk_formats)
{
	struct kernel *kernel = calloc(1, sizeof(*kernel));

	require(kernel);
	kernel->tables[TABLE_KALLSYMS] = kallsyms;
	kernel->tables[TABLE_PRINTK_FORMATS] = printk_formats;
	require(kernel->log = error_log_create());
	require(kernel->catalog = catalog_create(abi, kernel->log));
	require(kernel->symtab = symtab_create(load_table, kernel, kernel->log));
	require(kernel->printer = printer_create(kernel->catalog));
	printer_use(kernel->printer, kernel->symtab, NULL);
	return kernel;
}

void kernel_destroy(struct kernel *kernel)
{
	printer_destroy(kernel->printer);
	symtab_unref(kernel->symtab);
	catalog_destroy(kernel->catalog);
	error_log_destroy(kernel->log);
	buf_deinit(&kernel->text);
	free(kernel);
}

/* It is measured before and after it is printed, since printing remembers some of its text. */
static void check_measure(struct kernel *kernel, const struct record *record)
{
	size_t len = printer_measure(kernel->printer, record);

	buf_clear(&kernel->text);
	printer_print(kernel->printer, record, PRINT_USUAL_NAME, &kernel->text);
	require(len == kernel->text.len && len == printer_measure(kernel->printer, record));
}

const char *kernel_print(struct kernel *kernel, const struct event_type *type, const void *record,
			 size_t size)
{
	auto_free uint8_t *copy = malloc(size + RECORD_SLACK);

	require(copy);
	memset(mempcpy(copy, record, size), 'S', RECORD_SLACK);
	check_measure(kernel, &(struct record){ type, copy, size });
	buf_clear(&kernel->text);
	printer_print(kernel->printer, &(struct record){ type, copy, size }, PRINT_NO_NAME,
		      &kernel->text);
	require(buf_string(&kernel->text));
	return kernel->text.data;
}

const char *kernel_errors(struct kernel *kernel)
{
	buf_clear(&kernel->text);
	error_log_print(kernel->log, &kernel->text);
	return buf_string(&kernel->text);
}

uint64_t next_random(uint64_t *state)
{
	uint64_t value = (*state += HASH_MULTIPLIER);

	value = (value ^ value >> 31) * HASH_MULTIPLIER;
	value = (value ^ value >> 29) * HASH_MULTIPLIER;
	return value ^ value >> 32;
}

int memory_file(const void *bytes, size_t len)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	require(fd >= 0 && !file_write_fd(fd, bytes, len));
	return fd;
}

int read_tree_file(struct source *source, const char *path, struct buf *out)
{
	struct place root = place_root(source->root), place;
	auto_close int fd = memory_file("", 0);
	const struct file_type *type;
	int err = path_find_file(&root, path, &place, &type, NULL);

	buf_clear(out);
	if (!err) {
		err = file_copy(type, &place, fd, (struct copy_options){ 0 }, NULL);
		place_deinit(&place);
	}
	place_deinit(&root);
	require(!lseek(fd, 0, SEEK_SET) && !file_read_fd(fd, SIZE_MAX, out));
	return err;
}
