// SPDX-License-Identifier: LGPL-2.1-or-later
#include "graph/functions.h"

#include <errno.h>

#include "base/escape.h"
#include "decode/print/pointer.h"

void functions_use(struct functions *functions, struct abi abi, struct symtab *symtab)
{
	if (symtab == functions->symtab)
		return;
	functions_deinit(functions);
	memset(functions, 0, sizeof(*functions));
	functions->abi = abi;
	functions->symtab = symtab_ref(symtab);
}

void functions_deinit(struct functions *functions)
{
	symtab_unref(functions->symtab);
}

static void add_symbol(const struct functions *functions, uint64_t address, enum symbol_style style,
		       struct buf *out)
{
	struct evaluation eval = { .abi = functions->abi, .symtab = functions->symtab, .out = out };
	size_t start = out->len;

	print_symbol(&eval, address, style);
	escape_controls(out, start);
}

/* Every line needs a name, so the latest are in a direct-mapped cache. */
void functions_add_name(struct functions *functions, uint64_t address, struct buf *out)
{
	struct function_name *name =
		&functions->names[address * HASH_MULTIPLIER >> (64 - FUNCTION_NAME_BITS)];
	size_t start = out->len;

	if (likely(name->address == address && name->len)) {
		buf_add(out, name->text, name->len);
		return;
	}
	add_symbol(functions, address, SYMBOL_WITH_MODULE, out);
	if (out->failed || out->len - start > sizeof(name->text))
		return;
	name->address = address;
	name->len = out->len - start;
	memcpy(name->text, out->data + start, name->len);
}

void functions_add_place(const struct functions *functions, uint64_t address, struct buf *out)
{
	add_symbol(functions, address, SYMBOL_WITH_OFFSET, out);
}

/*
 * This reads kallsyms again: a symtab keeps one name for each address, and a section's bounds share
 * theirs with other symbols.
 */
static int seek_handlers(struct functions *functions)
{
	auto_buf struct buf kallsyms = { 0 };
	int err = symtab_read_text(functions->symtab, TABLE_KALLSYMS, &kallsyms);

	functions->has_sought_handlers = true;
	if (err)
		return err;
	functions->handlers_start = kallsyms_find_address(kallsyms.data, " __irqentry_text_start");
	if (functions->handlers_start)
		functions->handlers_end =
			kallsyms_find_address(kallsyms.data, " __irqentry_text_end");
	return 0;
}

bool functions_is_handler(struct functions *functions, uint64_t address, struct buf *out)
{
	if (unlikely(!functions->has_sought_handlers) && seek_handlers(functions) == -ENOMEM)
		out->failed = true;
	return address >= functions->handlers_start && address < functions->handlers_end;
}
