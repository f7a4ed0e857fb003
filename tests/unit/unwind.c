// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Steps through real programs, and compares our stack with libdwfl's at every instruction: in
 * prologues and epilogues, the PLT, the loader, the vdso, signal handlers and threads.
 */
#include <elfutils/libdwfl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "lib/unwinding.h"
#include "unit.h"

#define COPY_SIZE (32 * KIB)
#define STEPS_IN_LOADER 300
#define CODE_SEGMENT_32 0x23

struct tour {
	struct unwinding unwinding;
	pid_t pid;
	Dwfl *dwfl;
	bool is_marked; /* between two SIGUSR2s */
	unsigned int steps, whole, compared, deepest, with_signal;
};

struct oracle {
	Dwfl *dwfl;
	uint64_t addresses[STACK_MAX_DEPTH];
	uint32_t depth;
	bool has_signal;
	bool is_whole;
};

/* libdwfl also ends a stack when it loses a register, as it does rbx. So the row must say so. */
static bool look_at_row(struct oracle *oracle, Dwarf_Addr address)
{
	Dwfl_Module *module = dwfl_addrmodule(oracle->dwfl, address);
	auto_free Dwarf_Frame *row = NULL;
	Dwarf_Addr bias = 0;
	Dwarf_CFI *cfi = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &row))
		return false;
	require(!dwarf_frame_register(row, dwarf_frame_info(row, NULL, NULL, NULL), room, &ops,
				      &count));
	oracle->is_whole = !count && ops;
	return true;
}

/* Where there is no row, libdwfl guesses. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct oracle *oracle = context;
	bool is_exact;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_exact))
		return DWARF_CB_ABORT;
	oracle->has_signal |= is_exact && oracle->depth;
	oracle->addresses[oracle->depth] = pc + (is_exact && oracle->depth);
	oracle->depth++;
	return look_at_row(oracle, pc - !is_exact) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			     const char *file, const char *link, GElf_Word crc, char **ret)
{
	return -1;
}

static void read_maps(struct tour *tour)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf,
						  .find_debuginfo = find_no_debuginfo };

	unwinding_read_maps(&tour->unwinding, tour->pid);
	dwfl_end(tour->dwfl);
	require(tour->dwfl = dwfl_begin(&callbacks));
	require(!dwfl_linux_proc_report(tour->dwfl, tour->pid));
	require(!dwfl_report_end(tour->dwfl, NULL, NULL));
	require(!dwfl_linux_proc_attach(tour->dwfl, tour->pid, true));
}

/* It stops at the end of the stack, as perf's copy does. */
static size_t copy_stack(pid_t tid, uint64_t sp, void *to)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's. */
	struct iovec local = { to, COPY_SIZE }, remote = { (void *)sp, COPY_SIZE };
	ssize_t len = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	require(len > 0);
	return len;
}

static void unwind_thread(struct tour *tour, pid_t tid, size_t max_size, struct user_stack *ret)
{
	static uint8_t bytes[COPY_SIZE];
	struct user_regs_struct r;
	size_t len;

	require(!ptrace(PTRACE_GETREGS, tid, NULL, &r));
	len = copy_stack(tid, r.rsp, bytes);
	unwind_copy(tour->unwinding.unwinder, tour->pid,
		    &(struct stack_copy){ MACHINE_X86,
					  r.cs == CODE_SEGMENT_32,
					  false,
					  EVERY_PERF_REGISTER,
					  (uint64_t[]){ r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi,
							r.rbp, r.rsp, r.rip, [16] = r.r8, r.r9,
							r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 },
					  { bytes, MIN(len, max_size) } },
		    ret);
}

static void compare(struct tour *tour, pid_t tid)
{
	struct oracle oracle = { .dwfl = tour->dwfl };
	struct user_stack ours, cut;

	dwfl_getthread_frames(tour->dwfl, tid, take_frame, &oracle);
	unwind_thread(tour, tid, COPY_SIZE, &ours);
	assert_true(ours.depth >= oracle.depth);
	assert_memory_equal(ours.addresses, oracle.addresses, oracle.depth * sizeof(uint64_t));
	if (oracle.is_whole) {
		assert_int_equal(ours.depth, oracle.depth);
		assert_false(ours.is_truncated);
	}
	/* A copy that is too short gives a part of the same stack, and says so. */
	unwind_thread(tour, tid, tour->steps % 500, &cut);
	assert_true(cut.depth && cut.depth <= ours.depth);
	assert_true(cut.is_truncated || cut.depth == ours.depth);
	assert_memory_equal(cut.addresses, ours.addresses, cut.depth * sizeof(uint64_t));

	tour->steps++;
	tour->whole += !ours.is_truncated;
	tour->compared += oracle.is_whole;
	tour->with_signal += oracle.is_whole && oracle.has_signal;
	tour->deepest = MAX(tour->deepest, ours.depth);
}

/* Returns the signal to pass on. */
static int meet_stop(struct tour *tour, pid_t tid, int status)
{
	int signal = WSTOPSIG(status);

	if (signal == SIGUSR2)
		tour->is_marked = !tour->is_marked;
	if (!tour->dwfl || status >> 16 == PTRACE_EVENT_CLONE || signal == SIGSTOP ||
	    (signal == SIGUSR2 && tour->is_marked))
		read_maps(tour);
	compare(tour, tid);
	return signal == SIGTRAP || signal == SIGSTOP || signal == SIGUSR2 ? 0 : signal;
}

static struct tour take_tour(const char *program, unsigned int first_steps)
{
	struct tour tour = { .pid = fork() };
	int status;

	if (!tour.pid) {
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execl(program, program, NULL);
		_exit(1);
	}
	require(waitpid(tour.pid, &status, 0) == tour.pid);
	if (!WIFSTOPPED(status)) {
		print_message("cannot run %s under ptrace\n", program);
		skip();
	}
	require(!ptrace(PTRACE_SETOPTIONS, tour.pid, NULL,
			PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL));
	unwinding_init(&tour.unwinding);
	for (pid_t tid = tour.pid; tid != tour.pid || WIFSTOPPED(status);
	     tid = waitpid(-1, &status, __WALL)) {
		long signal;
		bool steps;

		require(tid > 0);
		if (!WIFSTOPPED(status))
			continue;
		signal = meet_stop(&tour, tid, status);
		steps = tour.is_marked || tid != tour.pid || tour.steps < first_steps;
		require(!ptrace(steps ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, NULL, signal));
	}
	assert_int_equal(status, 0);
	dwfl_end(tour.dwfl);
	unwinding_deinit(&tour.unwinding);
	print_message("# %u steps, %u whole, %u of those in libdwfl too\n", tour.steps, tour.whole,
		      tour.compared);
	return tour;
}

static void c_stacks_equal_libdwfls(void **state)
{
	struct tour tour = take_tour(TOOLS "/stack-tour", STEPS_IN_LOADER);

	assert_true(tour.compared > 1000 && tour.with_signal > 50 && tour.deepest > 60);
	/* glibc has no rows for a new thread's first three instructions. */
	assert_true(tour.steps - tour.whole <= 3);
}

static void cxx_stacks_equal_libdwfls(void **state)
{
	struct tour tour = take_tour(TOOLS "/stack-tour-cxx", 0);

	assert_true(tour.compared > 500);
	assert_int_equal(tour.whole, tour.steps);
}

static void i386_stacks_equal_libdwfls(void **state)
{
	struct tour tour = take_tour(TOOLS "/stack-tour-32", 0);

	assert_true(tour.compared > 200 && tour.deepest > 10);
	assert_int_equal(tour.whole, tour.steps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c_stacks_equal_libdwfls),
		cmocka_unit_test(cxx_stacks_equal_libdwfls),
		cmocka_unit_test(i386_stacks_equal_libdwfls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
