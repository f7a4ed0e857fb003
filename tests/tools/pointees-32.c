// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes calls of i386, whose numbers mean other calls on x86-64. It has no libc. */
enum {
	EXIT = 1,
	OPEN = 5,
	SYMLINK = 83, /* mkdir */
};

static void call(long number, const char *first, const char *second)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
}

static __attribute__((used)) void run(void)
{
	call(OPEN, "/no/file", 0);
	call(SYMLINK, "/no/target", "/no/link");
	call(EXIT, 0, 0);
}

__asm__(".globl _start\n"
	"_start: call run");
