#include "fleet/net/http_server.h"

#include <microhttpd.h>
#include <poll.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/threads/blocked_signals.h"
#include "fleet/net/listen_socket.h"

namespace reperf {
namespace {

constexpr unsigned kMostServedConnections = 64;
/// So that one remote client cannot shut out the others. On loopback all have one address.
constexpr unsigned kMostConnectionsOfOneClient = 16;
/// The time that a handler takes does not count.
constexpr unsigned kIdleConnectionSeconds = 10;
constexpr std::chrono::seconds kLastResponsesTime{2};

}  // namespace

struct MicrohttpdApi {
  SharedLibrary library{"libmicrohttpd.so.12"};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares that name.
#define REPERF_MHD_FUNCTION(name) \
  decltype(MHD_##name)* name = library.find<decltype(MHD_##name)>("MHD_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  REPERF_MHD_FUNCTION(start_daemon);
  REPERF_MHD_FUNCTION(stop_daemon);
  REPERF_MHD_FUNCTION(lookup_connection_value);
  REPERF_MHD_FUNCTION(get_connection_info);
  REPERF_MHD_FUNCTION(create_response_from_buffer);
  REPERF_MHD_FUNCTION(add_response_header);
  REPERF_MHD_FUNCTION(queue_response);
  REPERF_MHD_FUNCTION(destroy_response);
#undef REPERF_MHD_FUNCTION
};

struct HttpServer::State {
  MicrohttpdApi api;
  Handler handler;
  ListenSocket socket;
  MHD_Daemon* daemon = nullptr;

  std::mutex mutex;
  std::condition_variable request_ended;
  size_t open_requests = 0;

  ServedResponse answer(MHD_Connection* connection, std::string_view path,
                        std::string_view method) const {
    const char* host = api.lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (socket.is_loopback && host != nullptr && !is_fixed_host(host))
      return {MHD_HTTP_FORBIDDEN, "On loopback, ask for localhost or for an IP address.\n"};
    if (method != "GET" && method != "HEAD")
      return {MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n"};
    const auto parameter = [&](const char* name) {
      const char* value = api.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
      return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
    };
    const auto is_abandoned = [&] {
      const int fd =
          api.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
      pollfd watched{.fd = fd, .events = POLLRDHUP};
      return ::poll(&watched, 1, 0) > 0;
    };
    return handler({path, method == "HEAD", parameter, is_abandoned});
  }

  MHD_Result queue(MHD_Connection* connection, ServedResponse answer) const {
    MHD_Response* response = api.create_response_from_buffer(answer.body.size(), answer.body.data(),
                                                             MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    api.add_response_header(response, "Content-Type", answer.content_type);
    api.add_response_header(response, "X-Content-Type-Options", "nosniff");
    api.add_response_header(response, "Cache-Control", "no-store");
    if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED)
      api.add_response_header(response, "Allow", "GET, HEAD");
    const MHD_Result result = api.queue_response(connection, answer.status, response);
    api.destroy_response(response);
    return result;
  }

  /// It answers as soon as the headers are in, so the library reads no body and then hangs up.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               size_t* /*body_size*/, void** mark) {
    auto& state = *static_cast<State*>(self);
    if (std::exchange(*mark, self) == nullptr) {
      const std::scoped_lock lock(state.mutex);
      ++state.open_requests;
    }
    try {
      return state.queue(connection, state.answer(connection, path, method));
    } catch (const std::exception&) {
      // It must not pass through the library. This closes the connection.
      return MHD_NO;
    }
  }

  static void on_end(void* self, MHD_Connection* /*connection*/, void** mark,
                     MHD_RequestTerminationCode /*cause*/) {
    if (std::exchange(*mark, nullptr) == nullptr) return;
    auto& state = *static_cast<State*>(self);
    const std::scoped_lock lock(state.mutex);
    --state.open_requests;
    state.request_ended.notify_all();
  }
};

HttpServer::HttpServer(std::string_view address, Handler handler)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  if (!state.api.library)
    throw Error("serving HTTP needs libmicrohttpd.so.12", "Install libmicrohttpd12.");
  state.handler = std::move(handler);
  state.socket = ListenSocket::open(address);
  const BlockedSignals blocked;
  state.daemon = state.api.start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
      nullptr, &State::on_request, &state,                  //
      MHD_OPTION_LISTEN_SOCKET, state.socket.fd.get(),      //
      MHD_OPTION_CONNECTION_LIMIT, kMostServedConnections,  //
      MHD_OPTION_PER_IP_CONNECTION_LIMIT,
      state.socket.is_loopback ? 0 : kMostConnectionsOfOneClient,  //
      MHD_OPTION_CONNECTION_TIMEOUT, kIdleConnectionSeconds,       //
      MHD_OPTION_NOTIFY_COMPLETED, &State::on_end, &state, MHD_OPTION_END);
  if (state.daemon == nullptr)
    throw Error("cannot start serving " + url(), "Raise the limits on threads and open files.");
  // The library closes it.
  state.socket.fd.release();
}

HttpServer::~HttpServer() {
  {
    std::unique_lock lock(state_->mutex);
    state_->request_ended.wait_for(lock, kLastResponsesTime,
                                   [&] { return state_->open_requests == 0; });
  }
  state_->api.stop_daemon(state_->daemon);
}

std::string HttpServer::url() const { return "http://" + state_->socket.authority; }

}  // namespace reperf
