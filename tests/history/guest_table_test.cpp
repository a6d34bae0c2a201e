#include "history/guests/guest_table.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "format/files/name_notes.h"
#include "format/files/recording.h"
#include "history/guests/vm_choice.h"

namespace reperf {
namespace {

using Pids = std::vector<Pid>;

void skim_guest_notes(GuestTable& table, Bytes records) {
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    const NameNote note = decode_name_note(record);
    if (const auto* guest = std::get_if<GuestNote>(&note)) table.add(*guest);
    if (const auto* piece = std::get_if<FilePiece>(&note)) table.add_piece(*piece);
  });
}

VmChoice vm_choice(std::string_view list, VmChoice::Numbers numbers) {
  VmChoice choice;
  choice.add(list, numbers);
  return choice;
}

TEST(GuestTable, JoinsTheFeatureAndTheNotes) {
  Recording recording;
  recording.features.guest_names = {{Pid{7}, "web"}};
  GuestTable table(recording);
  GuestNote large{.vm = {Pid{9}, "web"}};
  for (i32 index = 0; index < 10'000; ++index)
    large.vcpus.push_back({Tid{100 + index}, VcpuId{static_cast<u32>(index)}});
  ByteWriter out;
  encode_guest_notes(out, {.vm = {Pid{7}, ""}});
  encode_guest_notes(out, large);
  skim_guest_notes(table, out.bytes());
  EXPECT_EQ(table.pids_named("web"), (Pids{Pid{7}, Pid{9}}));
  EXPECT_EQ(table.vcpu_of(Tid{10'099}), VcpuId{9'999});
  table.forget(Pid{9});
  EXPECT_EQ(table.vcpu_of(Tid{100}), std::nullopt);
  EXPECT_EQ(table.name_of(Pid{9}), "");
}

TEST(GuestTable, HasTheLatestEditionOfAFileThatIsWhole) {
  GuestTable table{Recording()};
  const auto pieces = [](u32 edition, const std::string& contents) {
    ByteWriter out;
    encode_file_pieces(out, GuestFileName{Pid{7}, edition, "devices"}.text(), contents);
    return std::string(out.bytes());
  };
  const std::string first(200'000, 'a');
  skim_guest_notes(table, pieces(1, first));
  const std::string cut = pieces(2, std::string(200'000, 'b'));
  skim_guest_notes(table, Bytes(cut).first(Record::size_at(cut.data(), ByteOrder::native)));
  EXPECT_EQ(*table.kept_file(Pid{7}, "devices"), first);
  skim_guest_notes(table, pieces(3, "c") + pieces(1, first));
  EXPECT_EQ(*table.kept_file(Pid{7}, "devices"), "c");
  EXPECT_EQ(table.kept_file(Pid{7}, "kallsyms"), nullptr);
}

TEST(VmChoice, TellsNamesThatAreNumbersOrHoldCommasFromPids) {
  using enum VmChoice::Numbers;
  Recording recording;
  recording.features.guest_names = {{Pid{7}, "100"}, {Pid{100}, "db,eu"}};
  const GuestTable table(recording);
  EXPECT_EQ(vm_choice("100", names_first).resolve(table.all(), "here"), Pids{Pid{7}});
  EXPECT_FALSE(vm_choice("100", names_first).matches(Pid{100}, table));
  EXPECT_TRUE(vm_choice("7", names_first).matches(Pid{7}, table));
  EXPECT_FALSE(vm_choice("100", pids).matches(Pid{7}, table));
  EXPECT_EQ(vm_choice("db,,eu,5", pids).resolve(table.all(), "here"), (Pids{Pid{5}, Pid{100}}));
  EXPECT_TRUE(vm_choice("qemu", pids).matches(Pid{8}, table, "qemu"));
  EXPECT_FALSE(vm_choice("qemu", pids).matches(Pid{7}, table, "qemu"));
  EXPECT_THROW(vm_choice("5", names_first).resolve(table.all(), "here"), Error);
  EXPECT_THROW(vm_choice("web,", pids), Error);
}

}  // namespace
}  // namespace reperf
