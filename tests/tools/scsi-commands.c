// SPDX-License-Identifier: LGPL-2.1-or-later
/* scsi-commands DEVICE: sends every operation code to an emulated disk, with seeded operands. */
#include <err.h>
#include <fcntl.h>
#include <scsi/sg.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define VARIABLE_LENGTH 0x7f
#define SERVICE_ACTIONS 32

static void send_command(int device, unsigned char opcode, unsigned char action)
{
	static const unsigned char lengths[8] = { 6, 10, 10, 32, 16, 12, 10, 10 };
	unsigned char command[32], sense[32];
	struct sg_io_hdr request = { .interface_id = 'S',
				     .dxfer_direction = SG_DXFER_NONE,
				     .cmd_len = lengths[opcode >> 5],
				     .cmdp = command,
				     .mx_sb_len = sizeof(sense),
				     .sbp = sense,
				     .timeout = 10000 };

	/* Zero often has a meaning of its own, as in the length of a READ(6). */
	for (size_t i = 0; i < sizeof(command); i++)
		command[i] = action ? random() : 0;
	command[0] = opcode;
	command[1] = (command[1] & -SERVICE_ACTIONS) | action;
	if (opcode == VARIABLE_LENGTH) {
		command[7] = sizeof(command) - 8;
		command[8] = 0;
		command[9] = action;
	}
	if (ioctl(device, SG_IO, &request))
		err(1, "operation code %#x", opcode);
}

int main(int argc, char **argv)
{
	int device = argc == 2 ? open(argv[1], O_RDWR) : -1;

	if (device < 0)
		errx(2, "expected a device of scsi_debug's");
	for (unsigned int opcode = 0; opcode < 256; opcode++)
		for (unsigned int action = 0; action < SERVICE_ACTIONS; action++)
			send_command(device, opcode, action);
	return 0;
}
