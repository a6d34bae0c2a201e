#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "support/property.h"
#include "support/scratch.h"
#include "symbols/finding/caches/kallsyms_cache.h"
#include "symbols/tables/constrained_names.h"
#include "symbols/tables/demangle.h"
#include "symbols/tables/jit/jit_map.h"

namespace reperf {
namespace {

std::string name_at(const SymbolTable& table, u64 place) {
  const SymbolIndex index = table.find(place);
  return index == SymbolIndex::none ? "" : std::string(table.name(index));
}

TEST(Demangle, HandlesCppAndBothRustSchemes) {
  EXPECT_EQ(demangle("_ZNSt6vectorIiSaIiEE9push_backERKi"),
            "std::vector<int, std::allocator<int> >::push_back");
  EXPECT_EQ(demangle("_ZN4core3ptr13drop_in_place17h0123456789abcdefE"),
            "core::ptr::drop_in_place");
  EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
  EXPECT_EQ(demangle("_Znot_mangled"), "_Znot_mangled");
}

TEST(Demangle, LeavesOutRequiresClauses) {
  EXPECT_EQ(demangle("_Z1fIiEvT_Q1CIS0_E"), "f<int>");
  if (!demangle_constrained("_Z1fv", kKiB)) GTEST_SKIP() << "built without llvm-19-dev";
  EXPECT_EQ(demangle("_Z1fIiQ1CIT_EEvS0_"), "f<int>");
  EXPECT_EQ(demangle("_ZN1A1gITk1CiEEvT_"), "A::g<int>");
  EXPECT_EQ(demangle("_ZN1AIiEF1fES0_Q1CIT_E"), "A<int>::friend f");
}

/// A<A<A<int, int>, A<int, int> >, ...>, of which `first` is the number of the first substitution.
std::string doubling_type(size_t levels, size_t first) {
  const auto reference = [](size_t number) {
    constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return formatted("S{}{}_", kDigits[(number - 1) / 36], kDigits[(number - 1) % 36]);
  };
  std::string type = "1AI";
  for (size_t level = 0; level < levels; ++level) type += reference(first) + "I";
  type += "iiE";
  for (size_t level = 0; level < levels; ++level) type += reference(first + 1 + level) + "E";
  return type;
}

TEST(Demangle, LeavesCppNamesThatExplode) {
  EXPECT_EQ(demangle(("_Z1fI" + doubling_type(1, 1) + "Evv").c_str()),
            "f<A<A<int, int>, A<int, int> > >");
  for (const char* pack : {"", "Dp"}) {
    const auto name = [&](size_t levels) {
      return formatted("_Z1fI{}{}Evv", pack, doubling_type(levels, 1));
    };
    EXPECT_GT(demangle(name(10).c_str()).size(), 16'000U);
    EXPECT_EQ(demangle(name(60).c_str()), name(60));
  }
  const std::string deep = "_Z1fI" + std::string(100'000, 'P') + "iEvv";
  EXPECT_EQ(demangle(deep.c_str()), deep);
}

TEST(Demangle, LeavesRustNamesThatExplode) {
  // Tuples of two, each of the one within and a reference to it.
  const auto tuples = [](size_t levels) {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    std::string name = "_RINvC1a1f" + std::string(levels, 'T') + "h";
    for (size_t level = levels; level > 0; --level) name += formatted("B{}_E", kDigits[7 + level]);
    return name + "E";
  };
  EXPECT_EQ(demangle(tuples(2).c_str()), "a::f::<((u8, u8), (u8, u8))>");
  for (const std::string& name : {tuples(50), std::string("_RNvMINvC1a1fFGzzzzzzzzzz_EuEh1g"),
                                  "_RINvC1a1f" + std::string(10'000, 'R') + "hE"})
    EXPECT_EQ(demangle(name.c_str()), name);
  EXPECT_EQ(demangle("_RNvMINvC1a1fFG0_EuEh1g"), "<u8>::g");
  EXPECT_EQ(demangle("_RNvC1a9CFGREG_ID"), "a::CFGREG_ID");
}

TEST(JitMap, NamesEveryLineThatCoversAnAddress) {
  check_property([](Choices& choose) {
    std::string text;
    std::vector<std::set<std::string>> expected(60);
    while (!choose.exhausted()) {
      const u64 start = choose.below(40);
      const u64 size = 1 + choose.below(20);
      const std::string name = formatted("f{}", choose.below(4));
      text += formatted("{:x} {:x} {}\n", start, size, name);
      for (u64 address = start; address < start + size; ++address) expected[address].insert(name);
    }
    const JitMap map = parse_jit_map(text);
    EXPECT_EQ(map.problem, "");
    for (u64 address = 0; address < expected.size(); ++address) {
      const std::string name = name_at(*map.table, address);
      std::vector<std::string_view> found = split(name, " or");
      std::sort(found.begin(), found.end());
      EXPECT_EQ(join(found, " "), join(expected[address], " "));
    }
  });
}

TEST(JitMap, ListsTheLatestCandidatesFirst) {
  const JitMap map = parse_jit_map("10 8 a\n10 8 b\n10 8 c\n10 8 d\n10 8 e\n10 8 f\n");
  EXPECT_EQ(name_at(*map.table, 0x10), "f or e or d or c or 2 more");
}

TEST(SymbolTable, FindsWhatALinearSearchFinds) {
  check_property([](Choices& choose) {
    SymbolTableBuilder builder;
    std::vector<Symbol> symbols;
    for (u64 next = choose.below(1000); !choose.exhausted();) {
      symbols.push_back({next, static_cast<u32>(1 + choose.below(50))});
      next += symbols.back().size + (choose.flip() ? 0 : choose.below(1U << choose.below(20)));
    }
    for (auto symbol = symbols.rbegin(); symbol != symbols.rend(); ++symbol) {
      builder.add(symbol->start, symbol->size, 0, builder.add_name(std::to_string(symbol->start)),
                  Binding::global);
    }
    const auto table = builder.finish();
    for (size_t i = 0; i < symbols.size(); ++i) {
      const u64 end = symbols[i].start + symbols[i].size;
      EXPECT_EQ(name_at(*table, symbols[i].start), std::to_string(symbols[i].start));
      EXPECT_EQ(name_at(*table, end - 1), std::to_string(symbols[i].start));
      EXPECT_EQ(name_at(*table, end).empty(),
                i + 1 == symbols.size() || symbols[i + 1].start != end);
    }
  });
}

TEST(SymbolTable, PrefersThePublicAliasAndSeesPastNestedSymbols) {
  SymbolTableBuilder builder;
  builder.add(100, 50, 0, builder.add_name("weak_and_much_longer"), Binding::weak);
  builder.add(100, 50, 0, builder.add_name("malloc"), Binding::global);
  builder.add(100, 50, 0, builder.add_name("__libc_malloc"), Binding::global);
  builder.add(110, 5, 0, builder.add_name("inner"), Binding::local);
  builder.add(200, 0, 30, builder.add_name("label"), Binding::local);
  const auto table = builder.finish();
  EXPECT_EQ(name_at(*table, 112), "inner");
  EXPECT_EQ(name_at(*table, 140), "malloc");
  EXPECT_EQ(name_at(*table, 229), "label");
  EXPECT_EQ(name_at(*table, 230), "");
}

TEST(Kallsyms, KeepsModulesApartAndSurvivesTheCache) {
  const KernelSymbols parsed = parse_kallsyms(
      "0000000000000000 A fixed_percpu_data\nffffffff81000000 T _text\nffffffff81000000 T "
      "startup\nffffffff81000100 t helper\n"
      "ffffffffc0001000 t poll\t[kvm]\nffffffffc0002000 t bpf_prog_1\t[bpf]\n");
  ByteWriter stored;
  parsed.encode(stored);
  ByteCursor in(stored.bytes(), ByteOrder::native);
  const KernelSymbols symbols = KernelSymbols::decode(in);
  EXPECT_EQ(symbols.landmarks.at("_text"), Address{0xffffffff81000000});
  EXPECT_EQ(name_at(*symbols.image, 0xffffffff810000ff), "startup");
  EXPECT_EQ(name_at(*symbols.image, 0xffffffffc0001000), "");
  EXPECT_EQ(name_at(*symbols.modules.at("kvm"), 0xffffffffc0001010), "poll");
  EXPECT_EQ(symbols.modules.size(), 1U);
}

TEST(KallsymsCache, IsRebuiltWhenModulesChangeOrItIsDamaged) {
  u64 address = 0;
  std::ifstream list("/proc/kallsyms");
  // The first symbols may be offsets into per-CPU data, which start at 0.
  for (std::string rest; address == 0 && std::getline(list >> std::hex >> address, rest);) {
  }
  if (address == 0) GTEST_SKIP() << "kernel addresses are hidden from this user";
  const Scratch cache;
  const std::string file = cache.path("kallsyms.v2");
  const auto inode = [&] { return file_status(open_regular_file(file).get()).st_ino; };
  const size_t size = load_running_kernel_symbols(cache.root(), {}).image->size();
  const auto first = inode();
  EXPECT_EQ(load_running_kernel_symbols(cache.root(), {}).image->size(), size);
  EXPECT_EQ(inode(), first);
  load_running_kernel_symbols(cache.root(), {{"new_module", Address{1}, 1}});
  EXPECT_NE(inode(), first);
  cache.write("kallsyms.v2", read_file(file).value_or("").substr(0, 5000));
  EXPECT_EQ(
      load_running_kernel_symbols(cache.root(), {{"new_module", Address{1}, 1}}).image->size(),
      size);
}

}  // namespace
}  // namespace reperf
