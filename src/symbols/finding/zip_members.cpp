#include "symbols/finding/zip_members.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {
namespace {

constexpr std::string_view kMemberSeparator = "!/";

std::vector<ZipMember> list_elf_members(const UniqueFd& zip) {
  const auto directory = zip ? ZipDirectory::read(zip.get()) : std::nullopt;
  if (!directory) return {};
  std::vector<ZipMember> members = directory->mappable_members(zip.get());
  std::erase_if(members, [&](const ZipMember& member) {
    return !is_elf(zip.get(), member.start) ||
           member.name.find(kMemberSeparator) != std::string::npos;
  });
  return members;
}

}  // namespace

std::optional<BinaryIdentity> zip_holding(const BinaryIdentity& binary) {
  const size_t separator = binary.path.rfind(kMemberSeparator);
  if (binary.kind != BinaryKind::file || binary.length == 0 || separator == std::string::npos)
    return std::nullopt;
  BinaryIdentity zip = binary;
  zip.path.resize(separator);
  zip.start = {};
  zip.length = 0;
  return zip;
}

void ZipMembers::narrow(BinaryIdentity& file, FileOffset offset, const std::string& key,
                        const std::function<UniqueFd()>& open) {
  // A live view may meet new files without end.
  constexpr size_t kMostRemembered = 4096;
  const std::scoped_lock lock(mutex_);
  if (by_key_.size() > kMostRemembered) by_key_.clear();
  const auto [entry, is_new] = by_key_.try_emplace(key);
  if (is_new) entry->second = list_elf_members(open());
  const std::vector<ZipMember>& members = entry->second;
  const auto after = std::upper_bound(
      members.begin(), members.end(), offset,
      [](FileOffset wanted, const ZipMember& member) { return wanted < member.start; });
  if (after == members.begin()) return;
  const ZipMember& member = *std::prev(after);
  if (offset - member.start >= member.size) return;
  file.path += formatted("{}{}", kMemberSeparator, member.name);
  file.short_name = base_name(member.name);
  file.start = Address{raw(member.start)};
  file.length = member.size;
}

}  // namespace reperf
