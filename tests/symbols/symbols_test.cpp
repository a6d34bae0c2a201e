#include <gtest/gtest.h>

#include <fstream>

#include "base/file.h"
#include "support/property.h"
#include "support/scratch.h"
#include "symbols/finding/kallsyms_cache.h"
#include "symbols/tables/demangle.h"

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
for (std::string rest; address == 0 && std::getline(list >> std::hex >> address, rest);) {}
if (address == 0)
    GTEST_SKIP() << "kernel addresses are hidden from this user";
  const Scratch cache;
  const std::string file = cache.path("kallsyms.v1");
  const auto inode = [&] { return file_status(open_regular_file(file).get()).st_ino; };
  const size_t size = load_running_kernel_symbols(cache.root(), {}).image->size();
  const auto first = inode();
  EXPECT_EQ(load_running_kernel_symbols(cache.root(), {}).image->size(), size);
  EXPECT_EQ(inode(), first);
  load_running_kernel_symbols(cache.root(), {{"new_module", Address{1}, 1}});
  EXPECT_NE(inode(), first);
  cache.write("kallsyms.v1", read_file(file).value_or("").substr(0, 5000));
  EXPECT_EQ(
      load_running_kernel_symbols(cache.root(), {{"new_module", Address{1}, 1}}).image->size(),
      size);
}

}  // namespace
}  // namespace reperf
