#include <protozero/pbf_reader.hpp>

#include "agent/receivers/push_receiver.h"
#include "output/export/otlp.h"

namespace reperf {
namespace {

std::string encode_export_request(const IntervalProfile& interval, const ProfilePart& part) {
  NamedLabels resource = host_and_service_labels(interval);
  use_conventional_names(resource);
  // Servers know a CPU profile by its counts of samples. A clock's periods are all the same.
  return encode_otlp(part.profile,
                     {.resource = std::move(resource),
                      .labels = part.labels,
                      .id = part.id,
                      .unix_nanos = part.unix_nanos,
                      .duration_nanos = part.duration_nanos,
                      .counts_samples = part.profile.events.front().name == kCpuProfileType});
}

/// From the `partial_success` of an ExportProfilesServiceResponse.
std::optional<std::string> otlp_rejection(std::string_view body) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader response(body.data(), body.size());
    if (!response.next(1, pbf_wire_type::length_delimited)) return std::nullopt;
    protozero::pbf_reader count = response.get_message();
    protozero::pbf_reader message = count;
    if (!count.next(1, pbf_wire_type::varint) || count.get_int64() == 0) return std::nullopt;
    return message.next(2, pbf_wire_type::length_delimited) ? message.get_string() : "";
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

constexpr PushProtocol kOtlpProtocol{
    .prefix = "otlp+",
    .server = "an OTLP/HTTP receiver with profiles turned on",
    .path = "/v1development/profiles",
    .content_type = "application/x-protobuf",
    .is_gzipped = true,
    .rename = use_conventional_names,
    .encode = encode_export_request,
    // Pyroscope fails on a request without a resource and a dictionary.
    .encode_nothing = [] { return encode_otlp({}, {}); },
    .may_repeat = [](int status) { return status == 429 || (status >= 502 && status <= 504); },
    .rejection = otlp_rejection};

}  // namespace

std::unique_ptr<Receiver> make_otlp_receiver(std::string url, HttpClient client) {
  return make_push_receiver(kOtlpProtocol, std::move(url), std::move(client));
}

}  // namespace reperf
