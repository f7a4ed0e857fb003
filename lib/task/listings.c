// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/listings.h"

#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "base/parse.h"

static const char *const kind_names[TABLE_KIND_COUNT] = { "files", "directory" };

struct fd_listing *fd_listing_create(enum table_kind kind)
{
	struct fd_listing *listing = malloc(sizeof(*listing));

	if (listing)
		*listing = (struct fd_listing){ 1, .kind = kind };
	return listing;
}

struct fd_listing *fd_listing_ref(struct fd_listing *listing)
{
	listing->refs++;
	return listing;
}

void fd_listing_unref(struct fd_listing *listing)
{
	if (!listing || --listing->refs)
		return;
	array_deinit(&listing->users);
	array_deinit(&listing->descriptors);
	buf_deinit(&listing->names);
	free(listing);
}

void fd_listings_deinit(struct fd_listings *listings)
{
	array_for_each(listing, listings)
		fd_listing_unref(*listing);
	array_deinit(listings);
}

void fd_listing_add_user(struct fd_listing *listing, int32_t pid)
{
	listing->names.failed |= !array_add(&listing->users, pid);
}

void fd_listing_add(struct fd_listing *listing, int32_t number, unsigned int flags,
		    const char *name)
{
	struct listed_descriptor descriptor = { number, flags, listing->names.len };

	buf_add(&listing->names, name, strlen(name) + 1);
	listing->names.failed |= !array_add(&listing->descriptors, descriptor);
}

size_t fd_listing_size(const struct fd_listing *listing)
{
	return sizeof(*listing) + listing->users.capacity * sizeof(*listing->users.items) +
	       listing->descriptors.capacity * sizeof(*listing->descriptors.items) +
	       listing->names.capacity;
}

void fd_listing_print(const struct fd_listing *listing, const char *prefix, struct buf *out)
{
	buf_printf(out, "%s%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %u %zu", prefix,
		   kind_names[listing->kind], listing->since, listing->read_at, listing->until,
		   listing->flags, listing->users.count);
	array_for_each(pid, &listing->users)
		buf_printf(out, " %" PRId32, *pid);
	array_for_each(descriptor, &listing->descriptors) {
		const char *name = listed_name(listing, descriptor);

		buf_printf(out, " %" PRId32 " %u ", descriptor->number, descriptor->flags);
		escape_word(out, name, strlen(name));
	}
	buf_add_char(out, '\n');
}

static bool take_number(char **line, uint64_t limit, uint64_t *ret)
{
	return *line && parse_number(strsep(line, " "), ret) && *ret <= limit;
}

static bool parse_heading(char **line, struct fd_listing *listing)
{
	uint64_t flags, count, pid;

	if (!take_number(line, INT64_MAX, &listing->since) ||
	    !take_number(line, INT64_MAX, &listing->read_at) ||
	    !take_number(line, INT64_MAX, &listing->until) ||
	    !take_number(line, UINT32_MAX, &flags) || !take_number(line, PID_LIMIT, &count))
		return false;
	listing->flags = flags;
	while (count--) {
		if (!take_number(line, PID_LIMIT - 1, &pid))
			return false;
		fd_listing_add_user(listing, (int32_t)pid);
	}
	return listing->since <= listing->read_at && listing->read_at <= listing->until;
}

static bool parse_descriptors(char *line, struct fd_listing *listing)
{
	while (line) {
		uint64_t number, flags;
		char *name;

		if (!take_number(&line, DESCRIPTOR_LIMIT - 1, &number) ||
		    !take_number(&line, UINT32_MAX, &flags) || !line)
			return false;
		name = strsep(&line, " ");
		unescape_word(name);
		fd_listing_add(listing, (int32_t)number, flags, name);
	}
	return true;
}

int fd_listing_parse(char *line, struct fd_listing **ret)
{
	*ret = NULL;
	for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
		const char *rest = skip_prefix(line, kind_names[kind]);

		if (!rest || *rest != ' ')
			continue;
		line += rest + 1 - line;
		*ret = fd_listing_create(kind);
		if (!*ret)
			return -ENOMEM;
		if (!parse_heading(&line, *ret) || !parse_descriptors(line, *ret))
			fd_listing_unref(take_ptr(*ret));
		break;
	}
	return 0;
}
