// SPDX-License-Identifier: LGPL-2.1-or-later
/* As stack-tour.c, for i386. It has no libc, so any x86-64 compiler can build it. */
#define APART __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define SIGUSR2 12

enum {
	EXIT = 1,
	GETPID = 20,
	KILL = 37,
};

static APART long call(long number, long first, long second)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
	return number;
}

static APART void realign_frame(unsigned int size)
{
	char aligned[64] __attribute__((aligned(64))), *room = __builtin_alloca(size);

	USE(aligned);
	call(GETPID, 0, 0);
	USE(room);
}

/* NOLINTNEXTLINE(misc-no-recursion): it is there to make a deep stack. */
static APART void recurse(int depth)
{
	if (depth)
		realign_frame(depth);
	if (depth)
		recurse(depth - 1);
	USE(depth);
}

static __attribute__((used)) void tour(void)
{
	call(KILL, call(GETPID, 0, 0), SIGUSR2);
	recurse(10);
	call(EXIT, 0, 0);
}

__asm__(".globl _start\n"
	"_start: .cfi_startproc\n"
	".cfi_undefined eip\n"
	"call tour\n"
	".cfi_endproc");
