#pragma once

#include <string>
#include "format/files/writers/recording_writer.h"

namespace reperf {

/// Writes a recording in the form for pipes, which describes itself in its first records.
class StreamWriter final : public RecordingWriter {
 public:
  /// The descriptor must outlive the writer.
  StreamWriter(int fd, std::string name, const EventList& events, const Features& known,
               ByteOrder order = ByteOrder::native);

  void append(Bytes records) override;
  void commit() override;
  void finish(const Features& /*features*/, std::span<const Attachment> /*attachments*/) override {}
  void salvage() noexcept override {}
  [[nodiscard]] u64 size() const override { return size_; }

  /// The features that a stream has no place for.
  [[nodiscard]] const std::vector<Feature>& left_out() const { return left_out_; }

 private:
  int fd_;
  std::string name_;
  ByteOrder order_;
  u64 size_ = 0;
  std::vector<Feature> left_out_;
};

}  // namespace reperf
