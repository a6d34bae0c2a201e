#include "reading/session/tallies/corruption_log.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The lost features in words, by what the user will miss.
std::vector<std::string> describe_lost(const std::vector<Feature>& features) {
  std::vector<std::string> parts;
  bool others = false;
  for (const Feature feature : features) {
    if (feature == Feature::tracing_data) {
      parts.emplace_back("tracepoint formats");
    } else if (feature == Feature::build_id) {
      parts.emplace_back("build ids");
    } else if (feature == Feature::event_description) {
      parts.emplace_back("event names");
    } else {
      others = true;
    }
  }
  if (others) parts.emplace_back("facts about its machine");
  return parts;
}

std::optional<std::string> describe_damage(const Recording& recording, const RecordCounts& counts) {
  const Damage& damage = recording.damage;
  std::vector<std::string> missing = describe_lost(damage.lost_features);
  if (damage.unfinished) {
    missing.emplace(missing.begin(), "whatever the recorder had not yet written");
  } else if (damage.missing_bytes > 0) {
    missing.insert(missing.begin(),
                   formatted("the last {} of records",
                             counted(damage.missing_bytes + counts.partial_bytes, "byte")));
  } else if (counts.partial_bytes > 0) {
    missing.insert(missing.begin(), "the rest of a record and all that followed");
  }
  if (missing.empty()) return std::nullopt;
  const std::string_view state =
      damage.unfinished ? "was never finished, or is still being written" : "is incomplete";
  return formatted("'{}' {}. Every whole record is used. Missing: {}.", recording.name, state,
                   join(missing, ", "));
}

}  // namespace

void CorruptionLog::report(Position position, std::string_view cause, bool fatal) {
  const std::scoped_lock lock(mutex_);
  std::optional<Entry>& first = fatal ? first_fatal_ : first_skipped_;
  if (!first || position < first->position) first = {position, std::string(cause)};
}

void CorruptionLog::report(Position position, RecordType type, std::string_view cause, bool fatal) {
  const std::string_view name = record_type_name(type);
  report(position,
         formatted("in {} ({}), {}", name.empty() ? "an unknown type of record" : name, raw(type),
                   cause),
         fatal);
}

std::optional<Error> CorruptionLog::error(const Recording& recording) const {
  const std::scoped_lock lock(mutex_);
  // The first damage is often the cause of the later: a false size leads into the next record.
  const bool starts_earlier =
      first_skipped_ && (!first_fatal_ || first_skipped_->position < first_fatal_->position);
  const std::optional<Entry>& first = starts_earlier ? first_skipped_ : first_fatal_;
  if (!first) return std::nullopt;
  const auto describe = [&](const Entry& entry) {
    return formatted("{}: {}", recording.source->describe(entry.position), entry.cause);
  };
  std::string used =
      first_fatal_ ? "Only the records before that were used." : "All that could be read was used.";
  if (starts_earlier && first_fatal_)
    used = formatted("Reading ended at {}. {}", describe(*first_fatal_), used);
  return Error(formatted("'{}' is corrupt at {}", recording.name, describe(*first)),
               used + " Copy it again from where it was made, or record anew.");
}

std::vector<std::string> describe_gaps(const Recording& recording, const RecordCounts& counts) {
  std::vector<std::string> warnings;
  if (auto damage = describe_damage(recording, counts)) warnings.push_back(std::move(*damage));
  if (counts.stray_samples > 0) {
    warnings.push_back(formatted("Left out {} of no event that the recording describes.",
                                 counted(counts.stray_samples, "sample")));
  }
  std::vector<std::string> unknown;
  if (counts.unknown() > 0) unknown.push_back(counted(counts.unknown(), "record"));
  if (recording.unknown_features > 0)
    unknown.push_back(counted(recording.unknown_features, "header section"));
  if (!unknown.empty())
    warnings.push_back(
        formatted("Skipped {} that this version does not know.", join(unknown, " and ")));
  return warnings;
}

}  // namespace reperf
