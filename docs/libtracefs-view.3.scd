libtracefs-view(3)

# NAME

libtracefs-view - read the kernel's trace buffers, and saved traces

# SYNOPSIS

*#include <tracefs-view.h>*

Compile and link with *pkg-config --cflags --libs tracefs-view*.

# DESCRIPTION

The library has the sources of *mount.tracefs-view*(8) and the files and views
of *tracefs-view*(5), named by the same paths, with no mount. It never prints or
exits. The header has each call's arguments, results and lifetimes.

A call that fails returns a negative errno, and *tfv_last_error*() gives a line
that says why. Any number of threads may use a source, and one at a time a
reader. A source of the running kernel has a thread of its own, and does not
survive *fork*(2). Its readers share one position in the kernel's ring; another
source or mount is another consumer.

## Sources

*tfv_source_open*(), *tfv_source_close*()
	Open a path, or NULL for the running kernel, and close it.

*tfv_source_use_kallsyms*()
	Gives a saved trace the symbols in a file.

*tfv_source_copy*()
	Writes a file that ends, such as "last=2s/trace.dat" or "by=comm/summary",
	to a descriptor. It uses a thread for each core while it runs.

*tfv_source_stream*(), *tfv_source_stop*()
	The same for any file, with a function that hears of its progress; and the
	end of whatever follows the source's rings, which a signal handler may call.

*tfv_source_list*(), *tfv_source_listen*()
	The names in a directory; and each line of *error_log*, as it comes.

The first path under *start/* starts one more thread, and a child process that
removes the traces if the program is killed. Both end with the source. A trace
leaves out the calling process, unless *follow=* or *pid=* names it.

## Readers

*tfv_reader_open*(), *tfv_reader_close*()
	Open a path that ends in *events*, *history* or *backward*, and close it.
	Under *span=*, its events are the spans. Opening waits for *when=*.

*tfv_reader_next*()
	Lends the next event or loss record. It never waits, but gives -EAGAIN.

*tfv_reader_each*()
	Calls a function on each. After a stop, it goes on with the very next.

*tfv_reader_fd*()
	A descriptor to poll after -EAGAIN.

## Events

*tfv_event_time*(), *tfv_event_cpu*(), *tfv_event_loss*()
	When and where; and for a loss record, its cause and count.

*tfv_event_pid*(), *tfv_event_comm*(), *tfv_event_system*(), *tfv_event_name*()
	The task, and the type.

*tfv_event_format*()
	Its line of text or JSON, or its token for *after=*.

*tfv_event_field_name*(), *tfv_event_field_kind*(), *tfv_event_integer*(), *tfv_event_string*()
	Its fields, with their declared types.

# EXAMPLE

See examples/count-events.c in the source.

# SEE ALSO

*tracefs-view*(5), *tfv*(1), *mount.tracefs-view*(8)
