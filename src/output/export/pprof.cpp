#include "output/export/pprof.h"

#include <absl/container/flat_hash_map.h>
#include <numeric>
#include <protozero/pbf_writer.hpp>
#include "analysis/keys/keys.h"
#include "analysis/report/call_tree.h"
#include "base/strings/text.h"
#include "output/export/gzip.h"
#include "output/export/numbering.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {
namespace {

using protozero::pbf_writer;

/// The fields of the message Profile. Those of the messages inside it are numbered where they are
/// written.
enum ProfileField : u32 {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kTime = 9,
  kDuration,
  kPeriodType,
  kPeriod,
  kComment,
  kDefaultSampleType
};

NamedLabels labels_from_keys(const Profile& profile, LabelSetId set) {
  NamedLabels labels;
  for (const Key* key : profile.label_keys) {
    const Label& value = profile.label(set, *key);
    // People choose a VM by its name, which has the pid where that is needed.
    const bool is_number = !key->number_field.empty() && key != &kVmKey;
    labels.emplace_back(key == &kCommKey ? "thread"
                        : is_number      ? key->number_field
                                         : key->text_field,
                        is_number ? std::to_string(value.number) : value.text);
  }
  return labels;
}

class PprofEncoder {
 public:
  PprofEncoder(const Profile& profile, std::span<const NamedLabels> labels)
      : profile_(profile), labels_(labels) {}

  std::string encode(u64 unix_nanos, u64 duration_nanos) {
    add_types();
    add_samples();
    add_mappings();
    add_locations();
    out_.add_uint64(kTime, unix_nanos);
    out_.add_uint64(kDuration, duration_nanos);
    if (const std::string losses = profile_.losses.describe(); !losses.empty())
      out_.add_int64(kComment, text(losses));
    out_.add_int64(kDefaultSampleType, text(profile_.event(profile_.main_event()).name));
    for (const std::string& each : texts_.values()) out_.add_string(kString, each);
    return std::move(bytes_);
  }

 private:
  i64 text(const std::string& value) { return texts_.number(value); }

  void add_types() {
    const auto add = [&](ProfileField field, const std::string& name, WeightUnit unit) {
      pbf_writer type(out_, field);
      type.add_int64(1, text(name));
      type.add_int64(2, text(unit == WeightUnit::nanoseconds ? "nanoseconds" : "count"));
    };
    for (const ProfileEvent& event : profile_.events) {
      add(kSampleType, profile_.events.size() == 1 ? "samples" : event.name + "_samples",
          WeightUnit::count);
      add(kSampleType, event.name, event.unit);
    }
    const ProfileEvent& main = profile_.event(profile_.main_event());
    add(kPeriodType, main.name, main.unit);
    out_.add_uint64(kPeriod, main.total.period / std::max<u64>(1, main.total.samples));
  }

  /// Equal stacks become one, so that the bytes do not depend on how the work was shared out.
  void add_samples() {
    const FlatTree tree(profile_);
    const auto key_of = [&](u32 stack) {
      const StackOrigin& origin = profile_.stacks[stack].origin;
      return std::tuple(tree.node_of_stack[stack], origin.labels, origin.event);
    };
    std::vector<u32> order(profile_.stacks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, key_of);
    Weight weight;
    for (size_t at = 0; at < order.size(); ++at) {
      weight += profile_.stacks[order[at]].weight;
      if (at + 1 == order.size() || key_of(order[at + 1]) != key_of(order[at]))
        add_sample(profile_.stacks[order[at]], std::exchange(weight, {}));
    }
  }

  void add_sample(const Stack& stack, Weight weight) {
    pbf_writer sample(out_, kSample);
    std::vector<u64> numbers;
    for (const PlaceId frame : profile_.chain(stack)) numbers.push_back(u64{raw(frame)} + 1);
    sample.add_packed_uint64(1, numbers.begin(), numbers.end());
    numbers.assign(2 * profile_.events.size(), 0);
    numbers[size_t{2} * raw(stack.origin.event)] = weight.samples;
    numbers[size_t{2} * raw(stack.origin.event) + 1] = weight.period;
    sample.add_packed_uint64(2, numbers.begin(), numbers.end());
    for (const auto& [name, value] : labels_[raw(stack.origin.labels)]) {
      pbf_writer label(sample, 3);
      label.add_int64(1, text(name));
      label.add_int64(2, text(value));
    }
  }

  /// The names are final, so the addresses only have to keep the mappings apart.
  static u64 start_of(u64 mapping) { return mapping << 32; }

  /// A binary, or else the module of synthetic frames.
  struct Mapped {
    const Binary* binary = nullptr;
    std::string_view module;
    bool is_file = false;
    u64 samples = 0;
    const Stack* last_seen = nullptr;
    u64 id = 0;
  };

  /// Null for a frame that is in none.
  Mapped* mapped_at(const Place& place) {
    if (!place.is_synthetic()) return &binaries_[raw(place.binary)];
    const SyntheticFrame& frame = profile_.synthetic_frames.at(place.offset);
    if (frame.module.empty()) return nullptr;
    Mapped& mapped = modules_[frame.module];
    mapped.module = frame.module;
    mapped.is_file |= frame.kind == CodeKind::user && !frame.module.starts_with('[');
    return &mapped;
  }

  /// pprof takes the first for the main binary. That is the program in the most samples' stacks.
  std::vector<Mapped*> mappings_in_order() {
    std::vector<Mapped*> order;
    binaries_.resize(profile_.binaries.size());
    for (const auto& binary : profile_.binaries) {
      if (!binary) continue;
      order.push_back(&binaries_[raw(binary->id())]);
      *order.back() = {binary.get(), binary->short_name(),
                       binary->identity().kind == BinaryKind::file};
    }
    for (const Place& place : profile_.places) mapped_by_place_.push_back(mapped_at(place));
    for (auto& [name, mapped] : modules_) order.push_back(&mapped);
    for (const Stack& stack : profile_.stacks) {
      for (const PlaceId frame : profile_.chain(stack)) {
        Mapped* mapped = mapped_by_place_[raw(frame)];
        if (mapped != nullptr && std::exchange(mapped->last_seen, &stack) != &stack)
          mapped->samples += stack.weight.samples;
      }
    }
    std::ranges::stable_sort(order, std::greater(), [](const Mapped* mapped) {
      const bool is_library = mapped->module.find(".so") != std::string::npos;
      return std::tuple(mapped->is_file, !is_library, mapped->samples);
    });
    return order;
  }

  void add_mappings() {
    u64 id = 0;
    for (Mapped* mapped : mappings_in_order()) {
      mapped->id = ++id;
      pbf_writer mapping(out_, kMapping);
      mapping.add_uint64(1, id);
      if (const Binary* binary = mapped->binary) {
        const BuildId& build_id = binary->identity().build_id;
        mapping.add_uint64(2, start_of(id));
        mapping.add_uint64(3, start_of(id + 1) - 1);
        mapping.add_int64(5, text(binary->long_name()));
        mapping.add_int64(6, text(build_id.empty() ? "" : build_id.hex()));
      } else {
        mapping.add_int64(5, text(std::string(mapped->module)));
      }
      // It has functions, files, lines and inlined frames.
      for (const u32 field : {7, 8, 9, 10}) mapping.add_bool(field, true);
    }
  }

  u64 function_id(const Place& place, const SourceDetail* source) {
    const bool has_symbol =
        place.named() && !place.is_synthetic() && profile_.kind(place) != CodeKind::inlined;
    // Overloads differ only in this name.
    const i64 linkage_name =
        has_symbol ? text(printable(profile_.function(place).linkage_name())) : 0;
    const i64 name = text(profile_.name_or_address(place));
    const i64 file = source != nullptr ? text(std::string(source->file)) : 0;
    const auto [id, added] =
        function_ids_.try_emplace({name, linkage_name, file}, function_ids_.size() + 1);
    if (added) {
      pbf_writer function(out_, kFunction);
      function.add_uint64(1, id->second);
      function.add_int64(2, name);
      function.add_int64(3, linkage_name);
      function.add_int64(4, file);
    }
    return id->second;
  }

  void add_locations() {
    for (u32 index = 0; index < profile_.places.size(); ++index) {
      const Place& place = profile_.places[index];
      const SourceDetail* source = profile_.source(place);
      const u64 function = function_id(place, source);
      const u64 mapping = mapped_by_place_[index] != nullptr ? mapped_by_place_[index]->id : 0;
      pbf_writer location(out_, kLocation);
      location.add_uint64(1, index + 1);
      location.add_uint64(2, mapping);
      // A server that adds up profiles may take equal addresses for the same code.
      if (!place.is_synthetic()) location.add_uint64(3, start_of(mapping) + index);
      pbf_writer line(location, 4);
      line.add_uint64(1, function);
      line.add_int64(2, source != nullptr ? source->line : 0);
    }
  }

  const Profile& profile_;
  std::span<const NamedLabels> labels_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  Numbering texts_;
  /// By id.
  std::vector<Mapped> binaries_;
  std::map<std::string_view, Mapped> modules_;
  std::vector<Mapped*> mapped_by_place_;
  absl::flat_hash_map<std::array<i64, 3>, u64> function_ids_;
};

}  // namespace

std::string encode_pprof(const Profile& profile, u64 unix_nanos, u64 duration_nanos,
                         std::span<const NamedLabels> labels) {
  std::vector<NamedLabels> own;
  if (labels.empty()) {
    for (u32 set = 0; set < profile.label_sets.size(); ++set)
      own.push_back(labels_from_keys(profile, LabelSetId{set}));
    labels = own;
  }
  return gzip(PprofEncoder(profile, labels).encode(unix_nanos, duration_nanos));
}

}  // namespace reperf
