# SPDX-License-Identifier: LGPL-2.1-or-later
lib_sources += files('blk.c', 'function_args.c', 'helpers.c', 'own.c', 'scsi.c', 'subsystems.c')
