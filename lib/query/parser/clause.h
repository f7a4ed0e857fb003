/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One KEY=VALUE of a path, and its key's row. Only this folder sees either: the lint checks that.
 */
#pragma once

#include "query/query.h"

/*
 * A path is parsed a directory at a time. So each clause starts with a copy of the query before
 * it, adds to that, and keeps the outer clause alive for the memory that the two share.
 */
struct clause {
	struct query query; /* of the path up to here */
	atomic_uint refs;
	struct clause *outer;
	unsigned int depth;
	const struct key *key;
	const char *text;
	const char *cgroup;  /* the path that its cgroup= or container= has found, or NULL */
	unsigned int traits; /* its key's, unless its value says otherwise */

	/* What it owns. If the arena fails, the clause does, so a parser need not check. */
	struct arena arena;
	struct filter *filter;
	const struct query *trigger;

	/* While it is parsed. */
	struct instance *instance; /* NULL for a mount option */
	size_t items_added;
};

/* Fills in the clause's query. It may cut up @value, and leaves in @error what it expected. */
typedef int value_parser(struct clause *clause, char *value, struct error *error);

struct key {
	const char *name; /* with its "=" */
	value_parser *parse;
	unsigned int traits; /* a mask of enum key_trait */

	/* For a key that only some files can honour: what they can do, and a hint for the others.
	 */
	enum file_ability needs;
	const char *advice;

	/* A word of start/ is parsed an item at a time. This gives the length of the first. */
	size_t (*item_len)(const char *list);
	/* Such a word is a mount option too, and has a line in --help. */
	const char *usage;
	const char *help;
	bool takes_one_value;
	const char *saved_advice; /* optional: why it is not for a saved trace */
};

/* Ends with a row that has no name. */
extern const struct key keys[];

static inline char *clause_copy(struct clause *clause, const char *text)
{
	return arena_copy(&clause->arena, text, strlen(text));
}

/*
 * Makes @list the clause's own, with room for one more item. @items points to the list's pointer.
 * False if out of memory.
 */
bool clause_reserve(struct clause *clause, void *items, size_t *capacity, size_t count,
		    size_t item_size);

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): items can be pointers. */

/* These add to a list of the clause's query, and leave the outer query's as it was. */
#define clause_insert(clause, list, index, ...)                                               \
	do {                                                                                  \
		size_t at_ = (index);                                                         \
                                                                                              \
		if (!clause_reserve(clause, &(list)->items, &(list)->capacity, (list)->count, \
				    sizeof(*(list)->items)))                                  \
			break;                                                                \
		memmove((list)->items + at_ + 1, (list)->items + at_,                         \
			((list)->count++ - at_) * sizeof(*(list)->items));                    \
		(list)->items[at_] = (__VA_ARGS__);                                           \
	} while (0)

#define clause_prepend(clause, list, ...) clause_insert(clause, list, 0, __VA_ARGS__)
#define clause_append(clause, list, ...) clause_insert(clause, list, (list)->count, __VA_ARGS__)

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

/* words.c */

/* Parses each item of a word of start/. @list is still percent-encoded. */
int word_parse(struct clause *clause, const char *list, struct error *error);

size_t word_item_len(const char *list);
size_t word_probe_len(const char *list);
size_t word_uprobe_len(const char *list);

value_parser word_follow, word_buffer, word_clock, word_stack, word_fields, word_kprobe,
	word_kretprobe, word_uprobe, word_uretprobe, word_function, word_graph, word_sample;
