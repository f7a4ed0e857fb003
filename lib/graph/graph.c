// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A leaf is an entry whose next record on its CPU is its exit. The reader looks ahead to that
 * record, so no line waits for a later batch. It sees even records that the view leaves out, so a
 * view never makes a leaf of a function that called others.
 */
#include "graph/graph.h"

#include "graph/functions.h"
#include "graph/margin.h"
#include "sink/text.h"

/* Deeper than this, the kernel never names a closing brace. */
#define MATCHED_DEPTHS 50

/* What the lines so far have said of one CPU. */
struct cpu_graph {
	struct margin margin;
	bool has_task;
	struct task task;
	int depth; /* of the innermost function that is open */
	uint64_t open_functions[MATCHED_DEPTHS];
	bool is_in_leaf;
	struct position leaf_exit; /* this exit has been printed already, with its entry */
};

struct graph {
	uint32_t last_cpu;
	struct call_formats formats;
	struct functions functions;
	struct cpu_graph *cpus[]; /* each is made when it is first met */
};

/* One record, and where its lines go. */
struct line {
	struct graph *graph;
	struct cpu_graph *cpu;
	const struct render_job *job;
	struct item item;
	struct record record;
	struct call call;
	struct buf *out;
};

static void note_task(const struct line *line)
{
	const struct task *task = item_task(line->item);
	struct cpu_graph *cpu = line->cpu;

	if (cpu->has_task && cpu->task.pid != task->pid)
		margin_add_switch(&cpu->margin, &cpu->task, task, line->out);
	cpu->task = *task;
	cpu->has_task = true;
}

static void note_call(struct cpu_graph *cpu, const struct call *call, bool is_open)
{
	cpu->depth = is_open ? call->depth : call->depth - 1;
	if (call->depth < MATCHED_DEPTHS)
		cpu->open_functions[call->depth] = is_open ? call->function : 0;
}

static void mark_interrupt(const struct line *line, enum call_kind kind)
{
	if (functions_is_handler(&line->graph->functions, line->call.function, line->out))
		margin_add_arrow(&line->cpu->margin, kind, line->out);
}

static bool find_leaf_exit(const struct line *line, struct call *exit)
{
	struct item next = line->item;
	struct record record;

	if (!next_in_stream(line->job->batch, &next))
		return false;
	record = item_record(next);
	*exit = call_of(&line->graph->formats, &record);
	if (exit->kind != CALL_EXIT || exit->function != line->call.function ||
	    item_task(next)->pid != item_task(line->item)->pid)
		return false;
	line->cpu->leaf_exit = position_of(next);
	return true;
}

static void add_entry(const struct line *line)
{
	struct functions *functions = &line->graph->functions;
	const struct call *entry = &line->call;
	struct buf *out = line->out;
	struct call exit;
	bool is_leaf = line->cpu->is_in_leaf = find_leaf_exit(line, &exit);

	note_task(line);
	note_call(line->cpu, entry, !is_leaf);
	mark_interrupt(line, CALL_ENTRY);
	margin_start_line(&line->cpu->margin, is_leaf ? &exit : NULL, entry->depth, out);
	functions_add_name(functions, entry->function, out);
	buf_add_char(out, '(');
	if (entry->has_arguments)
		printer_print_arguments(line->job->printer, &line->record, entry->function, out);
	buf_add_str(out, is_leaf ? ");" : ") {");
	if (entry->caller) {
		buf_add_str(out, " /* <-");
		functions_add_place(functions, entry->caller, out);
		buf_add_str(out, " */");
	}
	buf_add_char(out, '\n');
	if (is_leaf)
		mark_interrupt(line, CALL_EXIT);
}

static void add_exit(const struct line *line)
{
	const struct call *exit = &line->call;
	struct cpu_graph *cpu = line->cpu;
	struct buf *out = line->out;

	if (cpu->is_in_leaf && !position_compare(cpu->leaf_exit, position_of(line->item)))
		return;
	note_task(line);
	margin_start_line(&cpu->margin, exit, exit->depth, out);
	if (exit->depth >= MATCHED_DEPTHS || cpu->open_functions[exit->depth] == exit->function) {
		buf_add_str(out, "}\n");
	} else {
		buf_add_str(out, "} /* ");
		functions_add_name(&line->graph->functions, exit->function, out);
		buf_add_str(out, " */\n");
	}
	note_call(cpu, exit, false);
	mark_interrupt(line, CALL_EXIT);
}

/*
 * Removes the "function: " that starts a message. A symbol has no space, so the first ": " ends it.
 */
static void drop_writer(struct buf *out, size_t start)
{
	const char *colon =
		out->failed ? NULL : memmem(out->data + start, out->len - start, ": ", 2);

	if (!colon)
		return;
	out->len -= colon + 2 - (out->data + start);
	memmove(out->data + start, colon + 2, out->len - start);
}

static void add_comment(const struct line *line)
{
	int depth = line->cpu->depth;
	struct buf *out = line->out;
	size_t start;

	note_task(line);
	/* The kernel does not indent the comments of an outermost function. */
	margin_start_line(&line->cpu->margin, NULL, depth > 0 ? depth + 1 : 0, out);
	buf_add_str(out, "/* ");
	start = out->len;
	printer_print(line->job->printer, &line->record, PRINT_USUAL_NAME, out);
	if (line->call.kind == CALL_MESSAGE)
		drop_writer(out, start);
	buf_add_str(out, " */\n");
}

static void add_plain_line(const struct line *line, struct prefix_cache *prefixes)
{
	text_add_prefix(prefixes, line->item, line->out);
	printer_print(line->job->printer, &line->record, PRINT_USUAL_NAME, line->out);
	buf_add_char(line->out, '\n');
}

/* After a gap, a closing brace may belong to another call than the open one, so each is named. */
static void add_gap(const struct line *line)
{
	if (line->item.block->origin.kind == STREAM_RING) {
		memset(line->cpu->open_functions, 0, sizeof(line->cpu->open_functions));
		line->cpu->depth = 0;
	}
	text_add_gap(line->item, line->out);
}

static void add_item(struct line *line, struct prefix_cache *prefixes)
{
	if (unlikely(entry_is_gap(line->item.entry))) {
		add_gap(line);
		return;
	}
	line->record = item_record_to_print(line->item, line->job->printer);
	line->call = call_of(&line->graph->formats, &line->record);
	if (line->call.kind == CALL_ENTRY)
		add_entry(line);
	else if (line->call.kind == CALL_EXIT)
		add_exit(line);
	else if (line->call.kind == CALL_LINE)
		add_plain_line(line, prefixes);
	else
		add_comment(line);
}

/* NULL if out of memory. */
static struct cpu_graph *find_cpu(struct graph *graph, uint32_t number)
{
	struct cpu_graph **cpu = &graph->cpus[number];

	if (unlikely(!*cpu) && (*cpu = calloc(1, sizeof(**cpu))))
		(*cpu)->margin = margin_of(number, graph->last_cpu);
	return *cpu;
}

static void render(const struct render_job *job, struct buf *out)
{
	struct wall_printer wall = { .wall = job->wall };
	struct prefix_cache prefixes = { .symtab = job->batch->symtab,
					 .wall = job->wall ? &wall : NULL };
	struct line line = { .graph = job->state, .job = job, .out = out };

	if (job->batch->count)
		functions_use(&line.graph->functions, job->layout->abi, job->batch->symtab);
	array_for_each(item, job->batch) {
		line.item = *item;
		line.cpu = find_cpu(line.graph, item->block->origin.cpu);
		if (!line.cpu) {
			out->failed = true;
			return;
		}
		add_item(&line, &prefixes);
	}
}

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	uint32_t last_cpu = 0;
	struct graph *graph;

	for_each_cpu(cpu, &reader_instance(reader)->cpus)
		last_cpu = cpu;
	graph = calloc(1, sizeof(*graph) + (last_cpu + 1) * sizeof(struct cpu_graph *));
	if (!graph)
		return fail_no_memory(error);
	graph->last_cpu = last_cpu;
	*ret = graph;
	return 0;
}

static void destroy(void *state)
{
	struct graph *graph = state;

	for (uint32_t cpu = 0; cpu <= graph->last_cpu; cpu++)
		free(graph->cpus[cpu]);
	functions_deinit(&graph->functions);
	free(graph);
}

static void begin(void *state, struct buf *head)
{
	margin_add_titles(head);
}

const struct sink graph_sink = { .reader_flags = READER_LOOKS_AHEAD,
				 .is_ordered = true,
				 .stacks = STACKS_AS_LINES,
				 .start = start,
				 .destroy = destroy,
				 .begin = begin,
				 .render = render };
