#pragma once

#include "output/export/pprof.h"

namespace reperf {

/// What OTLP says of a profile besides its stacks.
struct OtlpDescription {
  /// The attributes of the resource, and those of each label set.
  NamedLabels resource;
  std::span<const NamedLabels> labels;
  /// 16 bytes.
  std::string id;
  u64 unix_nanos = 0;
  u64 duration_nanos = 0;
  /// Values are numbers of samples, each of which stands for the mean period, and not weights.
  bool counts_samples = false;
};

/// A gzipped ExportProfilesServiceRequest of opentelemetry-proto 1.10 and 1.11. The profile has one
/// event, and has been projected by name. If it has no stacks, the request holds no profile.
std::string encode_otlp(const Profile& profile, const OtlpDescription& description);

}  // namespace reperf
