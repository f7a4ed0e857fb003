// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/notation.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>

#include "base/digits.h"
#include "syscall/families.h"
#include "syscall/quoting.h"
#include "syscall/readings.h"

#define MAX_ERRNO 4095
#define PERMISSION_BITS 07777

/* Numbers. */

static void add_signed(struct buf *out, int64_t value)
{
	char *to = buf_reserve(out, 2 * DIGITS_ROOM);

	if (to)
		out->len = put_signed(to, value) - out->data;
}

static void add_unsigned(struct buf *out, uint64_t value)
{
	char *to = buf_reserve(out, 2 * DIGITS_ROOM);

	if (to)
		out->len = put_decimal(to, value) - out->data;
}

/* Zero is written as @zero. */
static void add_hex(struct buf *out, uint64_t value, const char *zero)
{
	char *to = buf_reserve(out, 2 * DIGITS_ROOM);

	if (to)
		out->len = (value ? put_hex(put_literal(to, "0x"), value, 1) : stpcpy(to, zero)) -
			   out->data;
}

char *notation_put_seconds(char *to, uint64_t nanoseconds)
{
	uint64_t microseconds = nanoseconds / USEC + (nanoseconds % USEC >= USEC / 2);

	to = put_literal(put_decimal(to, microseconds / (SEC / USEC)), ".");
	return put_six_digits(to, microseconds % (SEC / USEC));
}

static void add_mode(const struct constants *names, uint32_t mode, struct buf *out)
{
	if (names && mode & ~PERMISSION_BITS) {
		constants_print(names, mode & ~PERMISSION_BITS, out);
		buf_add_char(out, '|');
		mode &= PERMISSION_BITS;
	}
	buf_printf(out, "%#03o", mode);
}

static uint64_t word_of(const struct call *call, uint64_t value)
{
	return call->is_32_bit ? (uint32_t)value : value;
}

static void add_number(const struct call *call, const struct call_argument *argument,
		       uint64_t value, struct buf *out)
{
	const struct constants *names =
		constants_hold(argument->constants, call->dialect) ? argument->constants : NULL;

	switch (argument->form) {
	case FORM_HEX:
		if (names)
			constants_print(names, (uint32_t)value, out);
		else
			add_hex(out, (uint32_t)value, "0");
		break;
	case FORM_HEX_LONG:
	case FORM_MASK:
		add_hex(out, word_of(call, value), "0");
		break;
	case FORM_INT:
		add_signed(out, (int32_t)value);
		break;
	case FORM_LONG:
	case FORM_OFFSET:
		add_signed(out, call->is_32_bit ? (int32_t)value : (int64_t)value);
		break;
	case FORM_UNSIGNED:
		add_unsigned(out, (uint32_t)value);
		break;
	case FORM_UNSIGNED_LONG:
		add_unsigned(out, word_of(call, value));
		break;
	case FORM_ID:
		add_signed(out, (int32_t)value == -1 ? -1 : (int64_t)(uint32_t)value);
		break;
	case FORM_MODE:
		add_mode(names, (uint16_t)value, out);
		break;
	case FORM_SIGNAL:
		signal_print((int32_t)value, call->dialect, out);
	}
}

/* Descriptors. */

/* A file's name could close the brackets. A socket's has an arrow, and brackets of its own. */
static void add_target(const struct notation *notation, int which, struct buf *out)
{
	struct buf *target = notation->scratch;

	buf_clear(target);
	if (!notation->print_target ||
	    !notation->print_target(notation->context, notation->call, which, target) ||
	    !target->len) {
		out->failed |= target->failed;
		return;
	}
	buf_add_char(out, '<');
	quote_bytes((struct bytes){ (const uint8_t *)target->data, target->len },
		    *target->data == '/' ? "\"<>" : "", out);
	buf_add_char(out, '>');
	out->failed |= target->failed;
}

static void add_descriptor(const struct notation *notation, const struct call_argument *argument,
			   int index, struct buf *out)
{
	int32_t descriptor = (int32_t)notation->call->arguments[index];
	const char *name = constants_hold(argument->constants, notation->call->dialect) ?
				   constants_name(argument->constants, descriptor) :
				   NULL;

	if (name)
		buf_add_str(out, name);
	else
		add_signed(out, descriptor);
	add_target(notation, index, out);
}

static bool add_pair(const struct notation *notation, struct bytes bytes, struct buf *out)
{
	int32_t pair[2];

	if (bytes.len != sizeof(pair))
		return false;
	memcpy(pair, bytes.data, sizeof(pair));
	for (int i = 0; i < 2; i++) {
		buf_add_str(out, i ? ", " : "[");
		add_signed(out, pair[i]);
		add_target(notation, NOTED_PAIR + i, out);
	}
	buf_add_char(out, ']');
	return true;
}

/* Arguments. */

/* False if the trace lacks it. */
static bool add_pointee(const struct notation *notation, const struct signature *signature,
			int index, struct buf *out)
{
	const struct call *call = notation->call;
	enum pointee pointee = 0;

	while (pointee < POINTEE_COUNT &&
	       (!call->pointees[pointee].is_known || pointee_argument(signature, pointee) != index))
		pointee++;
	switch (pointee) {
	case POINTEE_PATH:
	case POINTEE_PATH2:
		quote_string(&call->pointees[pointee], out);
		return true;
	case POINTEE_ARGV:
		quote_strings(&call->pointees[pointee], out);
		return true;
	case POINTEE_ADDRESS:
		return quote_address(&call->pointees[pointee], notation->abi, call->dialect, out);
	case POINTEE_DESCRIPTORS:
		return add_pair(notation, call->pointees[pointee].bytes, out);
	default:
		return false;
	}
}

static void add_argument(const struct notation *notation, const struct signature *signature,
			 int index, struct buf *out)
{
	const struct call_argument *argument = &signature->arguments[index];
	const struct call *call = notation->call;
	uint64_t value = call->arguments[index];

	if (argument->kind == ARG_NUMBER)
		add_number(call, argument, value, out);
	else if (argument->kind == ARG_DESCRIPTOR || argument->kind == ARG_DIRECTORY)
		add_descriptor(notation, argument, index, out);
	else if (!value || argument->kind == ARG_POINTER ||
		 !add_pointee(notation, signature, index, out))
		add_hex(out, word_of(call, value), "NULL");
}

static void add_arguments(const struct notation *notation, struct buf *out)
{
	struct signature signature;
	size_t start = out->len;

	call_signature(notation->call, &signature);
	for (int i = 0; i < CALL_MAX_ARGUMENTS && signature.arguments[i].kind != ARG_NONE; i++) {
		if (signature.arguments[i].kind == ARG_UNUSED)
			continue;
		if (out->len > start)
			buf_add_str(out, ", ");
		add_argument(notation, &signature, i, out);
	}
}

static void add_registers(const struct call *call, struct buf *out)
{
	for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
		buf_add_str(out, i ? ", " : "");
		add_hex(out, word_of(call, call->arguments[i]), "0");
	}
}

static void add_labelled(const struct call *call, const char *label, int index, struct buf *out)
{
	buf_add_str(out, label);
	add_hex(out, word_of(call, call->arguments[index]), "NULL");
}

/* Architectures order clone's arguments in three ways, so each has a label. */
static void add_clone_arguments(const struct call *call, struct buf *out)
{
	const struct signature *signature = call->signature;
	uint32_t flags = call->arguments[signature_find(signature, ARG_NUMBER, 0)];

	add_labelled(call, "child_stack=", signature_find(signature, ARG_POINTER, 0), out);
	buf_add_str(out, ", flags=");
	if (flags & ~CSIGNAL || !flags)
		constants_print(&clone_constants, flags & ~CSIGNAL, out);
	if (flags & ~CSIGNAL && flags & CSIGNAL)
		buf_add_char(out, '|');
	if (flags & CSIGNAL)
		signal_print((int)(flags & CSIGNAL), call->dialect, out);
	if (flags & (CLONE_PARENT_SETTID | CLONE_PIDFD))
		add_labelled(call, ", parent_tid=", signature_find(signature, ARG_POINTER, 1), out);
	if (flags & CLONE_SETTLS)
		add_labelled(call, ", tls=", signature_find(signature, ARG_NUMBER, 1), out);
	if (flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID))
		add_labelled(call, ", child_tidptr=", signature_find(signature, ARG_POINTER, 2),
			     out);
}

void notation_print_call(const struct notation *notation, struct buf *out)
{
	const struct call *call = notation->call;
	bool is_clone = call->signature && !strcmp(call->signature->name, "clone");

	if (call->name)
		buf_add_str(out, call->name);
	else
		buf_printf(out, "syscall_%#" PRIx64, call->number);
	buf_add_char(out, '(');
	if (!call->has_arguments)
		buf_add_char(out, '?');
	else if (!call->signature || (is_clone && call->dialect == DIALECT_UNKNOWN))
		add_registers(call, out);
	else if (is_clone)
		add_clone_arguments(call, out);
	else
		add_arguments(notation, out);
	buf_add_char(out, ')');
}

/* Results. */

/* A program never sees these results. NULL for any other. */
static const char *explain_restart(const char *error)
{
	static const char *const texts[][2] = {
		{ "ERESTARTSYS", "Restarts, unless a handler without SA_RESTART runs" },
		{ "ERESTARTNOINTR", "Restarts" },
		{ "ERESTARTNOHAND", "Restarts, unless a handler runs" },
		{ "ERESTART_RESTARTBLOCK", "Goes on in restart_syscall, unless a handler runs" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!strcmp(error, texts[i][0]))
			return texts[i][1];
	return NULL;
}

static void add_error(const char *name, int number, struct buf *out)
{
	const char *restart = name ? explain_restart(name) : NULL;
	const char *text = restart ?: strerrordesc_np(number);

	if (!name)
		buf_printf(out, "-1 (errno %d)", number);
	else if (!text)
		buf_printf(out, "-1 %s (Unknown error %d)", name, number);
	else
		buf_printf(out, "%s %s (%s)", restart ? "?" : "-1", name, text);
}

static void add_flags_result(const struct call *call, const struct constants *names,
			     struct buf *out)
{
	add_hex(out, call->result, "0");
	if (!constants_hold(names, call->dialect) || (!call->result && !names->value_count))
		return;
	buf_add_str(out, " (flags ");
	constants_print(names, call->result, out);
	buf_add_char(out, ')');
}

void notation_print_result(const struct notation *notation, struct buf *out)
{
	const struct call *call = notation->call;
	struct signature signature = { .result = RESULT_NUMBER };

	if (call->result < 0 && call->result >= -MAX_ERRNO) {
		add_error(notation->error, (int)-call->result, out);
		return;
	}
	if (call->signature)
		call_signature(call, &signature);
	switch (signature.result) {
	case RESULT_NUMBER:
		add_signed(out, call->result);
		break;
	case RESULT_DESCRIPTOR:
		add_signed(out, call->result);
		add_target(notation, NOTED_RESULT, out);
		break;
	case RESULT_ADDRESS:
		add_hex(out, word_of(call, call->result), "0");
		break;
	case RESULT_MODE:
		add_mode(NULL, call->result, out);
		break;
	case RESULT_DESCRIPTOR_FLAGS:
		add_flags_result(call, &descriptor_constants, out);
		break;
	case RESULT_OPEN_FLAGS:
		add_flags_result(call, &open_constants, out);
	}
}

/* Signals. */

/* A positive code says why the kernel sent the signal, and each signal has its own. */
static const struct constants *codes_of(int number, int code)
{
	if (code <= 0 || code == SI_KERNEL)
		return &signal_sender_constants;
	switch (number) {
	case SIGBUS:
		return &signal_bus_constants;
	case SIGCHLD:
		return &signal_child_constants;
	case SIGFPE:
		return &signal_fpe_constants;
	case SIGILL:
		return &signal_ill_constants;
	case SIGSEGV:
		return &signal_segv_constants;
	case SIGSYS:
		return &signal_sys_constants;
	case SIGTRAP:
		return &signal_trap_constants;
	default:
		return &signal_poll_constants;
	}
}

void notation_print_signal(int number, int code, int error, enum dialect dialect, struct buf *out)
{
	const struct constants *codes = codes_of(number, code);
	const char *name = constants_hold(codes, dialect) ? constants_name(codes, code) : NULL;

	signal_print(number, dialect, out);
	buf_add_str(out, " {si_signo=");
	signal_print(number, dialect, out);
	buf_add_str(out, ", si_code=");
	if (name)
		buf_add_str(out, name);
	else
		add_signed(out, code);
	if (error)
		buf_printf(out, ", si_errno=%d", error);
	buf_add_char(out, '}');
}
