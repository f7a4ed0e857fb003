# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a perf.data says beside its samples: where the kernel was, and how large its rings were."""

import case
import rig
from perf_files import KERNEL, PerfFile
from traces import TEXT_START

SYMBOLS = {name: TEXT_START + 0x1000 * n for n, name in enumerate(["_text", "_stext", "before", "wanted", "_etext"])}
SHIFT = 0x200000


class Headers(case.SavedCase):
    def open_perf(self, data, symbols=None):
        path, table = self.new_path("perf.data"), self.new_path("System.map")
        path.write_bytes(data)
        table.write_text("".join(f"{SYMBOLS[name]:x} T {name}\n" for name in symbols or ()))
        return self.open(path, symbols and table)

    def moved_kernel(self, anchor, order="<", kind=1):
        file, address = PerfFile(order), SYMBOLS[anchor] + SHIFT
        file.add(kind, file.pack("iiQQQ", -1, 0, address, 1 << 24, address) + bytes(32 if kind == 10 else 0) +
                 f"[kernel.kallsyms]{anchor}\0".encode(), 0)
        file.tick(1, 1, frames=[KERNEL, SYMBOLS["wanted"] + SHIFT + 16])
        return file.as_file()

    def test_symbols_move_by_whichever_one_the_kernels_map_names(self):
        for anchor, symbols in ("_text", SYMBOLS), ("_stext", SYMBOLS), ("_stext", list(SYMBOLS)[1:]):
            for order, kind in ("<", 1), (">", 1), ("<", 10):
                trace = self.open_perf(self.moved_kernel(anchor, order, kind), symbols)
                self.assertEqual(rig.records(trace / "history.jsonl")[0]["stack"], ["wanted"], (anchor, order, kind))

    def test_symbols_that_lack_it_are_said_to(self):
        trace = self.open_perf(self.moved_kernel("_stext"), list(SYMBOLS)[2:])
        (trace / "history").read_bytes()
        self.assert_told(trace, "lacks _stext")

    def test_a_backward_ring_has_a_loss_only_if_it_may_have_been_full(self):
        def has_loss(options, size):
            file, words = PerfFile(is_backward=True), ["perf", "record", *options.split()]
            file.tick(1, 0)
            file.records *= size // len(file.records[0])
            file.records.append(file.record(80, file.pack("QI", 11, len(words)) + b"".join(
                file.pack("I", len(word) + 1) + word.encode() + b"\0" for word in words)))
            return "lost" in rig.records(self.open_perf(file.as_pipe()) / "history.jsonl")[0]

        for options in "-m 8", "-m8", "-qm 8", "-m 7,1", "-m 32K", "--mmap-pages=8", "--mmap-pages 8", "-m 8 ls -m 99":
            self.assertEqual([has_loss(options, kib << 10) for kib in (4, 16, 24, 32)], [False] * 3 + [True], options)
        self.assertFalse(has_loss("-- ls -m 1", 4096))
        self.assertTrue(has_loss("-m what", 4096))
