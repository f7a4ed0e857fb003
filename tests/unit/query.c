// SPDX-License-Identifier: LGPL-2.1-or-later
/* From a path or a mount's options to the fields of a query. */
#include "lib/fake_source.h"
#include "tree/refusal.h"
#include "unit.h"

static struct fake_source *fake;

static int set_up(void **state)
{
	fake = fake_source_create(4, false);
	fake_add_ticks(fake, 4);
	return 0;
}

static int tear_down(void **state)
{
	source_destroy(&fake->source);
	return 0;
}

static void assert_list(const struct string_list *list, const char *expected)
{
	auto_buf struct buf text = { 0 };

	array_for_each(item, list)
		buf_printf(&text, "%s%s", text.len ? "," : "", *item);
	assert_string_equal(buf_string(&text), expected);
}

static void a_repeated_key_narrows_or_replaces(void **state)
{
	const struct query *query = fake_query(
		fake,
		"cpu=0-2/top=9/last=3/for=2s/by=a,b/fields=c/pid=1,2/value=d/every=1s/cpu=1-3/top=4/last=7/for=5s/by=e/fields=f,g/pid=2/value=h/every=2s");

	assert_int_equal(cpu_set_count(query->cpus), 2);
	assert_int_equal(query->top, 4);
	assert_int_equal(query->last_count, 3);
	assert_int_equal(query->duration, 2 * SEC);
	assert_int_equal(query->pids.count, 2);
	assert_string_equal(query->pids.items->written, "pid=2");
	assert_list(&query->by, "a,b,e");
	assert_list(&query->fields, "f,g");
	assert_string_equal(query->value, "h");
	assert_int_equal(query->every, 2 * SEC);
	query_unref(query);
}

/* Directories below one view share its memory, and outlive it. */
static void narrowing_leaves_other_queries_as_they_were(void **state)
{
	const struct query *outer = fake_query(fake, "by=a,b/value=v/filter=x>1");
	const struct query *left = query_ref(outer), *right = query_ref(outer);

	assert_false(query_narrow(&left, &fake->root, "by=c", NULL));
	assert_false(query_narrow(&right, &fake->root, "by=d", NULL));
	assert_false(query_narrow(&right, &fake->root, "value=w", NULL));
	assert_int_equal(query_narrow(&right, &fake->root, "pid=1,x", NULL), -EINVAL);
	assert_list(&outer->by, "a,b");
	assert_int_equal(outer->names.count, 4);
	query_unref(outer);
	assert_list(&left->by, "a,b,c");
	assert_true(query_uses_name(left, "v", NAME_IN_VALUE));
	query_unref(left);
	assert_list(&right->by, "a,b,d");
	assert_int_equal(right->pids.count, 0);
	assert_string_equal(right->path, "by=a,b/value=v/filter=x>1/by=d/value=w/");
	query_unref(right);
}

static void it_says_which_names_the_path_uses(void **state)
{
	static const struct {
		const char *name;
		unsigned int uses;
	} cases[] = {
		{ "a", NAME_IN_BY | NAME_IN_FILTER },
		{ "size", NAME_IN_VALUE },
		{ "c", NAME_IN_FIELDS },
		{ "d", NAME_IN_FILTER },
		{ "e", NAME_IN_TRIGGER },
		{ "replaced", 0 },
		{ "s", 0 },
	};
	const struct query *query = fake_query(
		fake,
		"by=A.hex/value=replaced/fields=replaced/value=size.log2/fields=c/filter=a>1||!(d==2)/when=tick if e>1");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (unsigned int use = 1; use & NAME_ANYWHERE; use <<= 1)
			assert_int_equal(query_uses_name(query, cases[i].name, use),
					 !!(cases[i].uses & use));
	query_unref(query);
}

static void a_trigger_heeds_tasks_cpus_and_since(void **state)
{
	const struct query *query = fake_query(
		fake, "pid=1/filter=value>1/since=2/when=tick if value==3/since=now/cpu=1/until=9");
	const struct query *trigger;

	assert_false(query_of_trigger(query, &fake->root, &trigger, NULL));
	assert_string_equal(trigger->path, "event=tick/filter=value==3/pid=1/since=2/cpu=1/");
	query_unref(query);
	query_unref(trigger);
}

static const char *refusal_of(const char *path)
{
	static struct error error;
	struct place root = place_root(&fake->root), place;
	const struct file_type *type;

	*error.message = '\0';
	if (!path_find_file(&root, path, &place, &type, &error)) {
		file_refuses(type, &place, false, &error);
		place_deinit(&place);
	}
	place_deinit(&root);
	return error.message;
}

static void ended_is_yes_or_no_and_needs_spans(void **state)
{
	static const char *const paths[] = { "span=irq", "span=irq/ended=yes",
					     "ended=No/span=irq" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const struct query *query = fake_query(fake, paths[i]);

		assert_int_equal(query->wants_open_spans, i == 2);
		query_unref(query);
	}
	assert_string_equal(refusal_of("ended=no/span=irq/history"), "");
	assert_contains(refusal_of("ended=0/span=irq/history"), "view 'ended=0': expected no,");
	assert_contains(refusal_of("ended=no/history"), "ended=no chooses among spans: add span=");
	assert_contains(refusal_of("ended=yes/summary"), "add span=");
}

static void mount_options_go_through_the_same_keys(void **state)
{
	static const char *const options[] = { "kprobe=b x=%di+a", "follow=7+8", "kprobe=a",
					       "uretprobe=%2Fbin%2Fsh:main", "buffer=1M" };
	const struct query *query = empty_query;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		assert_false(query_add_option(&query, options[i], NULL));
	assert_int_equal(query->probes.count, 3);
	assert_string_equal(query->probes.items[0].arguments, "x=%di");
	assert_string_equal(query->probes.items[2].file, "/bin/sh");
	assert_true(query->probes.items[2].is_return);
	assert_int_equal(query->followed.count, 2);
	assert_int_equal(query_add_option(&query, "buffer=2M", &error), -EINVAL);
	assert_string_equal(error.message,
			    "buffer=2M: a trace has one size of buffer: leave out the other");
	assert_int_equal(query->buffer_size, MIB);
	assert_int_equal(query_add_option(&query, "pid=1", NULL), -ENOENT);
	query_unref(query);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_repeated_key_narrows_or_replaces),
		cmocka_unit_test(narrowing_leaves_other_queries_as_they_were),
		cmocka_unit_test(it_says_which_names_the_path_uses),
		cmocka_unit_test(a_trigger_heeds_tasks_cpus_and_since),
		cmocka_unit_test(ended_is_yes_or_no_and_needs_spans),
		cmocka_unit_test(mount_options_go_through_the_same_keys),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
