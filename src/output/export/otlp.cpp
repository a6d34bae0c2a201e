#include "output/export/otlp.h"

#include <array>
#include <protozero/pbf_writer.hpp>

#include "output/export/gzip.h"
#include "output/export/numbering.h"

namespace reperf {
namespace {

using protozero::pbf_writer;

/// Everything that a sample refers to stands once in the tables of the ProfilesDictionary. Entries
/// are numbered by their bytes, and the first of each table is empty, as the format demands.
class OtlpEncoder {
 public:
  OtlpEncoder(const Profile& profile, const OtlpDescription& description)
      : profile_(profile), description_(description) {}

  std::string encode() {
    std::string bytes;
    pbf_writer request(bytes);
    add_resource_profiles({request, 1});
    add_dictionary({request, 2});
    return bytes;
  }

 private:
  /// The fields of ProfilesDictionary.
  enum Table : u32 { kMappings = 1, kLocations, kFunctions, kLinks, kTexts, kAttributes, kStacks };

  u32 text(const std::string& value) { return tables_[kTexts].number(value); }

  template <class Write>
  u32 entry(Table table, Write write) {
    std::string bytes;
    pbf_writer message(bytes);
    write(message);
    return tables_[table].number(bytes);
  }

  u32 attribute(const std::string& key, const std::string& value) {
    return entry(kAttributes, [&](pbf_writer& attribute) {
      attribute.add_uint32(1, text(key));
      pbf_writer(attribute, 2).add_string(1, value);
    });
  }

  u32 location(const Place& place) {
    const auto named = [&](Table table, u32 field, std::string_view name) {
      return entry(table, [&](pbf_writer& message) {
        if (!name.empty()) message.add_uint32(field, text(std::string(name)));
      });
    };
    return entry(kLocations, [&](pbf_writer& location) {
      location.add_uint32(1, named(kMappings, 4, profile_.module_name(place)));
      pbf_writer(location, 3).add_uint32(1, named(kFunctions, 1, profile_.name(place)));
      // The conventions name JIT code by its language, which we do not know.
      const CodeKind kind = profile_.kind(place);
      if (kind != CodeKind::user && kind != CodeKind::kernel) return;
      const std::array type{
          attribute("profile.frame.type", kind == CodeKind::kernel ? "kernel" : "native")};
      location.add_packed_uint32(4, type.begin(), type.end());
    });
  }

  void add_samples(pbf_writer& out) {
    std::vector<u32> locations;
    locations.reserve(profile_.places.size());
    for (const Place& place : profile_.places) locations.push_back(location(place));
    std::vector<u32> numbers;
    for (const Stack& stack : profile_.stacks) {
      pbf_writer sample(out, 2);
      numbers.clear();
      for (const PlaceId frame : profile_.chain(stack)) numbers.push_back(locations[raw(frame)]);
      sample.add_uint32(1, entry(kStacks, [&](pbf_writer& chain) {
                          chain.add_packed_uint32(1, numbers.begin(), numbers.end());
                        }));
      numbers.clear();
      for (const auto& [key, value] : description_.labels[raw(stack.origin.labels)])
        numbers.push_back(attribute(key, value));
      sample.add_packed_uint32(2, numbers.begin(), numbers.end());
      const std::array value{description_.counts_samples ? stack.weight.samples
                                                         : stack.weight.period};
      sample.add_packed_uint64(4, value.begin(), value.end());
    }
  }

  void add_profile(pbf_writer out) {
    const auto add_type = [&](u32 field, const std::string& name, WeightUnit unit) {
      pbf_writer type(out, field);
      type.add_uint32(1, text(name));
      type.add_uint32(2, text(unit == WeightUnit::nanoseconds ? "nanoseconds" : "count"));
    };
    const ProfileEvent& event = profile_.events.front();
    if (description_.counts_samples) {
      add_type(1, "samples", WeightUnit::count);
    } else {
      add_type(1, event.name, event.unit);
    }
    add_samples(out);
    out.add_fixed64(3, description_.unix_nanos);
    out.add_uint64(4, description_.duration_nanos);
    add_type(5, event.name, event.unit);
    out.add_uint64(6, event.total.period / std::max<u64>(1, event.total.samples));
    out.add_bytes(7, description_.id);
  }

  void add_resource_profiles(pbf_writer out) {
    {
      pbf_writer resource(out, 1);
      for (const auto& [key, value] : description_.resource) {
        pbf_writer attribute(resource, 1);
        attribute.add_string(1, key);
        pbf_writer(attribute, 2).add_string(1, value);
      }
    }
    pbf_writer scope_profiles(out, 2);
    pbf_writer(scope_profiles, 1).add_string(1, "reperf");
    if (!profile_.stacks.empty()) add_profile({scope_profiles, 2});
  }

  void add_dictionary(pbf_writer out) {
    for (const Table table : {kMappings, kLocations, kFunctions, kTexts, kAttributes, kStacks}) {
      for (const std::string& value : tables_[table].values()) out.add_bytes(table, value);
    }
    // Some readers insist on the lengths of these ids, even in the empty link.
    pbf_writer link(out, kLinks);
    link.add_bytes(1, std::string(16, '\0'));
    link.add_bytes(2, std::string(8, '\0'));
  }

  const Profile& profile_;
  const OtlpDescription& description_;
  std::array<Numbering, kStacks + 1> tables_;
};

}  // namespace

std::string encode_otlp(const Profile& profile, const OtlpDescription& description) {
  return gzip(OtlpEncoder(profile, description).encode());
}

}  // namespace reperf
