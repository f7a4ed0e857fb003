tfv(1)

# NAME

tfv - trace a command, or ask a trace a question, with no mount

# SYNOPSIS

*tfv* [*-i* _SOURCE_] [*-k* _FILE_] [*-o* _FILE_] [*-u* _USER_] _PATH_ [*--* _COMMAND_...]

# EXAMPLES

```
tfv span=syscall/by=name/summary -- make
tfv -o calls span=syscall/'filter=ret<0'/events -- make
tfv -o slept.svg span=offcpu/stack=kernel/flamegraph.svg -- make
tfv start/span=runqueue/histogram
tfv -i trace.dat by=comm,event/summary
perf record -e sched:sched_switch -o - make | tfv -i - span=offcpu/summary
tfv start/event
```

# DESCRIPTION

Prints the file _PATH_ of *tracefs-view*(5), or lists that directory. Tracing
needs root; reading a saved trace does not.

With a _COMMAND_, _PATH_ is taken under *start/*, and follows the command from
its call of execve to the exit of its last child. The command is not run unless
the trace has started. It has tfv's input, output, environment and signals, and
nothing is attached to it, so it can use ptrace and setuid programs itself.
Scheduler events begin just before the execve, with the wake-up that lets it go.

Ctrl-C ends a trace and prints the answer so far, so a path under *start/* needs
no *for=*. A second one ends tfv. With a command, tfv then waits for that, and
passes on to it SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 and SIGALRM.

Whatever a mount would have in *error_log* goes to stderr. So does the progress
of long work, if that is a terminal and there is no command.

# OPTIONS

*-i* _SOURCE_
	A saved trace, as *mount.tracefs-view*(8) takes it, or *-* for stdin. The
	default is the running kernel. While tfv reads a pipe, the first Ctrl-C is
	left to the writer, so the answer covers what that had recorded.

*-k* _FILE_
	Symbols for the saved trace, as the mount's *kallsyms=* takes them.

*-o* _FILE_
	Write the answer there, and not to stdout. _FILE_ is left as it was until
	there is an answer to write.

*-u* _USER_
	Run the command as that user, by name or number, with that user's groups,
	HOME, USER and LOGNAME.

*--help*, *--version*
	Print that, and exit.

# EXIT STATUS

With a command, the command's: if a signal ended that, the same signal ends tfv.
It is *125* if tfv failed and the command did not, *126* if the command could not
be run, and *127* if it was not found.

Without one, *0* on success and *1* on failure. Bad usage gives *2*.

# SEE ALSO

*tracefs-view*(5), *mount.tracefs-view*(8), *strace*(1)
