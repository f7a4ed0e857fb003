// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/functions.h"

#include "base/nearest.h"
#include "base/parse.h"
#include "program/debug_file.h"
#include "program/demangle.h"
#include "program/elf_table.h"
#include "program/spelling.h"

#define MAX_LISTING_SIZE 300

#define BARE (OMITS_PARAMETERS | OMITS_TEMPLATE_ARGUMENTS | OMITS_DETAILS)

/* The ways in which a name is compared. Only the functions that fit by the closest count. */
static const unsigned int comparisons[] = {
	0,
	OMITS_DETAILS,
	OMITS_TEMPLATE_ARGUMENTS,
	OMITS_TEMPLATE_ARGUMENTS | OMITS_DETAILS,
	OMITS_TEMPLATE_ARGUMENTS | OMITS_PARAMETERS,
	OMITS_PARAMETERS,
	BARE,
	OMITS_PARAMETERS | OMITS_DETAILS,
};

/* Lower is closer. The comparisons follow these. */
enum rank {
	RANK_EXPORTED_SYMBOL,
	RANK_SYMBOL,
	RANK_SPELLING,
	RANK_NONE = RANK_SPELLING + ARRAY_SIZE(comparisons),
};

struct match {
	uint64_t address;
	char *signature;
	bool is_indirect;
	bool is_specialised; /* the compiler has changed its parameters */
};

struct search {
	const struct function_request *request;
	ARRAY(struct match) matches; /* one more than the limit, at most */
	unsigned int rank;
	size_t function_count;
	struct nearest nearest;
	struct buf bare; /* the name that is sought, spelt so */
	struct buf demangled, wanted, found;
	bool has_details; /* the name that is sought has what OMITS_DETAILS leaves out */
	bool is_out_of_memory;
};

static void clear_matches(struct search *search)
{
	array_for_each(match, &search->matches)
		free(match->signature);
	search->matches.count = 0;
}

static void add_match(struct search *search, const struct elf_function *function, unsigned int rank,
		      const char *signature, bool is_specialised)
{
	struct match match = { function->address, NULL, function->is_indirect, is_specialised };

	if (rank > search->rank || rank == RANK_NONE)
		return;
	if (rank < search->rank)
		clear_matches(search);
	search->rank = rank;
	array_for_each(known, &search->matches)
		if (known->address == match.address)
			return;
	if (search->matches.count > MAX_FUNCTIONS_OF_NAME)
		return;
	match.signature = strdup(signature);
	if (match.signature && array_add(&search->matches, match))
		return;
	free(match.signature);
	search->is_out_of_memory = true;
}

static void match_symbol(void *context, const struct elf_function *function)
{
	struct search *search = context;
	const char *name = search->request->name;

	search->function_count++;
	if (function->name_len == strlen(name) && !memcmp(function->name, name, function->name_len))
		add_match(search, function,
			  function->is_exported ? RANK_EXPORTED_SYMBOL : RANK_SYMBOL, name, false);
}

static const char *demangled(struct search *search, const struct elf_function *function,
			     void (*print)(const char *symbol, size_t len, struct buf *out))
{
	search->demangled.len = 0;
	print(function->name, function->name_len, &search->demangled);
	return buf_string(&search->demangled) ?: "";
}

static bool has_part(const struct elf_function *function, const char *part)
{
	return memmem(function->name, function->name_len, part, strlen(part));
}

/* A bare name means every overload, so those in std::__cxx11 must fit no worse than the others. */
static bool is_too_close(const struct search *search, unsigned int comparison)
{
	return comparison & OMITS_PARAMETERS && !(comparison & OMITS_DETAILS) &&
	       !search->has_details;
}

/* Parameters and template arguments that were typed must be there, whatever the comparison. */
static unsigned int rank_of(struct search *search, const char *text, unsigned int always)
{
	const char *name = search->request->name;

	for (size_t i = 0; i < ARRAY_SIZE(comparisons); i++)
		if (!is_too_close(search, comparisons[i]) &&
		    !strcmp(function_spell(name, (comparisons[i] & OMITS_DETAILS) | always,
					   &search->wanted),
			    function_spell(text, comparisons[i] | always, &search->found)))
			return RANK_SPELLING + i;
	return RANK_NONE;
}

/* What the compiler has split off a function is not where a call begins, and a thunk goes on to it.
 */
static bool is_entry(const struct elf_function *function)
{
	return !has_part(function, ".cold") && !has_part(function, ".part.") &&
	       !skip_prefix(function->name, "_ZT") && !skip_prefix(function->name, "_ZG");
}

static void match_spelling(void *context, const struct elf_function *function)
{
	struct search *search = context;
	const char *text = demangled(search, function, demangle);
	const char *bare = function_spell(text, BARE, &search->found);
	const char *clone = strstr(search->request->name, CLONE_MARK);
	unsigned int short_rank;

	/* A hash may follow in what was typed. */
	if (!skip_prefix(search->bare.data, bare) || !is_entry(function))
		return;
	short_rank = rank_of(search, text, OMITS_PARAMETERS);
	text = demangled(search, function, demangle_whole);
	if (clone && !strstr(text, clone))
		return;
	/* The symbols of C and of Rust have no parameters to compare. */
	add_match(search, function,
		  MIN(rank_of(search, text, 0), strchr(text, '(') ? RANK_NONE : short_rank), text,
		  !clone && (has_part(function, ".isra.") || has_part(function, ".constprop.")));
}

static void offer(void *context, const struct elf_function *function)
{
	struct search *search = context;
	const char *text = demangled(search, function, demangle);

	if (!strcmp(function_spell(text, BARE, &search->found), search->bare.data))
		text = demangled(search, function, demangle_whole);
	nearest_offer(&search->nearest, text);
}

/* Judging what was found. */

static int refuse_absence(struct search *search, struct error *error)
{
	const struct function_request *request = search->request;

	if (!search->function_count)
		return fail(
			error, -EINVAL,
			"%s has no symbols: give a build that is not stripped, its debug file, or an offset such as 0x1a40",
			request->path);
	return fail(error, -EINVAL, "%s has no function %s: did you mean %s?", request->path,
		    request->name, nearest_text(&search->nearest));
}

static int refuse_choice(const struct search *search, const char *reason, struct error *error)
{
	auto_buf struct buf listing = { 0 };

	array_for_each(match, &search->matches)
		if (listing.len < MAX_LISTING_SIZE)
			buf_printf(&listing, "%s%s", listing.len ? "; " : "", match->signature);
	return fail(error, -EINVAL, "%.100s %s: write one of %s", search->request->name, reason,
		    buf_string(&listing) ?: "them");
}

static int check_matches(const struct search *search, struct error *error)
{
	const struct function_request *request = search->request;

	if (search->rank < RANK_SPELLING && search->matches.count > 1)
		return fail(
			error, -EINVAL,
			"%s has several functions called %s: give the offset of one, such as 0x1a40",
			request->path, request->name);
	if (search->matches.count > MAX_FUNCTIONS_OF_NAME)
		return refuse_choice(search, "stands for too many functions", error);
	array_for_each(match, &search->matches) {
		if (match->is_indirect)
			return fail(
				error, -EINVAL,
				"%s in %s only picks a version of itself when it is loaded, so a probe there would see no call",
				request->name, request->path);
		if (request->needs_one_signature &&
		    (match->is_specialised ||
		     strcmp(match->signature, search->matches.items->signature) != 0))
			return refuse_choice(
				search, "has versions whose arguments and return values may differ",
				error);
	}
	return 0;
}

static int add_offsets(const struct search *search, const struct elf_layout *layout,
		       struct function_offsets *ret, struct error *error)
{
	array_for_each(match, &search->matches) {
		uint64_t offset;

		if (!elf_layout_find_offset(layout, match->address, &offset))
			return fail(error, -EINVAL, "%s is not in the code of %s",
				    search->request->name, search->request->path);
		if (!array_add(ret, offset))
			return fail_no_memory(error);
	}
	return 0;
}

/* Each step takes longer than the one before, and most names need only the first. */
static int search_files(struct search *search, const struct elf_file *program)
{
	auto_elf_file struct elf_file debug = { 0 };
	int err = elf_each_function(program, &debug, match_symbol, search);

	if (search->rank == RANK_EXPORTED_SYMBOL)
		return 0;
	if (!err && elf_symbols_kind.needs_debug_file(program) &&
	    debug_file_open_for_path(search->request->path, program, &debug))
		err = elf_each_function(program, &debug, match_symbol, search);
	if (!err && !search->matches.count)
		err = elf_each_function(program, &debug, match_spelling, search);
	if (!err && !search->matches.count)
		err = elf_each_function(program, &debug, offer, search);
	return err;
}

static int find(struct search *search, struct function_offsets *ret, struct error *error)
{
	const struct function_request *request = search->request;
	auto_elf_file struct elf_file program = { 0 };
	int err = elf_file_open(request->fd, &program);

	search->has_details =
		strcmp(function_spell(request->name, 0, &search->wanted),
		       function_spell(request->name, OMITS_DETAILS, &search->found)) != 0;
	function_spell(request->name, BARE, &search->bare);
	if (!buf_string(&search->bare))
		return fail_no_memory(error);
	if (!err)
		err = search_files(search, &program);
	if (err) {
		error_format(error, -err, "cannot read the symbols of %s", request->path);
		return is_shortage(err) ? err : -EINVAL;
	}
	if (search->is_out_of_memory || search->demangled.failed || search->wanted.failed ||
	    search->found.failed)
		return fail_no_memory(error);
	if (!search->matches.count)
		return refuse_absence(search, error);
	return check_matches(search, error) ?: add_offsets(search, &program.layout, ret, error);
}

int functions_find(const struct function_request *request, struct function_offsets *ret,
		   struct error *error)
{
	struct search search = { request, .rank = RANK_NONE, .nearest.wanted = request->name };
	int err = find(&search, ret, error);

	clear_matches(&search);
	array_deinit(&search.matches);
	buf_deinit(&search.bare);
	buf_deinit(&search.demangled);
	buf_deinit(&search.wanted);
	buf_deinit(&search.found);
	return err;
}
