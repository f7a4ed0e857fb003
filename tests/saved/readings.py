# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which of a probe's readings can be believed."""

import calls
import case
import traces
from calls import Call, Text, inet, new, unix
from traces import SECOND as S

ENTER_CHDIR = traces.Type("syscalls:sys_enter_chdir",
                          ["int __syscall_nr", "const char * filename", "__data_loc char[] __filename_val"])


def changed(call, pointer=None, **values):
    """Each of its readings has these values. With a pointer, its second argument is there."""
    for event in call:
        if event.type.system == "pointee":
            event.values.update(values, pointer=pointer or event.values["pointer"])
        elif pointer and "args" in event.values:
            event.values["args"][1] = pointer
    return call


class Readings(case.SavedCase):
    def column(self, name, *made):
        trace = self.open_trace([event for call in made for event in call], unused=calls.READINGS)
        return [row[0] for row in case.tsv_rows(trace / f"span=syscall/fields={name}/history.tsv")[1:]]

    def test_numbers_count_only_if_a_mark_shows_that_their_page_was_read(self):
        places = [(0x5ff0, {"last": None}), (0x5ff8, {}), (0x5ff8, {"last": None}), (0x5000, {"first": None}),
                  (0x5000, {"first": "(fault)"})]
        made = [changed(Call(S + 10 * i, "connect", 3, inet("10.0.0.1", 80)), pointer, **marks)
                for i, (pointer, marks) in enumerate(places)]
        self.assertEqual(self.column("address", *made), ["10.0.0.1:80", "10.0.0.1:80", "?", "?", "?"])

    def test_a_written_address_needs_success_and_its_length(self):
        address = new(unix(b"/run/long"))
        made = [Call(S, "accept", 3, address, ret=-11), changed(Call(S + 10, "accept", 3, address), next_mark=None),
                Call(S + 20, "accept", 3, new(address, room=6)), Call(S + 30, "accept", 3, new(inet("::1", 1), room=6))]
        self.assertEqual(self.column("address", *made), ["?", "?", "/run...", "?"])

    def test_a_list_whose_slots_faulted_has_no_end_that_we_know_of(self):
        made = [changed(Call(S, "execve", 0x1000, ["a", "b", "c"]), 0x5ff0, last=None),
                changed(Call(S + 10, "execve", 0x1000, ["a"]), first=None)]
        self.assertEqual(self.column("argv", *made), ["a b...", "?"])

    def test_a_late_path_that_the_call_may_have_overwritten_is_unknown(self):
        made = [Call(S + 10 * i, "readlink", Text("text", is_cold=True, pointer=0x5000), buffer, 99, ret=ret)
                for i, (buffer, ret) in enumerate([(0x5000, 4), (0x5004, 4), (0x4000, 0x1001), (0x4000, 4), (0x5000, -2)])]
        self.assertEqual(self.column("path", *made), ["?", "?", "?", "text", "text"])

    def test_a_reading_of_another_pointer_or_of_an_earlier_call_is_not_taken(self):
        earlier = Call(S + 10, "stat", Text("earlier", pointer=0x5000))
        readings = [event for event in earlier if event.type.system == "pointee"]
        stale = Call(S, "chdir", Text("stale", pointer=0x6000))
        stale.entry[-1].values["args"][0] = 0x5000
        self.assertEqual(self.column("path", stale, readings, Call(S + 20, "chdir", 0x5000)), ["?", "?"])

    def test_an_entrys_own_string_is_known_up_to_its_first_dot(self):
        def chdir(time, text):
            entry, exit = Call(time, "chdir", 0x5000)
            own = {"__syscall_nr": calls.NUMBERS["chdir"], "__filename_val": text}
            return entry, ENTER_CHDIR(time, filename=0x5000, **own), exit

        made = [chdir(S + 10 * i, text) for i, text in enumerate(["/tmp", "/a.b", "/long...", ".x", None])]
        self.assertEqual(self.column("path", *made), ["/tmp", "/a...", "/long...", "?", "?"])
