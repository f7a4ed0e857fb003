// SPDX-License-Identifier: LGPL-2.1-or-later
/* The numbers are those of protos/perfetto/trace/ftrace/ in Perfetto's source. */
#include "export/perfetto_event.h"

#include <ctype.h>

#include "base/parse.h"
#include "base/protobuf.h"
#include "decode/format/program.h"

/* Only interrupts, stacks, and tasks that preempt it can come between the two events of a call. */
#define MAX_TWIN_DISTANCE 64

enum {
	BUNDLE_EVENT = 2
};
enum {
	EVENT_TIME = 1,
	EVENT_PID = 2,
	EVENT_PRINT = 3,
	EVENT_GENERIC = 327,
	EVENT_SYS_ENTER = 329,
	EVENT_SYS_EXIT = 330
};
enum {
	SYSCALL_NUMBER = 1,
	SYSCALL_VALUES = 2
};
enum {
	GENERIC_NAME = 1,
	GENERIC_FIELD = 2
};
enum {
	FIELD_NAME = 1,
	FIELD_TEXT = 3,
	FIELD_SIGNED = 4,
	FIELD_UNSIGNED = 5
};
enum {
	INTERNED_SYMBOL = 26,
	SYMBOL_ID = 1,
	SYMBOL_NAME = 2
};

/* The events that Perfetto makes tracks of. Their fields are numbered from 1. */
static const struct perfetto_message {
	const char *system;
	const char *name;
	uint16_t number;
	const char *fields[PERFETTO_MAX_FIELDS];
} messages[] = {
	{ "ftrace", "print", EVENT_PRINT, { "ip", "buf" } },
	{ "ftrace", "funcgraph_entry", 437, { "depth", "func" } },
	{ "ftrace", "fgraph_retaddr_entry", 437, { "depth", "func" } },
	{ "ftrace", "funcgraph_exit", 438, { "calltime", "depth", "func", "overrun", "rettime" } },
	{ "sched",
	  "sched_switch",
	  4,
	  { "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid",
	    "next_prio" } },
	{ "sched", "sched_wakeup", 17, { "comm", "pid", "prio", "success", "target_cpu" } },
	{ "sched", "sched_waking", 20, { "comm", "pid", "prio", "success", "target_cpu" } },
	{ "sched", "sched_wakeup_new", 114, { "comm", "pid", "prio", "success", "target_cpu" } },
	{ "power", "cpu_frequency", 11, { "state", "cpu_id" } },
	{ "power", "cpu_idle", 13, { "state", "cpu_id" } },
	{ "irq", "softirq_entry", 24, { "vec" } },
	{ "irq", "softirq_exit", 25, { "vec" } },
	{ "irq", "irq_handler_entry", 36, { "irq", "name" } },
	{ "irq", "irq_handler_exit", 37, { "irq", "ret" } },
	{ "workqueue", "workqueue_execute_start", 58, { "work", "function" } },
	{ "workqueue", "workqueue_execute_end", 57, { "work" } },
	{ "raw_syscalls", "sys_enter", EVENT_SYS_ENTER, { "id", "args" } },
	{ "raw_syscalls", "sys_exit", EVENT_SYS_EXIT, { "id", "ret" } },
};

void perfetto_writer_deinit(struct perfetto_writer *writer)
{
	buf_deinit(&writer->symbols);
	buf_deinit(&writer->scratch);
}

static enum syscall_form syscall_form_of(const struct event_type *type)
{
	return !strcmp(type->system, "syscalls")     ? SYSCALL_NAMED :
	       !strcmp(type->system, "raw_syscalls") ? SYSCALL_RAW :
						       SYSCALL_NONE;
}

static const struct perfetto_binding *binding_of(struct perfetto_writer *writer,
						 const struct event_type *type)
{
	struct perfetto_binding *binding = &writer->bindings[type->index % PERFETTO_KNOWN_TYPES];

	if (likely(binding->type == type))
		return binding;
	*binding = (struct perfetto_binding){ type, .syscall_form = syscall_form_of(type) };
	for (size_t i = 0; i < ARRAY_SIZE(messages) && !binding->message; i++)
		if (event_type_is(type, messages[i].system, messages[i].name))
			binding->message = &messages[i];
	for (size_t i = 0;
	     binding->message && i < PERFETTO_MAX_FIELDS && binding->message->fields[i]; i++)
		binding->fields[i] = event_type_field(type, binding->message->fields[i]);
	return binding;
}

/*
 * An event has a symbol's id where the kernel has its address, so the address serves as the id.
 * Every event may ask, so a direct-mapped cache holds those already written.
 */
static void intern_symbol(struct perfetto_writer *writer, uint64_t address)
{
	uint64_t *known = &writer->known_symbols[address * HASH_MULTIPLIER >> 56];
	struct buf *out = &writer->symbols;
	size_t symbol, name;

	if (*known == address)
		return;
	*known = address;
	symbol = proto_begin(out, INTERNED_SYMBOL);
	proto_add_number(out, SYMBOL_ID, address);
	name = proto_begin(out, SYMBOL_NAME);
	printer_print_symbol(writer->printer, address, out);
	proto_end(out, name);
	proto_end(out, symbol);
}

/*
 * The bits have moved between kernels, and a trace does not say which it is of. Perfetto then takes
 * them to be those of Linux 4.4, so they are made from the letters that the event prints.
 */
static uint64_t task_state(struct perfetto_writer *writer, const struct record *record,
			   const struct field *field)
{
	static const char letters[] = "SDTtXZxKWPN+";
	struct buf *text = &writer->scratch;
	uint64_t state = 0;

	/* Unlike buf_clear(), this keeps a failure, which is checked at the end of the bundle. */
	text->len = 0;
	printer_print_field(writer->printer, record, field, text);
	for (size_t i = 0; i < text->len; i++) {
		const char *letter = text->data[i] ? strchr(letters, text->data[i]) : NULL;

		if (letter)
			state |= 1U << (letter - letters);
		else if (text->data[i] == 'I')
			state |= 0x402; /* D and N */
	}
	return state;
}

static void add_member(struct perfetto_writer *writer, uint32_t number, const struct record *record,
		       const struct field *field, struct buf *out)
{
	struct bytes data;
	uint64_t value;

	if (field->kind == FIELD_STRING && record_string(record, field, &data)) {
		proto_add_bytes(out, number, data.data, data.len);
	} else if (field->kind == FIELD_ARRAY && record_bytes(record, field, &data)) {
		for (size_t i = 0; i < data.len / field->element_size; i++)
			proto_add_number(out, number,
					 array_element(record->type->abi, field, data, i));
	} else if (field_is_number(field) && record_integer(record, field, &value)) {
		if (skip_prefix(field->name, "func"))
			intern_symbol(writer, value);
		else if (!strcmp(field->name, "prev_state"))
			value = task_state(writer, record, field);
		proto_add_number(out, number, value);
	}
}

static void add_message(struct perfetto_writer *writer, const struct perfetto_binding *binding,
			const struct record *record, struct buf *out)
{
	size_t message = proto_begin(out, binding->message->number);

	for (size_t i = 0; i < PERFETTO_MAX_FIELDS; i++)
		if (binding->fields[i])
			add_member(writer, i + 1, record, binding->fields[i], out);
	proto_end(out, message);
}

static void add_generic_field(struct perfetto_writer *writer, const struct record *record,
			      const struct field *field, bool is_symbol, struct buf *out)
{
	size_t start = proto_begin(out, GENERIC_FIELD), text;
	uint64_t value;

	proto_add_bytes(out, FIELD_NAME, field->name, field->name_len);
	if (field_is_number(field) && !is_symbol && record_integer(record, field, &value)) {
		proto_add_number(out, field->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED, value);
	} else {
		text = proto_begin(out, FIELD_TEXT);
		printer_print_field_name(writer->printer, record, field, out);
		proto_end(out, text);
	}
	proto_end(out, start);
}

static void add_text_field(struct perfetto_writer *writer, const struct record *record,
			   struct buf *out)
{
	size_t start = proto_begin(out, GENERIC_FIELD), text;

	proto_add_string(out, FIELD_NAME, "text");
	text = proto_begin(out, FIELD_TEXT);
	printer_print(writer->printer, record, PRINT_NO_NAME, out);
	proto_end(out, text);
	proto_end(out, start);
}

/* The fields of ftrace's own records, such as a stack or trace_printk(), mean little one by one. */
static void add_generic(struct perfetto_writer *writer, const struct record *record,
			struct buf *out)
{
	const struct event_type *type = record->type;
	const struct program *program = type ? printer_program(writer->printer, type) : NULL;
	size_t generic = proto_begin(out, EVENT_GENERIC);

	out->failed |= type && !program;
	proto_add_string(out, GENERIC_NAME, type ? type->name : "unknown");
	if (!program || !strcmp(type->system, "ftrace")) {
		add_text_field(writer, record, out);
	} else {
		for (size_t i = 0; i < type->field_count; i++)
			if (!type->fields[i].is_common)
				add_generic_field(writer, record, &type->fields[i],
						  program->displays[i].is_symbol, out);
	}
	proto_end(out, generic);
}

static bool is_entry(const struct event_type *syscall)
{
	return skip_prefix(syscall->name, "sys_enter");
}

/* Its first field is the call's number, and the rest are its arguments or its result. */
static void add_raw_syscall(const struct record *record, struct buf *out)
{
	const struct event_type *type = record->type;
	size_t message = proto_begin(out, is_entry(type) ? EVENT_SYS_ENTER : EVENT_SYS_EXIT);
	uint32_t number = SYSCALL_NUMBER;
	uint64_t value;

	for (const struct field *field = type->fields; field < type->fields + type->field_count;
	     field++) {
		if (field->is_common || !field_is_number(field) ||
		    !record_integer(record, field, &value))
			continue;
		proto_add_number(out, number, value);
		number = SYSCALL_VALUES;
	}
	proto_end(out, message);
}

static size_t begin_event(struct item event, struct buf *out)
{
	size_t start = proto_begin(out, BUNDLE_EVENT);

	proto_add_number(out, EVENT_TIME, item_nanoseconds(event));
	proto_add_number(out, EVENT_PID, MAX(item_task(event)->pid, 0));
	return start;
}

/* The nearest event of a system call by the same task, if it is the other form of @event. */
static const struct block *find_twin(struct perfetto_writer *writer, struct item event,
				     bool looks_back)
{
	const struct event_type *type = item_record(event).type;
	enum syscall_form form = type ? binding_of(writer, type)->syscall_form : SYSCALL_NONE;
	struct item near = event;

	for (int left = MAX_TWIN_DISTANCE; form && left; left--) {
		const struct event_type *other;
		enum syscall_form other_form;

		if (looks_back ? near.entry == near.block->entries || entry_is_gap(--near.entry) :
				 !next_in_stream(writer->batch, &near))
			break;
		other = item_task(near)->pid == item_task(event)->pid ? item_record(near).type :
									NULL;
		other_form = other ? binding_of(writer, other)->syscall_form : SYSCALL_NONE;
		if (!other_form)
			continue;
		if (other_form != form && is_entry(other) == is_entry(type) &&
		    query_shows_event(writer->query, other->system, other->name))
			return near.block;
		break;
	}
	return NULL;
}

/* Perfetto counts any other marker as an error. */
static bool is_systrace_marker(const struct record *record, const struct field *field)
{
	struct bytes text;

	if (!field || !record_string(record, field, &text) || !text.len ||
	    !strchr("BECSFINGH", *text.data))
		return false;
	if (text.len <= 2)
		return *text.data == 'E' && (text.len == 1 || text.data[1] == '\n');
	return text.data[1] == '|' && isdigit(text.data[2]);
}

/*
 * Perfetto makes slices of raw_syscalls alone, so an event of syscalls is written again in that
 * form, unless the trace has that twin too. An event cannot look into the block before its own, so
 * where twins are in two blocks, the first is the one that Perfetto does not interpret.
 */
void perfetto_add_event(struct perfetto_writer *writer, struct item event, struct buf *out)
{
	struct record record = item_record_to_print(event, writer->printer);
	struct perfetto_binding binding =
		record.type ? *binding_of(writer, record.type) : (struct perfetto_binding){ 0 };
	const struct block *twin = binding.syscall_form ? find_twin(writer, event, false) : NULL;
	size_t start = begin_event(event, out);

	if (!binding.message || (twin && twin != event.block) ||
	    (binding.message->number == EVENT_PRINT &&
	     !is_systrace_marker(&record, binding.fields[1])))
		add_generic(writer, &record, out);
	else
		add_message(writer, &binding, &record, out);
	proto_end(out, start);
	if (binding.syscall_form == SYSCALL_NAMED && !twin && !find_twin(writer, event, true)) {
		start = begin_event(event, out);
		add_raw_syscall(&record, out);
		proto_end(out, start);
	}
}
