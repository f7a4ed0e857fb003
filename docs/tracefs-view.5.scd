tracefs-view(5)

# NAME

tracefs-view - the files, views and formats of a tracefs-view mount

# THE TREE

The root, each *cpuN/* and each *instances/NAME/* have the files below. Outside
*cpuN/*, the CPUs are merged by time, with ties to the lower CPU. *instances/*
follows mkdir and rmdir in tracefs; a mount of one instance shows no others.

"Held" is what the daemon has kept, and what the kernel's ring has yet to hand
over. Each open file has its own position.

*events*, *events.jsonl*
	Every event, from the oldest held. It never ends: it waits for more.

*history*, *history.jsonl*
	The events held at the moment of open.

*backward*, *backward.jsonl*
	The same, newest first.

*raw*, in *cpuN/* only
	Sub-buffers, as from trace_pipe_raw, with gaps flagged. It starts after the
	last whole one that any reader of it was given, and never ends. Under a view
	other than *cpu=* and *until=*, it does not move that place on.

*metadata*
	What a decoder needs for *raw*, as *trace-cmd restore -i* takes it.

*trace.dat*
	*history* for trace-cmd and KernelShark: version 6, with the gaps, the
	clock, and only the formats and symbols in use. Enum names are replaced by
	their values. Other tools show each pid under its latest name; a mount of
	the file shows the names and the causes of loss as they were. trace-cmd
	shows a gap only if an event follows it on its CPU. The file has one clock:
	from a recording that has had several, the last.

*trace.systrace*
	*history* for Perfetto. Each event is one line that has its name. Losses
	are comments.

*perf.data*
	*history* in perf's pipe format, for *perf script -i -* and
	*perf report -i -*. A loss of unknown size has the count 0. perf has its
	own parser of print formats, which fails on some.

*status*
	See STATUS.

*README*, *error_log*, at the root and in its views only
	This page in brief; and the latest refusals and decoding faults.

*events*, *raw* and a recording consume the ring. They empty the kernel's own
*trace*, and until they close, the kernel refuses to change the tracer or remove
the instance and, once the ring is mapped, to resize or snapshot it. *grep -r*
and *cp -r* wait on them forever. They can be polled and honour O_NONBLOCK. The
last reply can be read again; other offsets give ESPIPE.

The other files are fixed at open, have their true size from then on (4096
before), and can be read at any offset. They consume nothing where the ring can
be mapped. Elsewhere they move events into what the daemon keeps, where
*keep=* applies to them. For a trace from before a reboot, see THE PREVIOUS BOOT
in *mount.tracefs-view*(8).

On a saved source every file ends, and *raw* starts at the beginning.

# VIEWS

A directory named _KEY_=_VALUE_ exists, unlisted, in any directory but
*instances/* itself, and has the same entries, narrowed. Views stack and
intersect in any order; *last=*_N_ applies after the rest. Values are
percent-decoded: write / as %2F and % as %25.

*event=*_A_,_B_
	By name or _SYSTEM_:_NAME_, either of which may be a glob. A recording or
	an export knows only the events that are in it.

*pid=*_1_,_2_
	As set_event_pid does: the running task, either side of a switch, or the
	target of a wake-up. Pids are those of the root pid namespace.

*comm=*_GLOB_
	By the running task's name.

*cpu=*_0-3_,_8_
	By CPU.

*filter=*_EXPR_
	By the kernel's event filter syntax, with COMM, CPU, CPUS{...} and
	_FIELD_.function. An event that lacks any field named does not match.

*since=*_T_, *until=*_T_
	By time, inclusive. _T_ is a time as it is printed, or *now*, the moment of
	open. With up to six decimals it stands for every time that the text rounds
	to it. With *until=*, *events* and *raw* end. If *keep=* or *record_max=*
	has dropped events that are later than *since=*, a loss record comes first.

*last=*_2s_, *last=*_1000_
	The last stretch of time (*us*, *ms*, *s* or *m*, in either case) before
	open, or the last _N_ events that match. On a saved source, the present is
	its last event. A stretch of time starts with a loss record as *since=* does.

*after=*_POS_
	The events after the one with that *pos*; in *backward*, the older ones.
	Losses are counted from _POS_: a script that passes the last *pos* of each
	answer to its next request gets, or is told of, every event once. A *pos*
	from another mount gives ESTALE.

Loss records pass every view whose CPUs and times they touch. *metadata* ignores
views, and *status* heeds only their CPUs. A malformed view, an unknown event,
or a time that the clock cannot honour gives EINVAL, and *error_log* says why.
An unknown key gives ENOENT.

# TEXT

A line is that of trace_pipe, with the default options and hash-ptr off. A gap
is *CPU:*_N_ *[LOST* _COUNT_ *EVENTS]*, with no count if none can be known. The
only departures:

- Control bytes from event data are written as \\n, \\t and \\x1b. A marker's
  final newline ends its line. Stack traces keep their lines.
- U+2028 is written as \\xe2\\x80\\xa8. So, byte by byte, is whatever else
  ends a line or changes the direction of text in Unicode: U+0080 to U+009F,
  U+061C, U+200E, U+200F, U+2029 to U+202E, and U+2066 to U+2069. This holds
  in *trace.systrace*, *status* and *error_log* too.
- A task has the name that it had when the event left the ring, even where the
  kernel has forgotten it.
- What only the kernel can compute is *?*.
- With no BTF, enum names that the kernel left in a format print as numbers.
- A print format that cannot be compiled gives _name_=_value_ for each field.
- Syscalls have the newest kernel's spelling.
- Tracers with a layout of their own give one ordinary line for each record.

# JSON

One object a line, always valid UTF-8: invalid bytes become U+FFFD. The
controls listed under TEXT are escaped, as in \\u2028. An event has:

*ts*, *time*
	The clock's integer, and the same as an exact string that *since=* takes.

*cpu*, *pid*, *comm*, *system*, *event*
	The last two are *unknown* for a record that has no format.

*fields*
	As declared: signed stays signed, pointers are "0x..." strings, and arrays
	are arrays. One that is not within its record is null.

*text*
	The line of text after the event's name, or after the time if it shows none.

*pos*
	A token for *after=*. If loss records follow a file's last event, its token
	goes on from after them.

A loss record has *lost* (null if it cannot be known), *cause*, *cpu* and *ts*.
In an answer to *after=* that has no event, it has a *pos* too. The causes:

*overrun*
	The writer overwrote them.

*dropped*
	The ring was full, and overwrite is off or the write was a nested one.

*other_consumer*
	Another program took them, as from trace_pipe.

*slow_reader*
	This reader fell *keep=* behind another, or *record_max=* dropped them.

*reset*
	The ring was cleared, or its clock changed. Each CPU has a record.

*damaged*
	A sub-buffer or a saved file makes no sense there.

# STATUS

Lines of _key_: _value_.

*instance*, *clock*, *tracing_on*, *enabled_events*
	The buffer's name (left out for the top level) and settings.

*access*
	*mmap*, *read* or *file*: how the rings were last read. *status* maps none,
	so until then it says what the kernel offers, and misses an armed snapshot.

*lost\_*_CAUSE_, *uncounted_gaps*, *complete_since*
	The events lost to each cause, the gaps of unknown size, and the time from
	which no CPU has a gap.

*keep*, *kept*, *frozen_max*, *frozen*
	The mount's limits and use, in bytes.

*hint*
	Why nothing can arrive; or that the daemon is tracing itself, a latency
	tracer is on, or the trace is the previous boot's.

*daemon*, *readers*, *holders*
	The daemon's pid, how many files of events are open here, and the processes
	for which the ring is held, as _NAME_-_PID_.

*record*, *record_io*, *record_events*, *record_size*
	*running*, or *stopped* and why; *io_uring* or *pwrite*; and the events and
	bytes that are on disk now. What *record_max=* has dropped does not count.

# SEE ALSO

*mount.tracefs-view*(8), *libtracefs-view*(3)
