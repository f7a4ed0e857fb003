// SPDX-License-Identifier: LGPL-2.1-or-later
/* The evaluator and the JSON writer, on any record of a real kernel's types and some odder ones. */
#include "fuzz.h"
#include "source/open.h"

/* clang-format off */
static const char every_conversion[] = "name: odd\nID: 2\n" COMMON_FIELDS
	FIELD("int a", 8, 4, 1)			FIELD("int b", 12, 4, 1)
	FIELD("__data_loc u8[] d", 16, 4, 0)	FIELD("__rel_loc char[] r", 20, 4, 0)
	FIELD("u8 x[28]", 24, 28, 0)
	"print fmt: \"%*ph %*pb %*pbl %pISpfsc %pI6c %pU %pM %*.*s %*.*d %pe %pB %c %s %s %s %d\", "
	"REC->a, REC->x, REC->a, __get_dynamic_array(d), REC->b, REC->x, REC->x, REC->x, "
	"REC->x + REC->a, &REC->x[REC->b], REC->a, REC->b, __get_rel_str(r), REC->b, REC->a, "
	"REC->a / REC->b, REC->a, REC->a % REC->b, REC->x[REC->a], __get_bitmask(d), "
	"__print_array(REC->x, REC->a, REC->b), __print_hex(REC->x, REC->a), REC->a << REC->b";

static const char bprint[] = "name: bprint\nID: 3\n" COMMON_FIELDS
	FIELD("unsigned long ip", 8, 8, 0)	FIELD("const char * fmt", 16, 8, 0)
	FIELD("u32 buf[]", 24, 0, 0)
	"print fmt: \"\"";
/* clang-format on */

static struct source *source;
static struct kernel *kernel;
static uint32_t type_count;

static void set_up(void)
{
	const struct event_type *type;

	require(!source_open(FIXTURES "/capture", NULL, NULL, &source, NULL));
	kernel = kernel_create(source->abi, FUZZ_KALLSYMS,
			       "0x0 : \"%c%hd%*.*s%llu%pS%pI4%*d%s\\n\"\n0x1 : \"%\"\n");
	for (uint32_t i = 0; (type = catalog_type_at(source->catalog, i)); i++)
		require(!catalog_add(kernel->catalog, type->system, type->format, type->format_len,
				     NULL, NULL));
	require(!catalog_add(kernel->catalog, "x", every_conversion, strlen(every_conversion), NULL,
			     NULL));
	require(!catalog_add(kernel->catalog, "ftrace", bprint, strlen(bprint), NULL, NULL));
	while (catalog_type_at(kernel->catalog, type_count))
		type_count++;
}

/* The second time puts the record in the cache, and the third finds it there. */
static void render_and_measure(render_fn *render, struct render_job job)
{
	uint64_t len = 0;

	job.is_measuring = true;
	job.unwritten = &len;
	buf_clear(&kernel->text);
	render(&job, &kernel->text);
	len += kernel->text.len;

	job.is_measuring = false;
	for (int i = 0; i < 2; i++) {
		buf_clear(&kernel->text);
		render(&job, &kernel->text);
		require(kernel->text.len == len);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free uint8_t *record = calloc(1, size + RECORD_SLACK);
	struct block_entry entry = { .size = size };
	struct task task = { 1, .name = "task" };
	struct block block = {
		.entry_count = 1, .entries = &entry, .tasks = &task, .data = record
	};
	struct batch batch = { &(struct item){ &block, &entry }, .count = 1 };
	struct render_job job = { .batch = &batch };

	if (!kernel)
		set_up();
	if (size < RECORD_MIN_PAYLOAD || size > UINT16_MAX || !record)
		return 0;
	block.abi = source->abi;
	block.catalog = kernel->catalog;
	block.generation = UINT32_MAX;
	batch.symtab = kernel->symtab;
	job.printer = kernel->printer;
	memcpy(record, data, size);
	store_u16(block.abi, record, catalog_type_at(kernel->catalog, *data % type_count)->id);

	render_and_measure(render_text, job);
	require_harmless(&kernel->text);
	render_and_measure(render_json, job);
	require(memchr(kernel->text.data, '\n', kernel->text.len) ==
		kernel->text.data + kernel->text.len - 1);
	return 0;
}
