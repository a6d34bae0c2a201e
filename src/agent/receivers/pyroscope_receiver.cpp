#include <protozero/pbf_writer.hpp>

#include "agent/receivers/push_receiver.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

std::string uuid_text(const std::string& bytes) {
  std::string text = to_hex(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

/// A push.v1.PushRequest with one series. The server adds the labels of each sample to it.
std::string encode_push_request(const IntervalProfile& interval, const ProfilePart& part) {
  const std::string& type = part.profile.events.front().name;
  NamedLabels labels = host_and_service_labels(interval);
  // Grafana opens this one first.
  labels.emplace_back("__name__", type == kCpuProfileType ? "process_cpu" : type);

  std::string bytes;
  protozero::pbf_writer request(bytes);
  protozero::pbf_writer series(request, 1);
  for (const auto& [name, value] : labels) {
    protozero::pbf_writer label(series, 1);
    label.add_string(1, name);
    label.add_string(2, value);
  }
  protozero::pbf_writer sample(series, 2);
  sample.add_bytes(1,
                   encode_pprof(part.profile, part.unix_nanos, part.duration_nanos, part.labels));
  sample.add_string(2, uuid_text(part.id));
  sample.commit();
  series.commit();
  return bytes;
}

/// A unary call of the Connect protocol.
constexpr PushProtocol kPyroscopeProtocol{
    .prefix = "pyroscope+",
    .server = "Pyroscope's push API",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .encode = encode_push_request,
    .encode_nothing = [] { return std::string(); },
    .complaint_of_nothing = "no profiles received",
    .may_repeat = [](int status) { return status != 400 && status != 413 && status != 422; }};

}  // namespace

std::unique_ptr<Receiver> make_pyroscope_receiver(std::string url, HttpClient client) {
  return make_push_receiver(kPyroscopeProtocol, std::move(url), std::move(client));
}

}  // namespace reperf
