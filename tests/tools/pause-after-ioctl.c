// SPDX-License-Identifier: LGPL-2.1-or-later
/* For LD_PRELOAD: holds the daemon up after every fourth GET_READER, as the scheduler may. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GET_READER 0x5220

int ioctl(int fd, unsigned long request, void *argument);

int ioctl(int fd, unsigned long request, void *argument)
{
	static atomic_uint count;
	int result = (int)syscall(SYS_ioctl, fd, request, argument);

	if (!result && request == GET_READER && ++count % 4 == 0)
		usleep(count * 1237 % 8000);
	return result;
}
