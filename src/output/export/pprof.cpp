#include "output/export/pprof.h"

#include <absl/container/flat_hash_map.h>
#include <zlib.h>
#include <map>
#include <protozero/pbf_writer.hpp>
#include "analysis/report/stack_tree.h"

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
  kDefaultSampleType = 14
};

std::string gzip(const std::string& plain) {
  constexpr int kWindowWithGzipHeader = 15 + 16;
  z_stream stream{};
  if (::deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowWithGzipHeader, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(::deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(plain.data()));
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const bool whole =
      ::deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == plain.size();
  packed.resize(stream.total_out);
  ::deflateEnd(&stream);
  if (!whole)
    throw Error("the profile is too large for pprof", "Choose a part of it with --time or --pid.");
  return packed;
}

class PprofEncoder {
 public:
  explicit PprofEncoder(const NamedProfile& profile) : profile_(profile) { text(""); }

  std::string encode(u64 unix_nanos, u64 duration_nanos) {
    add_types();
    for (const u32 stack : stacks_in_order(profile_)) add_sample(profile_.stacks[stack]);
    add_mappings();
    add_locations();
    out_.add_uint64(kTime, unix_nanos);
    out_.add_uint64(kDuration, duration_nanos);
    out_.add_int64(kDefaultSampleType, text(profile_.events[profile_.main_event()].name));
    for (const std::string& each : texts_) out_.add_string(kString, each);
    return std::move(bytes_);
  }

 private:
  i64 text(const std::string& value) {
    const auto [entry, added] = text_indexes_.try_emplace(value, std::ssize(texts_));
    if (added) texts_.push_back(value);
    return entry->second;
  }

  void add_types() {
    const auto add = [&](const std::string& name, const char* unit) {
      pbf_writer type(out_, kSampleType);
      type.add_int64(1, text(name));
      type.add_int64(2, text(unit));
    };
    for (const NamedProfile::Event& event : profile_.events) {
      add(profile_.events.size() == 1 ? "samples" : event.name + "_samples", "count");
      add(event.name, event.counts_nanoseconds ? "nanoseconds" : "count");
    }
  }

  void add_sample(const NamedProfile::Stack& stack) {
    pbf_writer sample(out_, kSample);
    const auto chain = profile_.chain(stack);
    std::vector<u64> numbers;
    for (auto function = chain.rbegin(); function != chain.rend(); ++function)
      numbers.push_back(u64{*function} + 1);
    sample.add_packed_uint64(1, numbers.begin(), numbers.end());
    numbers.assign(2 * profile_.events.size(), 0);
    numbers[size_t{2} * stack.event] = stack.weight.samples;
    numbers[size_t{2} * stack.event + 1] = stack.weight.period;
    sample.add_packed_uint64(2, numbers.begin(), numbers.end());

    const NamedProfile::Thread& thread = profile_.threads[stack.thread];
    for (const auto& [key, value] : {std::pair("thread", thread.name),
                                     {"pid", std::to_string(raw(thread.pid))},
                                     {"tid", std::to_string(raw(thread.tid))}}) {
      pbf_writer label(sample, 3);
      label.add_int64(1, text(key));
      label.add_int64(2, text(value));
    }
  }

  /// The names are final, so the addresses only have to keep the mappings apart.
  static u64 start_of(u32 module) { return (u64{module} + 1) << 32; }

  void add_mappings() {
    for (u32 index = 0; index < profile_.modules.size(); ++index) {
      pbf_writer mapping(out_, kMapping);
      mapping.add_uint64(1, index + 1);
      mapping.add_uint64(2, start_of(index));
      mapping.add_uint64(3, start_of(index + 1) - 1);
      mapping.add_int64(5, text(profile_.modules[index].path));
      mapping.add_int64(6, text(profile_.modules[index].build_id));
      // It has functions, files, lines and inlined frames.
      for (const u32 field : {7, 8, 9, 10}) mapping.add_bool(field, true);
    }
  }

  void add_locations() {
    std::map<std::pair<i64, i64>, u64> function_ids;
    for (u32 index = 0; index < profile_.functions.size(); ++index) {
      const NamedProfile::Function& function = profile_.functions[index];
      const auto [id, added] = function_ids.try_emplace({text(function.name), text(function.file)},
                                                        function_ids.size() + 1);
      if (added) {
        pbf_writer entry(out_, kFunction);
        entry.add_uint64(1, id->second);
        entry.add_int64(2, id->first.first);
        entry.add_int64(4, id->first.second);
      }
      pbf_writer location(out_, kLocation);
      location.add_uint64(1, index + 1);
      location.add_uint64(2, function.module + 1);
      location.add_uint64(3, start_of(function.module) + index);
      pbf_writer line(location, 4);
      line.add_uint64(1, id->second);
      line.add_int64(2, function.line);
    }
  }

  const NamedProfile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::vector<std::string> texts_;
  absl::flat_hash_map<std::string, i64> text_indexes_;
};

}  // namespace

std::string encode_pprof(const NamedProfile& profile, u64 unix_nanos, u64 duration_nanos) {
  return gzip(PprofEncoder(profile).encode(unix_nanos, duration_nanos));
}

}  // namespace reperf
