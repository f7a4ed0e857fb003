// SPDX-License-Identifier: LGPL-2.1-or-later
#include "node.h"

#include <search.h>

/* The kernel keeps directories until memory is short, and a script may use a view a second. */
#define MAX_CACHED_VIEWS 4096

static int compare_ids(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static int compare_names(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void destroy(void *context)
{
	struct node *node = context;

	place_deinit(&node->place);
	free(node->name);
	free(node);
}

static void keep(void *node)
{
}

/* Takes @place, even on failure. */
static struct node *create(struct node_table *table, struct place place, uint64_t inode)
{
	struct node *node = calloc(1, sizeof(*node));

	if (!node) {
		place_deinit(&place);
		return NULL;
	}
	*node = (struct node){ .id = ++table->last_id,
			       .lookups = 1,
			       .inode = inode,
			       .place = place,
			       .size = PLACEHOLDER_SIZE };
	if (tsearch(node, &table->by_id, compare_ids))
		return node;
	destroy(node);
	return NULL;
}

int node_table_init(struct node_table *table, struct instance *root)
{
	*table = (struct node_table){ .last_id = FUSE_ROOT_ID - 1 };
	TAILQ_INIT(&table->views);
	return create(table, place_root(root), FUSE_ROOT_ID) ? 0 : -ENOMEM;
}

void node_table_deinit(struct node_table *table)
{
	tdestroy(table->by_name, keep);
	tdestroy(table->by_id, destroy);
}

static struct node **find(const struct node_table *table, fuse_ino_t id)
{
	return tfind(&(struct node){ .id = id }, &table->by_id, compare_ids);
}

struct node *node_of(const struct node_table *table, fuse_ino_t id)
{
	return *find(table, id);
}

uint64_t node_child_inode(uint64_t parent_inode, const char *name)
{
	uint64_t hash = parent_inode;

	for (; *name; name++)
		hash = ((hash ^ hash >> 32) + (uint8_t)*name) * HASH_MULTIPLIER;
	return hash >> 1 | 2;
}

void node_unlist_view(struct node_table *table, struct node *node)
{
	if (!node->is_listed_view)
		return;
	TAILQ_REMOVE(&table->views, node, link);
	table->view_count--;
	node->is_listed_view = false;
}

static void note_use(struct node_table *table, struct node *node, const struct node *parent)
{
	node_unlist_view(table, node);
	node->is_listed_view = node->is_link || node->place.kind == parent->place.kind;
	if (node->is_listed_view) {
		TAILQ_INSERT_TAIL(&table->views, node, link);
		table->view_count++;
		node->used_at = ++table->uses;
	}
}

static void hide(struct node_table *table, struct node *node)
{
	if (node->is_findable)
		tdelete(node, &table->by_name, compare_names);
	node->is_findable = false;
}

static int look_up_directory(struct node_table *table, const struct node *parent, const char *name,
			     struct node **ret, struct error *error)
{
	struct node key = { .parent = parent->id, .name = (char *)name };
	struct node **found = tfind(&key, &table->by_name, compare_names),
		    *node = found ? *found : NULL;
	struct place place;
	int err;

	/* Only an instance can go away, or be replaced by another of its name. */
	if (!node || parent->place.kind == PLACE_INSTANCE_LIST) {
		err = place_enter(&parent->place, name, &place, error);
		if (err)
			return err;
		if (node && node->place.instance != place.instance)
			hide(table, take_ptr(node));
		if (node)
			place_deinit(&place);
	}
	if (node) {
		node->lookups++;
	} else {
		node = create(table, place, node_child_inode(parent->inode, name));
		if (!node)
			return fail_no_memory(error);
		node->parent = parent->id;
		node->is_link = parent->place.kind == PLACE_LINKS;
		node->name = strdup(name);
		node->is_findable = node->name && tsearch(node, &table->by_name, compare_names);
		if (!node->is_findable) {
			node_forget(table, node, 1);
			return fail_no_memory(error);
		}
	}
	note_use(table, node, parent);
	*ret = node;
	return 0;
}

static uint64_t measure(const struct file_type *type, const struct place *place)
{
	auto_buf struct buf text = { 0 };

	if (type->print(&(struct file_request){ .place = place }, &text, NULL) || text.failed)
		return PLACEHOLDER_SIZE;
	return text.len;
}

int node_look_up(struct node_table *table, const struct node *parent, const char *name,
		 struct node **ret, struct error *error)
{
	const struct file_type *type = file_type_find(&parent->place, name);

	if (!type)
		return look_up_directory(table, parent, name, ret, error);
	*ret = create(table, place_copy(&parent->place), node_child_inode(parent->inode, name));
	if (!*ret)
		return fail_no_memory(error);
	(*ret)->type = type;
	if (type->is_at_hand)
		(*ret)->size = measure(type, &parent->place);
	return 0;
}

void node_forget(struct node_table *table, struct node *node, uint64_t count)
{
	node->lookups -= MIN(count, node->lookups);
	if (node->lookups || node->id == FUSE_ROOT_ID)
		return;
	hide(table, node);
	node_unlist_view(table, node);
	tdelete(node, &table->by_id, compare_ids);
	destroy(node);
}

struct inode_search {
	struct node_table *table;
	const uint64_t *inodes;
	size_t count;
};

static int compare_inodes(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static void use_if_sought(const void *slot, VISIT visit, void *context)
{
	const struct inode_search *search = context;
	struct node *node = *(struct node *const *)slot, **parent;

	if ((visit != postorder && visit != leaf) ||
	    !bsearch(&node->inode, search->inodes, search->count, sizeof(uint64_t), compare_inodes))
		return;
	for (; (parent = find(search->table, node->parent)); node = *parent)
		note_use(search->table, node, *parent);
}

void node_use_inodes(struct node_table *table, uint64_t *inodes, size_t count)
{
	if (!count)
		return;
	qsort(inodes, count, sizeof(*inodes), compare_inodes);
	twalk_r(table->by_name, use_if_sought, &(struct inode_search){ table, inodes, count });
}

struct node *node_surplus(const struct node_table *table)
{
	return table->view_count > MAX_CACHED_VIEWS ? TAILQ_FIRST(&table->views) : NULL;
}
