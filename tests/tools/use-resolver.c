// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * use-resolver: loads libresolv, which nothing else in the tests has mapped, and prints a line. At
 * the end of stdin, it calls ns_get16() ten times.
 */
#include <dlfcn.h>
#include <unistd.h>

int main(void)
{
	void *library = dlopen("libresolv.so.2", RTLD_NOW);
	unsigned int (*get16)(const char *bytes) = library ? dlsym(library, "ns_get16") : NULL;
	char byte;

	if (!get16 || write(STDERR_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1))
		return 1;
	for (int i = 0; i < 10; i++)
		get16("16");
	return 0;
}
