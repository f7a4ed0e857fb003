// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/catalog.h"

#include <inttypes.h>

#include "decode/format/lexer.h"
#include "decode/format/program.h"

struct catalog *catalog_create(struct abi abi, struct error_log *log)
{
	struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (catalog) {
		catalog->abi = abi;
		catalog->listed_count = SIZE_MAX;
		catalog->log = log;
		pthread_mutex_init(&catalog->lock, NULL);
		pthread_mutex_init(&catalog->compile_lock, NULL);
	}
	return catalog;
}

/* NOLINTNEXTLINE(misc-no-recursion): a derived catalog has none of its own */
void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	catalog_destroy(catalog->derived);
	prototypes_destroy(catalog->prototypes);
	enums_destroy(catalog->enums);
	arena_deinit(&catalog->arena);
	arena_deinit(&catalog->programs);
	array_deinit(&catalog->types);
	free(catalog);
}

void catalog_use_btf(struct catalog *catalog, int fd)
{
	guard(&catalog->compile_lock);
	prototypes_destroy(catalog->prototypes);
	enums_destroy(catalog->enums);
	catalog->enums = enums_create(fd, catalog->log);
	catalog->prototypes = catalog->enums ? prototypes_create(fd) : NULL;
}

static void bind_id(struct catalog *catalog, uint16_t id, struct id_binding *binding)
{
	binding->older = catalog->by_id[id];
	if (binding->older)
		binding->since = ++catalog->generation;
	catalog->by_id[id] = binding;
}

static bool has_format(const struct id_binding *binding, const char *system, const char *format,
		       size_t len)
{
	return binding && binding->type.name && !strcmp(binding->type.system, system) &&
	       binding->type.format_len == MIN(len, FORMAT_MAX_SIZE) &&
	       !memcmp(binding->type.format, format, binding->type.format_len);
}

/* Makes room for one more type. The lock is held. */
static int create_binding(struct catalog *catalog, struct id_binding **ret, struct error *error)
{
	catalog->arena.failed = false;
	if (catalog->types.count == CATALOG_MAX_TYPES)
		return fail(error, -E2BIG, "there are over %d event formats", CATALOG_MAX_TYPES);
	*ret = arena_alloc(&catalog->arena, sizeof(**ret));
	if (!*ret || !array_reserve(&catalog->types, 1))
		return fail_no_memory(error);
	return 0;
}

static void publish(struct catalog *catalog, struct id_binding *binding,
		    const struct event_type **ret)
{
	binding->type.index = catalog->types.count;
	array_put(&catalog->types, &binding->type);
	if (binding->type.is_part)
		catalog->has_parts = true;
	if (binding->type.system && !strcmp(binding->type.system, POINTEE_SYSTEM))
		catalog->has_readings = true;
	bind_id(catalog, binding->type.id, binding);
	if (ret)
		*ret = &binding->type;
}

int catalog_add(struct catalog *catalog, const char *system, const char *format, size_t len,
		const struct event_type **ret, struct error *error)
{
	struct id_binding *binding;
	uint16_t id;
	int err;

	guard(&catalog->lock);
	if (format_find_id(format, len, &id) &&
	    has_format(catalog->by_id[id], system, format, len)) {
		if (ret)
			*ret = &catalog->by_id[id]->type;
		return 0;
	}
	err = create_binding(catalog, &binding, error);
	if (err)
		return err;
	err = event_type_parse(&binding->type, &catalog->arena, catalog->abi, system, format, len,
			       error);
	if (!err)
		publish(catalog, binding, ret);
	return err;
}

int catalog_add_built(struct catalog *catalog, const struct type_builder *builder, uint16_t id,
		      const struct event_type **ret, struct error *error)
{
	struct id_binding *binding;
	int err;

	guard(&catalog->lock);
	err = create_binding(catalog, &binding, error);
	if (err)
		return err;
	err = type_builder_finish(builder, id, &catalog->arena, &binding->type, error);
	if (!err)
		publish(catalog, binding, ret);
	return err;
}

/* @body is the builder's format, but for the name and the ID. */
static bool is_built_by(const struct event_type *type, const struct type_builder *builder,
			const struct buf *body)
{
	return type->format_len > body->len && !strcmp(type->call ?: "", builder->call ?: "") &&
	       event_type_is(type, builder->system, builder->name) &&
	       !memcmp(type->format + type->format_len - body->len, body->data, body->len);
}

int catalog_derive(struct catalog *catalog, const struct type_builder *builder,
		   const struct event_type **ret, struct error *error)
{
	auto_buf struct buf body = { 0 };

	type_builder_print(builder, &body);
	guard(&catalog->lock);
	if (!catalog->derived)
		catalog->derived = catalog_create(catalog->abi, catalog->log);
	if (!catalog->derived || body.failed)
		return fail_no_memory(error);
	array_for_each(type, &catalog->derived->types) {
		if (is_built_by(*type, builder, &body)) {
			*ret = *type;
			return 0;
		}
	}
	if (catalog->derived->types.count == UINT16_MAX)
		return fail(error, -E2BIG, "this mount has made %d types of span already",
			    UINT16_MAX);
	return catalog_add_built(catalog->derived, builder, catalog->derived->types.count + 1, ret,
				 error);
}

int catalog_add_unknown(struct catalog *catalog, uint16_t id)
{
	struct id_binding *binding;

	guard(&catalog->lock);
	if (catalog->by_id[id] && !catalog->by_id[id]->type.name)
		return 0;
	binding = arena_alloc(&catalog->arena, sizeof(*binding));
	if (!binding)
		return -ENOMEM;
	bind_id(catalog, id, binding);
	return 0;
}

uint32_t catalog_generation(const struct catalog *catalog)
{
	return catalog->generation;
}

void catalog_end_listing(struct catalog *catalog)
{
	guard(&catalog->lock);
	catalog->listed_count = catalog->types.count;
}

const struct event_type *catalog_type_at(struct catalog *catalog, uint32_t index)
{
	guard(&catalog->lock);
	return index < MIN(catalog->types.count, catalog->listed_count) ?
		       catalog->types.items[index] :
		       NULL;
}

struct program *catalog_compile(struct catalog *catalog, struct id_binding *binding)
{
	const struct event_type *type = &binding->type;
	struct program *program;

	guard(&catalog->compile_lock);
	program = binding->program ?: program_compile(&catalog->programs, type, catalog->enums);
	if (program && program->fallback)
		error_log_add(catalog->log, "event %s:%s prints as name=value: %s", type->system,
			      type->name, program->fallback);
	binding->program = program;
	return program;
}

/* Whether a word between these tokens could be an enum name, and not a field's or a function's. */
static bool stands_alone(const struct token *before, const struct token *after)
{
	return !token_is(before, "->") && !token_is(before, ".") && !token_is(after, "(") &&
	       !token_is(after, "->");
}

/* Up to the end of its ID line. Returns where it stopped. */
static const char *add_head(const struct event_type *type, uint16_t id, bool has_enums,
			    struct buf *out)
{
	const char *line = strstr(type->format, "\nID:");

	if (!line)
		return type->format;
	buf_add(out, type->format, line - type->format);
	buf_printf(out, "%s%u",
		   has_enums || type->has_resolved_enums ? RESOLVED_ENUMS_MARK : "\nID: ", id);
	return strchrnul(line + 1, '\n');
}

void catalog_portable_format(struct catalog *catalog, const struct event_type *type, uint16_t id,
			     struct buf *out)
{
	const char *copied;
	struct token before = token_at(type->abi, ""), token;

	/* Compiling looks the enum names up, which shows whether there is BTF. */
	catalog_program(catalog, type);
	guard(&catalog->compile_lock);
	copied = add_head(type, id, enums_are_known(catalog->enums), out);
	for (token = token_at(type->abi, type->print_format ? MAX(type->print_format, copied) : "");
	     token.kind != TOKEN_END;) {
		struct token after = token_after(type->abi, &token);
		auto_free char *name = strndup(token.text, token.len);
		struct c_type value_type;
		uint64_t value;

		if (token.kind == TOKEN_WORD && name && stands_alone(&before, &after) &&
		    !c_type_starts_with(token.text, token.len) && !event_type_field(type, name) &&
		    strcmp(name, "REC") != 0 &&
		    enums_find(catalog->enums, token.text, token.len, &value, &value_type)) {
			buf_add(out, copied, token.text - copied);
			if (value_type.is_signed)
				buf_printf(out, "%" PRId64, (int64_t)value);
			else
				buf_printf(out, "0x%" PRIx64, value);
			copied = token.text + token.len;
		}
		before = token;
		token = after;
	}
	buf_add(out, copied, type->format + type->format_len - copied);
}
