// SPDX-License-Identifier: LGPL-2.1-or-later
/* Only libiberty's callback interface is used: the others exit when memory runs out. */
#include "program/demangle.h"

#include <setjmp.h>

#include "base/parse.h"
#include "decode/symbols/objects.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define MAX_PACK_SUBSTITUTIONS 40
#define MAX_BINDER_DIGITS 2

#define BASE_36 "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE_62 BASE_36 "abcdefghijklmnopqrstuvwxyz"

typedef int demangler(const char *symbol, int options, demangle_callbackref add, void *context);

struct output {
	struct buf *out;
	size_t end;
	jmp_buf is_full;
};

/* A name refers back to its own parts, so a short one can stand for terabytes. */
static void add(const char *text, size_t len, void *context)
{
	struct output *output = context;

	buf_add(output->out, text, len);
	if (output->out->len >= output->end || output->out->failed)
		longjmp(output->is_full, 1);
}

static bool try_demangler(demangler *run, const char *symbol, int options, struct buf *out)
{
	struct output output = { .out = out, .end = out->len + OBJECT_TEXT_MAX_SIZE };

	if (setjmp(output.is_full))
		return true;
	if (run(symbol, options, add, &output))
		return true;
	out->len = output.end - OBJECT_TEXT_MAX_SIZE;
	return false;
}

/* libiberty searches all that a pack expansion refers to, however often, and prints nothing. */
static bool is_slow_cplus(const char *symbol)
{
	const char *last = NULL;
	size_t substitutions = 0;

	for (const char *at = symbol; *at; at++)
		if (skip_prefix(at, "Dp") || skip_prefix(at, "sp") || skip_prefix(at, "sZ"))
			last = at;
	for (const char *at = symbol; last && (at = strchr(at, 'S')); at++)
		substitutions += at[1 + strspn(at + 1, BASE_36)] == '_';
	return substitutions > MAX_PACK_SUBSTITUTIONS;
}

/* libiberty counts up to a binder's number of lifetimes, even where it prints nothing. */
static bool is_slow_rust(const char *symbol)
{
	for (const char *at = symbol; (at = strchr(at + 1, 'G'));) {
		size_t digits = strspn(at + 1, BASE_62);

		if ((at[-1] == 'F' || at[-1] == 'D') && digits > MAX_BINDER_DIGITS &&
		    at[1 + digits] == '_')
			return true;
	}
	return false;
}

static bool try_demanglers(const char *symbol, bool is_whole, struct buf *out)
{
	if (skip_prefix(symbol, "_R"))
		return !is_slow_rust(symbol) &&
		       try_demangler(rust_demangle_callback, symbol, DMGL_NO_OPTS, out);
	if (!skip_prefix(symbol, "_Z") && !skip_prefix(symbol, "_GLOBAL_"))
		return false;
	/* Rust's older names are C++'s too, but that would show their escapes and hashes. */
	return try_demangler(rust_demangle_callback, symbol, is_whole ? DMGL_VERBOSE : DMGL_NO_OPTS,
			     out) ||
	       (!is_slow_cplus(symbol) &&
		try_demangler(cplus_demangle_v3_callback, symbol,
			      is_whole ? DMGL_PARAMS : DMGL_NO_OPTS, out));
}

static void add_name(const char *symbol, size_t len, bool is_whole, struct buf *out)
{
	char text[OBJECT_TEXT_MAX_SIZE];

	if (len < sizeof(text)) {
		*(char *)mempcpy(text, symbol, len) = '\0';
		if (try_demanglers(text, is_whole, out))
			return;
	}
	buf_add(out, symbol, len);
}

void demangle(const char *symbol, size_t len, struct buf *out)
{
	add_name(symbol, len, false, out);
}

void demangle_whole(const char *symbol, size_t len, struct buf *out)
{
	add_name(symbol, len, true, out);
}
