# SPDX-License-Identifier: LGPL-2.1-or-later
"""The kernel's events that spans are made of, with the fields that matter, for made-up traces."""

from typing import Any

from traces import MARKER, Event, Type

STATES = {"R": 0, "S": 1, "D": 2, "T": 4, "t": 8, "X": 0x10, "Z": 0x20, "P": 0x40, "I": 0x80, "R+": 0x100}

RAW_ENTER = Type("raw_syscalls:sys_enter", ["long id", "unsigned long args[6]"], '"NR %ld", REC->id')
RAW_EXIT = Type("raw_syscalls:sys_exit", ["long id", "long ret"])
ENTER_OPENAT = Type(
    "syscalls:sys_enter_openat",
    ["int __syscall_nr", "int dfd", "const char * filename", "int flags", "umode_t mode",
     "__data_loc char[] __filename_val"],
    '"dfd: 0x%08lx, filename: 0x%08lx, flags: 0x%08lx, mode: 0x%08lx", ((unsigned long)(REC->dfd)), '
    '((unsigned long)(REC->filename)), ((unsigned long)(REC->flags)), ((unsigned long)(REC->mode))')
EXIT_OPENAT = Type("syscalls:sys_exit_openat", ["int __syscall_nr", "long ret"], '"0x%lx", REC->ret')
ENTER_MPROTECT = Type("syscalls:sys_enter_mprotect", ["int __syscall_nr", "unsigned long start", "size_t len"])
EXIT_MPROTECT = Type("syscalls:sys_exit_mprotect", ["int __syscall_nr", "long ret"], '"0x%lx", REC->ret')

SWITCH = Type(
    "sched:sched_switch",
    ["char prev_comm[16]", "pid_t prev_pid", "long prev_state", "char next_comm[16]", "pid_t next_pid"],
    '"prev_pid=%d prev_state=%s%s ==> next_pid=%d", REC->prev_pid, REC->prev_state & 0xff ? '
    '__print_flags(REC->prev_state & 0xff, "|", { 1, "S" }, { 2, "D" }, { 4, "T" }, { 8, "t" }, { 0x10, "X" }, '
    '{ 0x20, "Z" }, { 0x40, "P" }, { 0x80, "I" }) : "R", '
    'REC->prev_state & 0x100 ? "+" : "", REC->next_pid')
WAKING, WAKEUP, WAKEUP_NEW = (Type(f"sched:sched_{name}", ["char comm[16]", "pid_t pid"])
                              for name in ("waking", "wakeup", "wakeup_new"))
NEW_TASK = Type("task:task_newtask", ["pid_t pid", "unsigned long clone_flags"])
EXEC = Type("sched:sched_process_exec", ["pid_t pid", "pid_t old_pid"])

REQUEST = ["dev_t dev", "sector_t sector", "unsigned int nr_sector", "char rwbs[8]"]
ISSUE = Type("block:block_rq_issue", [*REQUEST, "unsigned int bytes"])
COMPLETE = Type("block:block_rq_complete", [*REQUEST, "int error"])
REQUEUE = Type("block:block_rq_requeue", REQUEST)

IRQ_ENTRY = Type("irq:irq_handler_entry", ["int irq", "__data_loc char[] name"])
IRQ_EXIT = Type("irq:irq_handler_exit", ["int irq"])
SOFTIRQ_ENTRY, SOFTIRQ_EXIT = (
    Type(f"irq:softirq_{name}", ["unsigned int vec"],
         '"vec=%u [action=%s]", REC->vec, __print_symbolic(REC->vec, { 1, "TIMER" }, { 3, "NET_RX" })')
    for name in ("entry", "exit"))
WORK_START, WORK_END = (
    Type(f"workqueue:workqueue_execute_{name}", ["void * work", "void * function"],
         '"work struct %p: function %ps", REC->work, REC->function') for name in ("start", "end"))

CALL = Type("ftrace:funcgraph_entry", ["unsigned long func", "int depth"])
RETURN = Type("ftrace:funcgraph_exit", ["unsigned long func", "int depth", "u64 calltime", "u64 rettime"])


def probe(name: str) -> Type:
    return Type(f"probe:{name}", ["unsigned long __probe_ip"])


def return_probe(name: str) -> Type:
    return Type(f"probe:{name}", ["unsigned long __probe_func", "unsigned long __probe_ret_ip"])


def switch(time: int, cpu: int, before: int, state: str, after: int, **more: Any) -> Event:
    return SWITCH(time, cpu, before, prev_pid=before, prev_comm=f"t{before}", prev_state=STATES[state],
                  next_pid=after, next_comm=f"t{after}", **more)


def mark(time: int, text: str, cpu: int = 0, task: int = 1) -> Event:
    return MARKER(time, cpu, task, buf=text + "\n")
