# SPDX-License-Identifier: LGPL-2.1-or-later
"""A trace of Linux 6.1 with PREEMPT_RT, whose records have a fifth common field and whose handlers are threads."""

import case
import kernel_events as k
import traces
from rig import records
from traces import HARDIRQ, SECOND as S

IRQS_OFF, NEED_RESCHED, LAZY_RESCHED = 0x01, 0x04, 0x20


def realtime(kind):
    fields = ["unsigned char common_preempt_lazy_count", *(field.declaration for field in kind.fields[len(traces.COMMON):])]
    return traces.Type(f"{kind.system}:{kind.name}", fields, kind.print_format)


IRQ_ENTRY, IRQ_EXIT, SWITCH = map(realtime, (k.IRQ_ENTRY, k.IRQ_EXIT, k.SWITCH))


class Realtime(case.SavedCase):
    def setUp(self):
        super().setUp()
        depths = {"common_preempt_count": 0x41, "common_preempt_lazy_count": 2}
        self.trace = self.open_trace([
            IRQ_ENTRY(S, 0, 1, IRQS_OFF | HARDIRQ | LAZY_RESCHED, irq=27, name="disk", **depths),
            IRQ_EXIT(S + 5, 0, 1, IRQS_OFF | HARDIRQ | LAZY_RESCHED | NEED_RESCHED, irq=27, **depths),
            SWITCH(S + 10, 0, 1, prev_pid=1, next_pid=2), SWITCH(S + 90, 0, 2, prev_pid=2, prev_comm="irq/27-disk")])

    def test_seven_flags_are_shown_as_five(self):
        self.assertEqual([line.split()[2:] for line in (self.trace / "event=irq/history").read_text().splitlines()],
                         [["dph14", "1.000000:", "irq_handler_entry:", "irq=27", "name=disk"],
                          ["dNh14", "1.000000:", "irq_handler_exit:", "irq=27"]])
        self.assertEqual(records(self.trace / "history.jsonl")[0]["fields"], {"irq": 27, "name": "disk"})

    def test_irq_times_the_stub_and_oncpu_the_handler(self):
        self.assertEqual(self.spans(self.trace, "span=irq", "name", "duration"), ([("disk", 5)], 0))
        self.assertEqual(self.spans(self.trace, "span=oncpu/comm=irq*", "comm", "duration"), ([("irq/27-disk", 80)], 0))

    def test_a_pair_takes_over_no_common_field(self):
        [pair] = records(self.trace / "span=irq_handler_entry,irq_handler_exit/history.jsonl")
        self.assertEqual(pair["fields"], {"start": S, "duration": 5, "irq": 27, "name": "disk", "end_irq": 27})
