// SPDX-License-Identifier: LGPL-2.1-or-later
/* Functions of the kernel's subsystems that formats call. A value with no certain name is unknown.
 */
#include "decode/catalog.h"
#include "decode/helpers/helpers.h"
#include "decode/helpers/scsi.h"

/* @other is for a value that @names lacks, and may be NULL. */
static void add_name(struct evaluation *eval, const struct expr *call, const char *const *names,
		     size_t count, const char *other)
{
	uint64_t value = eval_integer(eval, call->args[0]);
	const char *name = (value < count ? names[value] : NULL) ?: other;

	if (name)
		buf_add_str(eval->out, name);
	else
		eval_fail(eval, NULL);
}

static void call_mc_error_type(struct evaluation *eval, const struct expr *call)
{
	static const char *const names[] = { "Corrected", "Uncorrected", "Deferred", "Fatal" };

	add_name(eval, call, names, ARRAY_SIZE(names), "Info");
}

/* This and the next follow appendix N of the UEFI specification. */
static void call_cper_severity(struct evaluation *eval, const struct expr *call)
{
	static const char *const names[] = { "recoverable", "fatal", "corrected", "info" };

	add_name(eval, call, names, ARRAY_SIZE(names), "unknown");
}

static void call_cper_memory_error(struct evaluation *eval, const struct expr *call)
{
	static const char *const names[] = { "unknown",
					     "no error",
					     "single-bit ECC",
					     "multi-bit ECC",
					     "single-symbol chipkill ECC",
					     "multi-symbol chipkill ECC",
					     "master abort",
					     "target abort",
					     "parity error",
					     "watchdog timeout",
					     "invalid address",
					     "mirror Broken",
					     "memory sparing",
					     "scrub corrected error",
					     "scrub uncorrected error",
					     "physical memory map-out event" };

	add_name(eval, call, names, ARRAY_SIZE(names), "unknown");
}

/* The operations on zones have been renumbered several times. */
static void call_block_operation(struct evaluation *eval, const struct expr *call)
{
	static const char *const names[] = {
		"READ", "WRITE", "FLUSH", "DISCARD", [5] = "SECURE_ERASE", [9] = "WRITE_ZEROES"
	};

	add_name(eval, call, names, ARRAY_SIZE(names), NULL);
}

/* Those that Linux batches into a multicall, which is all that its events show. */
static void call_hypercall(struct evaluation *eval, const struct expr *call)
{
	static const char *const names[] = {
		[1] = "(mmu_update)",	      [3] = "(stack_switch)", [5] = "(fpu_taskswitch)",
		[10] = "(update_descriptor)", [12] = "(memory_op)",   [14] = "(update_va_mapping)",
		[20] = "(grant_table_op)",    [26] = "(mmuext_op)"
	};

	add_name(eval, call, names, ARRAY_SIZE(names), NULL);
}

static void call_scsi_command(struct evaluation *eval, const struct expr *call)
{
	uint64_t len = eval_integer(eval, call->args[2]);
	const uint8_t *command = eval_bytes(eval, call->args[1], len);

	if (!command || !scsi_describe((struct bytes){ command, len }, eval->out))
		eval_fail(eval, NULL);
}

const struct helper subsystem_helpers[] = {
	{ "mc_event_error_type", "e", .print = call_mc_error_type },
	{ "cper_severity_str", "e", .print = call_cper_severity },
	{ "cper_mem_err_type_str", "e", .print = call_cper_memory_error },
	{ "blk_op_str", "e", .print = call_block_operation },
	{ "xen_hypercall_name", "e", .print = call_hypercall },
	{ "scsi_trace_parse_cdb", "eee", .print = call_scsi_command },
	{ 0 },
};
