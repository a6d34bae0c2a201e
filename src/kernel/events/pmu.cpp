#include "kernel/events/pmu.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// "uncore_imc_10" gives "uncore_imc" and 10.
std::pair<std::string, u64> split_number(std::string_view name) {
  const size_t underscore = name.rfind('_');
  const auto number = underscore == std::string_view::npos
                          ? std::nullopt
                          : parse_integer<u64>(name.substr(underscore + 1));
  return {std::string(number ? name.substr(0, underscore) : name), number.value_or(0)};
}

/// Whether the name is the family's with a number after it. Two hexadecimal digits are too often
/// a word, as in cpum_cf and amd_df.
bool is_box_of(std::string_view name, std::string_view family) {
  if (!name.starts_with(family)) return false;
  name.remove_prefix(family.size());
  if (name.starts_with('_')) name.remove_prefix(1);
  return parse_number(name) || (name.size() > 2 && parse_integer<u64>(name, 16));
}

}  // namespace

bool matches_glob(std::string_view pattern, const std::string& text) {
  return ::fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0;
}

u64* config_word(EventAttr& attr, std::string_view name) {
  if (name == "config") return &attr.config;
  if (name == "config1") return &attr.config1;
  if (name == "config2") return &attr.config2;
  return name == "config3" ? &attr.config3 : nullptr;
}

u32 Pmu::type() const {
  if (!type_) type_ = parse_integer<u32>(read_line(directory_ + "/type"));
  if (!type_)
    throw Error(formatted("cannot read {}/type", directory_),
                "Check that /sys is mounted and readable.");
  return *type_;
}

std::optional<CpuList> Pmu::cpu_list(std::string_view file) const {
  const auto text = read_file(formatted("{}/{}", directory_, file));
  return text ? std::optional(parse_cpu_list(*text)) : std::nullopt;
}

std::optional<CpuList> Pmu::representative_cpus() const { return cpu_list("cpumask"); }

std::optional<CpuList> Pmu::core_cpus() const { return cpu_list("cpus"); }

bool Pmu::is_core() const { return is_one_of(name_, "cpu cpum_cf cpum_sf") || core_cpus(); }

u64 Pmu::capability(std::string_view name) const {
  return parse_number(read_line(formatted("{}/caps/{}", directory_, name))).value_or(0);
}

bool Pmu::has_alias(std::string_view name) const {
  return read_file(formatted("{}/events/{}", directory_, name)).has_value();
}

std::vector<std::string> Pmu::alias_names() const {
  std::vector<std::string> names = list_directory(directory_ + "/events");
  std::erase_if(names, [](std::string_view name) {
    return is_one_of(name.substr(std::min(name.rfind('.'), name.size())),
                     ".scale .unit .per-pkg .snapshot");
  });
  return names;
}

PmuAlias Pmu::read_alias(const std::string& name) const {
  const std::string path = formatted("{}/events/{}", directory_, name);
  return {name, read_line(path), parse_real(read_line(path + ".scale")).value_or(1),
          read_line(path + ".unit"), read_file(path + ".snapshot").has_value()};
}

std::optional<PmuAlias> Pmu::find_alias(std::string_view name) const {
  for (const std::string& candidate : alias_names()) {
    if (lower_case(candidate) == lower_case(name)) return read_alias(candidate);
  }
  return std::nullopt;
}

std::vector<std::string> Pmu::field_names() const { return list_directory(directory_ + "/format"); }

bool Pmu::has_field(std::string_view name) const {
  return std::ranges::count(field_names(), name) > 0;
}

bool Pmu::set_field(std::string_view field, u64 value, EventAttr& attr) const {
  // A format reads like "config:0-7,32-35": the word, then bit ranges from the value's low end.
  const std::string format = read_line(formatted("{}/format/{}", directory_, field));
  std::string_view ranges = format;
  u64* word = config_word(attr, take_until(ranges, ':'));
  if (word == nullptr) return false;
  u64 rest = value;
  unsigned width = 0;
  for (const Cpu number : parse_cpu_list(ranges)) {
    const u64 bit = u64{1} << (raw(number) % 64);
    *word = (rest & 1) != 0 ? *word | bit : *word & ~bit;
    rest >>= 1;
    ++width;
  }
  if (rest != 0) {
    throw Error(formatted("{:#x} is too large for the field '{}' of {}", value, field, name_),
                formatted("It holds values up to {:#x}.", (u64{1} << width) - 1));
  }
  return true;
}

PmuCatalog::PmuCatalog() : sysfs_(sysfs_root()) {}

const std::vector<Pmu>& PmuCatalog::all() const {
  if (pmus_) return *pmus_;
  const std::string root = sysfs_ + "/bus/event_source/devices";
  std::vector<std::string> names = list_directory(root);
  std::sort(names.begin(), names.end(),
            [](const auto& a, const auto& b) { return split_number(a) < split_number(b); });
  pmus_.emplace();
  for (const std::string& name : names) pmus_->emplace_back(name, formatted("{}/{}", root, name));
  return *pmus_;
}

std::vector<const Pmu*> PmuCatalog::matching(std::string_view pattern) const {
  std::vector<const Pmu*> found;
  for (const Pmu& pmu : all()) {
    if (pmu.name() == pattern) return {&pmu};
    for (const std::string& wanted : {std::string(pattern), formatted("uncore_{}", pattern)}) {
      if (matches_glob(wanted, pmu.name()) || is_box_of(pmu.name(), wanted) ||
          matches_glob(wanted, split_number(pmu.name()).first)) {
        found.push_back(&pmu);
        break;
      }
    }
  }
  return found;
}

std::vector<const Pmu*> PmuCatalog::family_of(const Pmu& box) const {
  const std::string family = split_number(box.name()).first;
  std::vector<const Pmu*> boxes;
  for (const Pmu& pmu : all()) {
    if (&pmu == &box || is_box_of(pmu.name(), family)) boxes.push_back(&pmu);
  }
  return boxes;
}

const Pmu* PmuCatalog::of_type(u32 type) const {
  const auto found = std::ranges::find(all(), type, &Pmu::type);
  return found != all().end() ? &*found : nullptr;
}

const std::vector<const Pmu*>& PmuCatalog::hybrid_cores() const {
  if (hybrid_cores_) return *hybrid_cores_;
  std::vector<const Pmu*> cores;
  for (const Pmu& pmu : all()) {
    if (const auto cpus = pmu.core_cpus(); cpus && !cpus->empty()) cores.push_back(&pmu);
  }
  if (cores.size() < 2) cores.clear();
  std::sort(cores.begin(), cores.end(),
            [](const Pmu* a, const Pmu* b) { return a->type() < b->type(); });
  return hybrid_cores_.emplace(std::move(cores));
}

bool PmuCatalog::has_core_pmu() const {
  if (!has_core_pmu_) has_core_pmu_ = std::ranges::any_of(all(), &Pmu::is_core);
  return *has_core_pmu_;
}

bool PmuCatalog::has_slots() const {
  return std::ranges::any_of(
      all(), [](const Pmu& pmu) { return pmu.is_core() && pmu.has_alias("slots"); });
}

}  // namespace reperf
