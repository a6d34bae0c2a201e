#pragma once

#include "agent/receivers/profile_parts.h"
#include "agent/receivers/receiver.h"

namespace reperf {

/// What sets one profile server's protocol apart. Each is a POST of protobuf.
struct PushProtocol {
  /// Before the URL in --to.
  std::string_view prefix;
  /// For messages.
  std::string_view server;
  /// After the URL, unless that ends with it.
  std::string_view path;
  std::string_view content_type;
  bool is_gzipped = false;

  /// Renames the labels of rows, if given.
  void (*rename)(NamedLabels&) = nullptr;
  std::string (*encode)(const IntervalProfile&, const ProfilePart&) = nullptr;
  /// A request that stores nothing, and the words with which a server may refuse it for that.
  std::string (*encode_nothing)() = nullptr;
  std::string_view complaint_of_nothing;

  /// Whether a request that got this status may be sent again. Refused credentials always may.
  bool (*may_repeat)(int status) = nullptr;
  /// Why a server that answered with success has not kept everything, if it can say so.
  std::optional<std::string> (*rejection)(std::string_view body) = nullptr;
};

/// The protocol must outlive it.
std::unique_ptr<Receiver> make_push_receiver(const PushProtocol& protocol, std::string url,
                                             HttpClient client);

}  // namespace reperf
