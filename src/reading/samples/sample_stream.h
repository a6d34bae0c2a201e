#pragma once

#include "reading/samples/chain_walker.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

/// A sample that passed the filters, with all that is known of it. It lasts only for the call.
struct ResolvedSample {
  const RecordedEvent& event;
  const Sample& sample;
  std::string comm;
  /// The sampled address.
  Frame self;
  /// Innermost first; empty if none was recorded.
  struct Link {
    Frame frame;
    /// The function is empty unless it is an inlined one. The line is known if that is so, or if
    /// lines were asked for.
    SourceFrame source;
  };
  std::span<const Link> chain;
};

struct StreamOptions {
  SampleFilter filter;
  ChainOptions chains;
  bool call_chains = true;
  bool lines = false;
};

/// For users that want whole samples, at some cost in speed. Calls `visit` for each in time order,
/// with runs of them on several workers at once, and `finish` after each run, in order.
void stream_samples(Session& session, const StreamOptions& options,
                    const std::function<void(const ResolvedSample&, unsigned worker)>& visit,
                    const std::function<void(unsigned worker)>& finish);

}  // namespace reperf
