mount.tracefs-view(8)

# NAME

mount.tracefs-view - mount the kernel's trace buffers, or a saved trace, as files

# SYNOPSIS

*mount.tracefs-view* [_SOURCE_] _DIR_ [*-sfnv*] [*-N* _NAMESPACE_] [*-o* _OPTION_,...]

*mount -t tracefs-view* _SOURCE_ _DIR_ [*-o* _OPTION_,...]

*umount* _DIR_

# DESCRIPTION

Starts a daemon that serves the tree described in *tracefs-view*(5), and returns
once the mount answers. Otherwise it prints the cause and the cure, and leaves
nothing behind. The mount is read-only and its type is *fuse.tracefs-view*.

*umount*, SIGTERM, SIGINT and SIGHUP end the daemon, which then finishes its
recording and undoes *enable=* and *instance=*. *umount* does not wait for that,
but the next mount on the same _DIR_ does, for up to five seconds; the daemon's
pid is in *status*.

A small child of the daemon, *tfv-guard*, sleeps until the daemon has gone. If
that was killed, it removes its probes and private instances, and disables its
events elsewhere. Root's next mount on _DIR_ removes the dead mount first.

After *umount -l*, the daemon serves those who are still inside. A daemon that
ends unmounts _DIR_ only if its own mount is the one on top. One that was
covered or moved stays behind, dead, until *umount*.

# SOURCES

*none*, *tracefs*, or left out
	The running kernel. tracefs must be mounted.

A tracefs mount point
	The running kernel, through that mount.

A directory copied from tracefs
	It has *events/* and *per_cpu/cpuN/trace_pipe_raw* as plain files, and may
	have *kallsyms*, *btf* (a file, or a copy of /sys/kernel/btf),
	*printk_formats*, *saved_cmdlines*, *saved_tgids*, *dynamic_events* and
	*trace_clock*.

A trace.dat file
	Version 6 or 7, plain, zstd or zlib, of either byte order and word size, with
	its instances, its BTF, and a previous boot's addresses. A guest's times are
	shifted to its host's. Of a damaged or truncated file, what is whole is
	served and the rest is a loss record. Version 7 lists its CPUs last, so a
	file cut before that list cannot be mounted. Nor can a latency trace, which
	is text.

A perf.data file
	In file or pipe format, with or without *-z* and *--overwrite*, of either
	byte order. Its tracepoint samples are the events. Its call chains are their
	stacks, which text shows only under *stack=*. If *-F* or *-c* left events out,
	a loss record comes before each sample. The samples are sorted into a temporary file, of about half the size, in
	$TMPDIR or else /var/tmp. A file that is cut short gives what is whole, and
	then a loss record; but the file format has the events' formats last, so
	those events cannot be decoded. A directory from *--threads* is refused.

A recording
	What *record=* wrote: finished, killed, or still growing, in which case it
	is read as of each open.

A saved source needs neither root nor tracefs, takes nothing from the running
kernel, and is never modified. One that is a pipe is first copied to a temporary
file.

# OPTIONS

A _SIZE_ is in bytes, or has a suffix K, M, G or T in either case. It is at
least 4K.

*instance=*_NAME_
	Make this instance the root of the mount. If the running kernel has none
	such, create it, and remove it at unmount.

*enable=*_SPEC_[*+*_SPEC_...]
	Enable these events until unmount. A _SPEC_ is an event, a system, or
	_SYSTEM_:_EVENT_, and may have globs. The option may be repeated. Without
	*instance=*, it applies to a private instance, *tracefs-view.*_PID_, that
	leaves out the daemon's own threads and has *record-tgid* on.

*follow=*, *buffer=*, *clock=*, *stack=*, *kprobe=*, *kretprobe=*, *uprobe=*, *uretprobe=*, *function=*, *graph=*
	As under STARTING A TRACE in *tracefs-view*(5), with *+* between the items
	of a list: *stack=kernel+user*. They imply a private instance, as *enable=*
	does, and are refused on an instance that the mount did not create. Here
	*follow=* always goes into the kernel, and the ring has the kernel's size.

*kallsyms=*_FILE_
	Symbols for a saved trace, in place of any that it has. A perf.data has none.
	_FILE_ is a System.map, or a copy that root made of /proc/kallsyms, and must be
	of the traced kernel's build: nothing can check that. The symbols are moved to
	where a perf.data says that the kernel was, and its exports then have them.

*remount*
	See REMOUNTING.

*nostart*
	Leave out the directory *start/*.

*keep=*_SIZE_
	How much consumed data the mount keeps in all, with its index of 16 bytes
	an event. The oldest goes first, whatever its CPU. The default is the
	larger of 64 MiB and twice the rings read. It is allocated as events
	arrive.

*frozen_max=*_SIZE_
	How much the open files that end may hold in all: copies of a ring, or places
	in a saved trace, at about 500 bytes for each CPU. Past it, open fails with
	ENOMEM. The default is four times *keep*.

*record=*_DIR_
	Also write every event of the root instance to _DIR_, which must be new or
	empty. Draining never waits for the disk: a slow one gives loss records,
	and a full or failing one stops only the recording.

*record_max=*_SIZE_
	Past _SIZE_ of events, at least 4M, drop the oldest of the recording.

*record_io=auto*|*pwrite*
	With *auto*, the default, io_uring is used where the system allows it, from
	Linux 5.15 on.

*nommap*
	Use *read*(2) on the rings, as on a kernel before 6.10. Others can then
	resize and snapshot them, but files that end consume them. Use it with
	*panic_on_warn* on Linux 6.10 to 7.2, where reading a mapped ring beside
	another consumer can log a harmless warning. It also lets files that end
	consume the previous boot's trace.

*allow_other*, *gid=*_GROUP_
	Let that group read, by default the mounting user's. Records hold real
	kernel addresses, so otherwise only the mounting user can.

*foreground*
	Do not daemonize, and copy *error_log* to stderr.

The words that *mount*(8) passes on, such as *nofail* and *noexec*, are accepted
and change nothing.

*-f* checks and does not mount. *-s* ignores unknown options. *-v* prints a line
on success. *-n* is ignored. *-N* enters a mount namespace first. *--help* and
*--version* do as they say.

# REMOUNTING

```
mount -o remount,enable=sched+irq,buffer=64M,kprobe= /mnt/t
```

This changes *enable=*, the words after it above, *keep=* and *frozen_max=*, under
open readers. A word that is given replaces its old values, one with no value is
taken away, and one that is left out stays as it is. A ring keeps its last size
and clock. Any other option must be as it was. If anything is refused, the mount
is left as it was. Only the mounting user may remount.

A new size, and new events or probes, cost no event. The kernel clears the ring
for a new clock or tracer, so readers get a *reset* loss record then. They also
do when *follow=* changes, unless it goes from one set of processes to a wholly
different one.

# THE PREVIOUS BOOT

To save the trace of a crash, on a kernel that has the arguments
*reserve_mem=12M:4096:trace trace_instance=boot_map@trace*:

	mount.tracefs-view /mnt/t -o instance=boot_map,nommap++
cp /mnt/t/trace.dat crash.dat

Such an instance holds the previous boot's trace until this boot clears it or
enables an event or a tracer there, as *enable=* does. Until then *status* has a
hint, and:

- Files that end copy the ring if it can be mapped. If not, as on Linux 6.12,
  they give EPERM rather than consume it, unless the mount has *nommap*. So do
  streams under *last=* or a time of *now*. Other streams, and *record=*,
  consume it as ever. The kernel's own *trace* file consumes nothing.
- Symbols and strings are placed by the instance's *last_boot_info*, in exports
  and recordings too. An address that cannot be placed is a number. That goes
  for a module's data, and for its code unless the module is loaded now and the
  kernel says where it was, which Linux 6.12 does not.
- A task has a name only if nearby records give one, as *sched_switch* does.
- The present, for *last=* and *now*, is the last event.
- A recording stops at the first event of this boot.

Formats and symbols are those of the running kernel, so boot the same build. The
events of modules and probes can have other ids in each boot. Markers that are
written in the meantime are taken for the previous boot's.

Without KASLR, Linux 6.12 does not say which boot a trace is from. So where
*last_boot_info* has deltas of 0, a trace is taken for the previous boot's if no
event or tracer is enabled when the mount first looks.

# EXIT STATUS

*0* success, *1* usage or permission, *2* a system error, such as no tracefs or
no /dev/fuse, *32* any other failure to mount.

# EXAMPLES

These are illustrations. In /etc/fstab:

	none /mnt/t fuse.tracefs-view nofail 0 0

To mount the running kernel on /run/trace at boot:

	systemctl enable --now run-trace.mount

# SEE ALSO

*tracefs-view*(5), *tfv*(1), *libtracefs-view*(3), *mount*(8), *trace-cmd*(1)
