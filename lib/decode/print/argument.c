// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/print/argument.h"

#include "base/escape.h"
#include "decode/print/pointer.h"

/* NOLINTNEXTLINE(misc-no-recursion): trace_printk's arguments are constants */
void print_value(struct evaluation *eval, const struct conversion *conversion,
		 const struct expr *value)
{
	size_t start = eval->out->len;

	switch (conversion->letter) {
	case 'p':
		print_pointer(eval, conversion, value);
		return;
	case 's':
		eval_text(eval, value);
		break;
	case 'c':
		buf_add_char(eval->out, (char)eval_integer(eval, value));
		break;
	default:
		add_number(eval->out, conversion, eval_integer(eval, value));
		return;
	}
	conversion_fit(conversion, eval->out, start);
}

void print_argument(struct evaluation *eval, const struct argument *argument)
{
	struct conversion conversion = argument->conversion;
	size_t start = eval->out->len;

	eval->is_unknown = false;
	if (argument->width)
		conversion_set_width(&conversion, (int32_t)eval_integer(eval, argument->width));
	if (argument->precision)
		conversion_set_precision(&conversion,
					 (int32_t)eval_integer(eval, argument->precision));
	print_value(eval, &conversion, argument->value);
	if (eval->is_unknown) {
		eval->out->len = start;
		buf_add_char(eval->out, '?');
	} else if (argument->needs_escape) {
		escape_controls(eval->out, start);
	}
}
