# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which functions a name in uprobe= stands for. Nothing is probed here: guest/probe_places does that."""

import lzma
import os

from case import SavedCase, run
from elf_files import LOCAL, TEXT, Namer, Symbol, build, elf_image, mapping_of, offset_of

SYMBOLS = {
    "int": "_ZN2db5Table6insertEi", "text": "_ZN2db5Table6insertEiPKc", "template": "_ZN2db5Table6insertIlEEvT_",
    "cold": "_ZN2db5Table6insertEi.cold", "thunk": "_ZThn8_N2db5Table6insertEi", "clone": "_ZL4stepi.constprop.0",
    "get": "_ZN2db5Table3getEv", "const": "_ZNK2db5Table3getEv", "tagged": "_ZN2db4nameB5cxx11Ev",
    "plus": "_ZN2db5TableplEi", "shift": "_ZN2db5TablelsEi", "call": "_ZN2db5TableclEi", "new": "_ZN2db5TablenwEm",
    "bool": "_ZNK2db5TablecvbEv", "made": "_ZN2db5TableC1Ev", "base": "_ZN2db5TableC2Ev", "gone": "_ZN2db5TableD2Ev",
    "pair": "_ZN2db3MapIilE4findEi", "other": "_ZN2db3MapIccE4findEc", "hidden": "_ZN12_GLOBAL__N_16helperEv",
    "lambda": "_ZZN2db3runEiENKUliE_clEi", "run": "_ZN2db3runEi", "c": "plain",
    "old": "_ZNSt4listIiE4sortEv", "abi": "_ZNSt7__cxx114listIiE4sortEv",
    "u8": "_ZN5krate5parse17h0123456789abcdefE", "u16": "_ZN5krate5parse17hfedcba9876543210E",
    "trait": "_ZN49_$LT$krate..Lexer$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
    "method": "_RNvMCs1234_5krateNtB2_5Lexer4next", "generic": "_RINvCs1234_5krate4scanhEB2_",
}


class Names(SavedCase):
    def setUp(self):
        super().setUp()
        self.namer, self.program = Namer(self), self.scratch / "program"

    def offsets(self, name, verb="find"):
        answer = self.namer.ask(verb, self.program, name)
        return answer if answer.startswith("refused") else sorted(int(word, 16) for word in answer.split())

    def write_program(self):
        self.program.write_bytes(elf_image([Symbol(symbol, TEXT + 4 * n, 4) for n, symbol in enumerate(SYMBOLS.values())]))
        self.places = {key: self.offsets(symbol)[0] for key, symbol in SYMBOLS.items()}

    def check(self, cases, verb="find"):
        for name, keys in cases.items():
            self.assertEqual(self.offsets(name, verb), sorted(self.places[key] for key in keys.split()), name)

    def test_a_name_stands_for_each_overload_unless_it_picks_one(self):
        self.write_program()
        self.check({"db::Table::insert": "int text template", "::db :: Table :: insert": "int text template",
                    "db::Table::insert(int)": "int", "db::Table::insert (int,char const *)": "text",
                    "db::Table::insert(int, const char*)": "text", "db::Table::insert<long>": "template",
                    "void db::Table::insert<long>(long)": "template", "db::Table::insert(long)": "template",
                    "db::Table::get": "get const", "db::Table::get(void)": "get", "db::Table::get() const": "const",
                    "db::Map::find": "pair other", "db::Map<int, long>::find": "pair", "db::Map<char,char>::find": "other",
                    "db::Table::Table": "made base", "db::Table::~Table()": "gone", "db::name": "tagged",
                    "std::list::sort": "old abi", "std::__cxx11::list::sort": "abi",
                    "helper": "hidden", "step": "clone", "step(int)": "clone", "db::run": "run", "plain(int)": "c"})

    def test_operators(self):
        self.write_program()
        self.check({"db::Table::operator+": "plus", "db::Table::operator + (int)": "plus", "db::Table::operator<<": "shift",
                    "db::Table::operator()": "call", "db::Table::operator()(int)": "call", "db::Table::operator new": "new",
                    "db::Table::operator bool": "bool"})

    def test_rust(self):
        self.write_program()
        self.check({"krate::parse": "u8 u16", "krate::parse()": "u8 u16", "krate::parse::hfedcba9876543210": "u16",
                    "krate::Lexer::fmt": "trait", "<krate::Lexer as core::fmt::Debug>::fmt": "trait",
                    "krate::Lexer::next": "method", "krate::scan": "generic", "krate::scan<u8>": "generic"})

    def test_each_name_that_a_stack_or_nm_shows_is_found(self):
        self.write_program()
        for key in SYMBOLS.keys() - {"cold", "thunk"}:
            shown = self.namer.function(mapping_of(self.program), self.places[key])
            self.assertIn(self.places[key], self.offsets(shown), shown)
            if not SYMBOLS[key].startswith("_R"):
                listed = run("c++filt", SYMBOLS[key]).decode().strip()
                self.assertIn(self.places[key], self.offsets(listed, "find-one"), listed)

    def test_arguments_need_one_signature(self):
        self.write_program()
        self.check({"db::Table::Table": "made base", "step(int) [clone .constprop.0]": "clone"}, "find-one")
        self.assertIn("db::Table::insert(int); db::Table::insert(int, char const*); void db::Table::insert<long>(long)",
                      self.offsets("db::Table::insert", "find-one"))
        self.assertIn("write one of step(int) [clone .constprop.0]", self.offsets("step", "find-one"))

    def test_a_name_that_is_not_there_gets_the_nearest(self):
        self.write_program()
        for name, nearest in [("insert", "db::Table::insert"), ("db::Table::get(int)", "db::Table::get()"),
                              ("db::Map<int, int>::find", "db::Map<int, long>::find"), ("db::Table::<(", "db::Table::")]:
            self.assertIn(f"did you mean {nearest}", self.offsets(name))

    def test_too_many_are_refused(self):
        self.program.write_bytes(elf_image([Symbol(f"_Z1fILi{n}EEvv", TEXT + n, 1) for n in range(65)]))
        self.assertIn("too many functions: write one of void f<0>()", self.offsets("f"))

    def test_a_stripped_programs_function_is_in_its_own_debug_file(self):
        offset = offset_of(build(self.program, "hidden", "-g"), "hidden")
        run("objcopy", "--only-keep-debug", self.program, "program.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", self.program)
        self.assertEqual(self.offsets("hidden"), [offset])
        os.rename(build(self.scratch / "other", "hidden", "-O0"), "program.debug")
        self.assertIn("has no symbols", self.offsets("hidden"))

    def test_or_in_its_minidebuginfo(self):
        packed = lzma.compress(elf_image([Symbol("_Z7privatei", TEXT + 16, binding=LOCAL)]))
        self.program.write_bytes(elf_image([Symbol("public", TEXT)], is_dynamic=True, more=[(".gnu_debugdata", 1, packed)]))
        self.assertEqual(self.offsets("private"), [self.offsets("public")[0] + 16])
