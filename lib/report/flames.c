// SPDX-License-Identifier: LGPL-2.1-or-later
#include "report/flames.h"

#include "report/labels.h"

/*
 * A path is a row's labels as one string: for each, one of these two letters, its name and a
 * newline. No name has a byte as low as a newline, so sorting paths brings together those that
 * start with the same frames.
 */
#define KEY_FRAME 'k'
#define STACK_FRAME 's'

struct path {
	size_t offset; /* in the names */
	const struct row *row;
	size_t depth;
	size_t shared_depth; /* with the path before it */
};

struct paths {
	ARRAY_OF(struct path);
};

double flame_share(const struct flames *flames, const struct flame *flame)
{
	return wide_to_double(flame->weight) / wide_to_double(flames->whole.weight);
}

static void add_row(struct flame *flame, const struct row *row, enum stats_detail detail)
{
	flame->count += row->stats->count;
	flame->weight = wide_sum(flame->weight, stats_weight(row->stats, detail));
}

static int add_path(struct flames *flames, const struct row *row, const struct labels *labels,
		    struct paths *paths)
{
	struct path path = { flames->names.len, row, MIN(labels->count, FLAMES_MAX_DEPTH), 0 };

	flames->has_hidden |= path.depth < labels->count;
	for (size_t i = 0; i < path.depth; i++) {
		buf_add_char(&flames->names,
			     labels->items[i].is_of_stack ? STACK_FRAME : KEY_FRAME);
		flames->has_stacks |= labels->items[i].is_of_stack;
		label_add_name(row, labels->items[i].name, "", &flames->names);
		buf_add_char(&flames->names, '\n');
	}
	buf_add_char(&flames->names, '\0');
	return !flames->names.failed && array_add(paths, path) ? 0 : -ENOMEM;
}

static int compare_paths(const void *left, const void *right, void *names)
{
	const struct path *a = left, *b = right;

	return strcmp((char *)names + a->offset, (char *)names + b->offset);
}

static size_t count_shared_frames(const char *a, const char *b)
{
	size_t count = 0;

	for (; *a && *a == *b; a++, b++)
		count += *a == '\n';
	return count;
}

static int list_paths(struct flames *flames, const struct report *report, struct paths *paths)
{
	auto_array struct labels labels = { 0 };

	array_for_each(row, report->table) {
		int err;

		if (row_weight(report->table, row).high < 0) {
			flames->negative_count++;
			continue;
		}
		add_row(&flames->whole, row, report->grouping->detail);
		err = labels_of_row(report->table, row, &labels);
		if (!err)
			err = add_path(flames, row, &labels, paths);
		if (err)
			return err;
	}
	if (paths->count)
		qsort_r(paths->items, paths->count, sizeof(*paths->items), compare_paths,
			flames->names.data);
	for (size_t i = 1; i < paths->count; i++)
		paths->items[i].shared_depth =
			count_shared_frames(flames->names.data + paths->items[i - 1].offset,
					    flames->names.data + paths->items[i].offset);
	return 0;
}

/* The frames of the latest path, to which later ones may yet add. */
struct walk {
	struct flames *flames;
	double least_share;
	struct flame open[FLAMES_MAX_DEPTH];
	size_t depth;
	struct flame passed;
};

/* It needs no memory, and stops adding once there are too many. */
static void close_frames(struct walk *walk, size_t depth)
{
	struct flames *flames = walk->flames;

	for (; walk->depth > depth; walk->depth--) {
		const struct flame *flame = &walk->open[walk->depth - 1];

		if (flame_share(flames, flame) < walk->least_share) {
			flames->has_hidden |= flame->weight.low || flame->weight.high;
		} else if (flames->count <= FLAMES_MAX) {
			array_put(flames, *flame);
			flames->depth = MAX(flames->depth, flame->depth);
		}
	}
}

static void walk_path(struct walk *walk, const struct path *path, enum stats_detail detail)
{
	const char *text = walk->flames->names.data + path->offset;

	close_frames(walk, path->shared_depth);
	for (size_t i = 0; i < path->depth; i++) {
		const char *end = strchr(text, '\n');

		if (i >= walk->depth)
			walk->open[i] =
				(struct flame){ .name = { text + 1, end - text - 1 },
						.is_of_stack = *text == STACK_FRAME,
						.depth = i + 1,
						.start = flame_share(walk->flames, &walk->passed) };
		add_row(&walk->open[i], path->row, detail);
		text = end + 1;
	}
	walk->depth = path->depth;
	add_row(&walk->passed, path->row, detail);
}

int flames_lay_out(struct flames *flames, const struct report *report, double least_share)
{
	auto_array struct paths paths = { 0 };

	flames->whole.name = (struct text){ "all", strlen("all") };
	if (list_paths(flames, report, &paths) || !array_reserve(flames, FLAMES_MAX + 1))
		return -ENOMEM;
	if (!flames->whole.weight.low && !flames->whole.weight.high)
		return 0;
	do {
		struct walk walk = { .flames = flames, .least_share = least_share };

		flames->count = flames->depth = 0;
		array_for_each(path, &paths)
			walk_path(&walk, path, report->grouping->detail);
		close_frames(&walk, 0);
		least_share *= 2;
	} while (flames->count > FLAMES_MAX);
	return 0;
}

void flames_deinit(struct flames *flames)
{
	array_deinit(flames);
	buf_deinit(&flames->names);
}
