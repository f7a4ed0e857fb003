tracefs-view(5)

# NAME

tracefs-view - the files, views and formats of a tracefs-view mount

# SYNOPSIS

```
cat event=sched_switch/pid=1234/events
cat by=comm,event/summary
cat span=syscall/'filter=ret<0'/history
cat start/span=runqueue/for=10s/histogram
cp  span=offcpu/flamegraph.svg last=2s/trace.dat /tmp
```

A path is a question: its directories are views, and its file is the form of the
answer. docs/questions.md, in the source, shows each with its output.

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

*summary*, *histogram*, *folded*, *flamegraph.svg*
	What *history* has, added up. See SUMMARIES.

*graph*
	*history* in the layout of the function_graph tracer, with the default
	options. Other events are its comments.

*fields*
	Each event type in view, with its fields and their types. It reads no event.

*event/*, *span/*, but not in *cpuN/* or a view
	A symbolic link to *../event=*_NAME_ for each event that is enabled or held,
	and to *../span=*_KIND_ for each kind, so that a shell completes them.

*start/*, at the root of the running kernel's tree
	The same files for a trace that each open starts. See STARTING A TRACE.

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

*trace.pftrace*
	*history* in Perfetto's own format. Every event is in *ftrace_event*, to the
	nanosecond, and threads are in their processes. System calls and
	function_graph's calls are slices. Each gap is a mark on the track "Lost
	events". An event of *syscalls:\** is there a second time as a raw call,
	because Perfetto makes its slices from those.

*trace.perf*
	*history* in perf's file format, with call chains and the symbols in use, for
	*perf sched*, *perf report* and *perf script*. A thread of an unknown process
	is its own. *perf sched latency* has the counts and delays of
	*span=runqueue/by=pid/summary*, with two exceptions. perf 6.1 leaves out the
	wait of a task that was preempted in the kernel (state R+). And where the
	trace lacks events, perf counts waits that we call unpaired.

*trace.systrace*
	*history* as text for Perfetto, which understands few events in this form. Each event is one line that has its name, and its
	tgid where that is known. Losses are comments.

*perf.data*
	*history* in perf's pipe format, for *perf script -i -* and
	*perf report -i -*. A loss of unknown size has the count 0. perf has its
	own parser of print formats, which fails on some. This form has no symbols,
	and a stack is a sample of its own: *trace.perf* is the better one to keep.

*status*
	See STATUS.

*README*, *error_log*, at the root and in its views only
	This page in brief; and the latest refusals and decoding faults.

The suffixes *.jsonl*, *.csv* and *.tsv* work on *events*, *history*,
*backward*, *summary* and *histogram*, though not all are listed. Nor is a file
listed in a view that it cannot honour. The exports keep each event's stack,
and the time of day. Those that count in nanoseconds give EINVAL for a clock of
unknown rate, such as *counter*.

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
*instances/* itself, and has the same entries, narrowed. Values are
percent-decoded: write / as %2F and % as %25. Views stack and intersect. They
are written in any order, and applied in this one: times; *span=*; the others;
*last=*_N_; *by=* and *value=*; *top=*.

*event=*_A_,_B_
	By name or _SYSTEM_:_NAME_, either of which may be a glob. A recording or
	an export knows only the events that are in it.

*pid=*_1_,_2_
	As set_event_pid does: the running task, either side of a switch, or the
	target of a wake-up. Pids are those of the root pid namespace.

*tgid=*_1_,_2_
	As *pid=*, for every thread of these processes. A task's process is known
	from saved_tgids, from the events of forks and execs, or from /proc.

*comm=*_GLOB_
	By the running task's name.

*cpu=*_0-3_,_8_
	By CPU.

*filter=*_EXPR_
	By the kernel's event filter syntax, with COMM, CPU, CPUS{...},
	_FIELD_.function and _FIELD_.ustring. A number may be a time, as in
	*duration>1.5ms*. An event that lacks any field named does not match. If no
	event in view could match, *error_log* says so; under *span=* or *start/*,
	open gives EINVAL.

*stack=kernel*, *stack=user*, *stack=kernel,user*
	Text keeps these stacks of each event that it keeps, and they do not count
	as events. Without it, a stack is an event of its own in text.

*fields=*_A_,_B_
	The columns of *.csv* and *.tsv*. See FIELDS.

*by=*, *value=*, *top=*, *every=*
	See SUMMARIES.

*span=*_KIND_
	See SPANS.

*since=*_T_, *until=*_T_
	By time, inclusive. _T_ is a time as it is printed; *now*, the moment of
	open; *+1.5s*, that long after the first event; or a time of day. With up to
	six decimals it stands for every time that the text rounds to it. With
	*until=*, *events* and *raw* end. If *keep=* or *record_max=* has dropped
	events that are later than *since=*, a loss record comes first.

*time=wall*
	Print times of day. See THE TIME OF DAY.

*last=*_2s_, *last=*_1000_
	The last stretch of time (*us*, *ms*, *s* or *m*, in either case) before
	open, or the last _N_ events that match. On a saved source, the present is
	its last event. A stretch of time starts with a loss record as *since=* does.

*for=*_5s_, *when=*_EVENT_
	See WAITING.

*after=*_POS_
	The events after the one with that *pos*; in *backward*, the older ones.
	Losses are counted from _POS_: a script that passes the last *pos* of each
	answer to its next request gets, or is told of, every event once. A *pos*
	from another mount gives ESTALE.

Loss records pass every view whose CPUs and times they touch. *metadata* ignores
views, and *status* heeds only their CPUs. A malformed view, an unknown event,
a time that the clock cannot honour, or a view that the file cannot, gives
EINVAL, and *error_log* says why. An unknown key gives ENOENT.

# THE TIME OF DAY

```
cat time=wall/since=17:47:51/until=17:47:52.5/history
```

Under *time=wall*, times are ISO 8601 in the daemon's time zone, as in
2026-12-25T17:47:51.500000+01:00. *since=* and *until=* take these forms:

*2026-12-25T17:47:51.4*, *2026-12-25 17:47*, *2026-12-25*
	In the daemon's zone, unless Z or an offset follows. A time that a change to
	or from summer time skips or repeats is refused.

*17:47:51*
	On the day of the trace. It is refused if the trace passes it twice.

*@1798217271.4*
	Seconds since 1970.

A live buffer has the time of day, to 1 ms, if its clock counts seconds. So do
its recordings and exports, a file from *trace-cmd record --date*, and one from
*perf record -k*. Any other trace gives EINVAL.

# FIELDS

```
cat event=kmalloc/fields=comm,call_site.sym,bytes_req.log2/history.csv
```

In *by=*, *value=* and *fields=*, the names *time*, *cpu*, *pid*, *tgid*,
*comm*, *system*, *event*, *stack* and *text* are the keys of JSON. Any other is
a field of the event, and *fields.pid* reaches one whose name clashes. Names are
checked at open: one that no event in view has gives EINVAL, and the nearest
names in *error_log*. An event that lacks a field is left out of a summary, and
has an empty cell in a table.

A field is shown as the event's text shows it, where one conversion prints it
alone: *call_site* is a symbol, and *gfp_flags* has names. A suffix changes that:

*.raw*, *.hex*
	The number, in decimal or hexadecimal.

*.sym*
	The symbol at that address, with no offset.

*.log2*, *.buckets=*_N_
	The number, rounded up to a power of two, or down to a multiple of _N_.

*.syscall*, *.errno*
	The name of that system call or error, on the traced machine.

*.csv* is RFC 4180, with a header. A text cell that starts with =, +, -, @ or a
tab gets a leading ', so that a spreadsheet keeps it as text. *.tsv* has a
header, no quoting, and the escapes of TEXT. The default columns are *time*,
*cpu*, *pid*, *comm* and *event*, and then the fields if one type is in view, or
else *text*. A gap is a row of *[lost]* and its count.

# SUMMARIES

```
cat event=kmalloc/by=call_site/value=bytes_alloc/top=10/summary
```

*by=*_A_,_B_
	Group by these. The default is *event* for *summary*, nothing for
	*histogram*, and *comm,stack* for the other two. Under *span=function*, those
	two group by *comm,stack,name* and add up *self*, so that no time counts twice.

*value=*_FIELD_
	The number to add up. Under *span=*, the default is *duration*.

*top=*_N_
	The first _N_ groups. In *history*, the _N_ events of largest value, largest
	first.

*every=*_1s_
	*summary* and *histogram* give a table for each interval that has anything
	in it, with its time. Intervals count from 0 on the trace's own clock. On a
	live buffer the files are then streams, like *events*.

The files are:

*summary*
	The keys, the count and, with a value, its sum, min, p50, p90, p99 and max.
	The largest sum, or else count, comes first.

*histogram*
	For each group, the count of values *from* each power of two *to*, but not
	including, the next. Negative values and zero have a row each.

*folded*
	Lines of _FRAME_;_FRAME_ _NUMBER_, for flame graph tools: the keys in order,
	with stacks outermost first, and the sum or else the count.

*flamegraph.svg*
	The same as a picture, with no script. Each frame's tooltip has its figures.

Text has units, and the other forms have nanoseconds. Counts, sums, minima and
maxima are exact, and percentiles are within 1%. Past 100,000 groups, the rest
are one row, *[other]*.

Each form ends with how many events were lost and how many spans were unpaired,
if any: in rows *[lost]* and *[unpaired]*, in a comment of *folded*, or in JSON
as {"lost":_N_,"unpaired":_N_}, with null for an unknown count. The other lines
of JSON have the columns' names, and the group in *keys*, where a key is a number
if it is shown in decimal.

# SPANS

```
cat span=syscall/'filter=duration>1ms && name==openat'/history
```

*span=* replaces the events by one for each pair of a beginning and an end. Its
system is *span*, and its name is the kind. It has the time of its end, the task
that it is about, the stack of its beginning, and the fields *start* and
*duration*. A field of the beginning that clashes with the span's own gets
*begin\_*. Every view and file works on spans, but for *after=*, *raw* and the
exports. If the trace lacks the events for a kind, *error_log* names them.

*syscall*
	Entry to exit, from *syscalls:\** or *raw_syscalls:\**, once if both are
	there. It has *name*, the arguments, *ret* and *errno*, which is a name:
	write *errno==ENOENT* or *ret==-2*. Where the traced architecture is unknown,
	a raw call's name is its number. *exit* and *exit_group* begin no span.

*runqueue*
	From *sched_wakeup*, *sched_wakeup_new* or being preempted, to running; from
	*sched_waking* if there is no *sched_wakeup*. It has *preempted* and *waker*.
	Without *sched_waking*, a wake-up from another CPU may name the task that it
	interrupted as the waker.

*offcpu*, *oncpu*
	Switched out to switched in, and the reverse, for every task but the idle
	one. It has the *state* that the task left in.

*block*
	*block_rq_issue* to *block_rq_complete*, for the task that issued it. It has
	*dev*, *sector*, *bytes*, *rwbs* and *error*. That task is a kworker if the
	request had to wait in a queue.

*irq*, *softirq*, *work*
	A handler's entry to its exit. It has *name*.

*function*
	function_graph's entry to its exit, or a probe to its return probe. It has
	*name*, *depth*, and *self*, the time outside the spans within it. Its
	callers are its stack. For a probe's arguments, write *span=*_F_,_F_*\_\_return*.

*marker*
	B|_PID_|_NAME_ to E|_PID_ in trace_marker, nested in each thread. It has
	*name*.

_A_,_B_ or _A_._FIELD_,_B_._FIELD_
	Event _A_ to the next _B_ of the same task, or with the same value in those
	fields. Its name is *pair*. It has the fields of both, and those of _B_ get
	*end\_* where they clash.

A gap ends every open span that it may have touched, and so does a beginning
that another overtakes. These, and those still open at the end, are unpaired:
they are counted, and have no duration.

# WAITING

```
cat for=5s/by=comm/summary
cp 'when=span:runqueue if duration>10ms'/last=2s/trace.dat slow.dat
```

*for=*_5s_
	From the moment of open until that much later; with *last=2s*, from 2 s
	before. A stream ends then, and any other file waits for it, in open. On a
	saved trace, it counts from *since=*, or else from the first event.

*when=*_EVENT_, *when=*_EVENT_ *if* _FILTER_
	Open waits for the first such event, or for a span with *span:*_KIND_. That
	is then the moment of open: *history* ends there, and *last=*, *for=* and
	*now* count from it. A gap does not set it off. It heeds *pid=*, *tgid=*,
	*comm=* and *cpu=*, and no other view of events. On a saved trace it is the
	first match, from *since=* on. If the trace ends with none, open gives
	ENODATA.

A file that waits consumes and holds the ring, as *events* does. It takes events
as they arrive, so it covers its whole interval, whatever the ring and *keep=*
hold. A summary's memory does not grow meanwhile. The text of *history*, and the
events of an export, count against *frozen_max=*. What came before *when=* is
there only as far back as *keep=* holds; past that, a loss record comes first.

# STARTING A TRACE

```
cat start/span=syscall/follow=1234/events
cat start/span=block/for=10s/histogram
cat start/'kprobe=vfs_read n=$arg3'/value=n/for=5s/histogram
cat start/uprobe=libc:malloc/span=function/follow=1234/for=5s/summary
```

Under *start/*, each open gets a trace instance of its own, with the events that
*event=*, *span=* and *when=* name, and its last close removes that. Tasks' exits
are recorded too, unseen, for their names. Only the mounting user may open there.
*start/event/* lists every event of the kernel, and *fields* starts nothing.

A file that ends needs *for=*, *when=* or *follow=*. Until the path has one of
those, the files that start a trace open by name but are not listed.

A trace leaves out the daemon and its reader. A stream also leaves out the rest
of the reader's pipeline, and the program that holds its terminal, such as sshd.
A switch between one of those and another task stays. With *pid=*, *tgid=* or
*follow=*, nothing is left out that they name.

These words set a trace up. Each is also an option of *mount.tracefs-view*(8).
The items of a list are joined by a comma or a plus sign.

*follow=*_PID_
	Only that process, its threads and its future children. The trace ends when
	the last of them has.

*buffer=*_SIZE_, *clock=*_NAME_
	Each CPU's ring, and its clock. The default size is 8 MiB, or less if all
	the CPUs' would come to over 128 MiB or a 64th of the memory.

*stack=kernel*, *stack=user*, *stack=kernel,user*
	Record these stacks. Under *span=*, only beginnings get the kernel's stack,
	where that takes no more than 16 triggers. User stacks are addresses, and
	need frame pointers.

*kprobe=*_FUNCTION_ _ARGUMENT_..., *kretprobe=*
	A probe, in the kernel's syntax. Its event is *probe:*_FUNCTION_, or
	*probe:*_FUNCTION_*\_\_return*. Under *span=function*, each brings the other.
	A % that is not followed by the code of an ASCII character stands as it is,
	as in %di. Write a comma as %2C.

*uprobe=*_FILE_:_SYMBOL_ _ARGUMENT_..., *uretprobe=*
	The same in a program. _FILE_ is a path (with %2F), a program on the
	daemon's PATH, or a library's name, such as *libc*. _SYMBOL_ may be an offset
	in the file, such as 0x1a40, which must be that of an instruction.

	A uprobe slows every process that maps _FILE_, whatever *follow=* says. A
	uretprobe can crash a Go program, which moves its stacks.

*function=*_GLOB_, *graph=*_GLOB_
	The function tracer, or function_graph, on these functions. What they call
	is traced only if it is named too: the kernel has set_graph_function at the
	top level only. If that is set there, it narrows this trace as well.
	*graph=* needs Linux 6.11. With *stack=kernel*, more than 64 functions are
	refused, for their stacks could bring the machine to a halt.

With *event=*, name the probes and the tracer's records there too, as in
*event=sched_switch,vfs_read*. *event=print* and *span=marker* get a copy of what
any task writes to the top level's trace_marker, from Linux 6.17 on.

*follow=*, *pid=*, *tgid=*, *cpu=* and *filter=* also go into the kernel, but only
where that cannot change the answer. So *span=block* records every task's
requests, since one ends in another task's context, and *follow=* then needs
set_ftrace_pid to keep track of the children. What the kernel refuses is in
*error_log*, in its own words.

# TEXT

A line is that of trace_pipe, with the default options and hash-ptr off. A gap
is *CPU:*_N_ *[LOST* _COUNT_ *EVENTS]*, with no count if none can be known. The
only departures:

- Control bytes from event data are written as \\n, \\t and \\x1b. The final
  newline of a marker or of bpf_printk ends its line. Stack traces keep their lines.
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
- Tracers with a layout of their own give one ordinary line for each record,
  except in *graph*.

# JSON

One object a line, always valid UTF-8: invalid bytes become U+FFFD. The
controls listed under TEXT are escaped, as in \\u2028. An event has:

*ts*, *time*
	The clock's integer, and the same as an exact string that *since=* takes.

*wall*
	The time of day, under *time=wall*.

*cpu*, *pid*, *comm*, *system*, *event*
	The last two are *unknown* for a record that has no format. *pid* is -1 for
	one that has no common_pid.

*tgid*
	The task's process, if that is known.

*fields*
	As declared: signed stays signed, pointers are "0x..." strings, and arrays
	are arrays. One that is not within its record is null.

*text*
	The line of text after the event's name, or after the time if it shows none.

*symbols*
	For each address that the text prints as a symbol, its field's name and that
	symbol, if there are any.

*rest*
	The bytes after the declared fields, in hex, if there are any. User events
	can have them.

*stack*
	The frames of its stack, innermost first, if it has one.

*pos*
	A token for *after=*, which a span does not have. If loss records follow a
	file's last event, its token goes on from after them.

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

*other_samples*
	How many samples of a perf.data are not of tracepoints, and so are not shown.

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

*mount.tracefs-view*(8), *tfv*(1), *libtracefs-view*(3)
