#include "reading/session/packing.h"

#include "base/strings/formatted.h"
#include "format/files/metadata_records.h"
#include "format/files/name_notes.h"
#include "format/files/writers/file_writer.h"
#include "format/files/writers/output_file.h"
#include "format/files/writers/stream_writer.h"
#include "symbols/finding/debug/source_loader.h"

namespace reperf {
namespace {

/// A kernel's or module's symbols as kallsyms showed them in the recorded boot.
void append_kallsyms(std::string& text, const Binary& binary) {
  const LoadedSymbols& symbols = binary.symbols();
  const bool module = binary.identity().kind == BinaryKind::module;
  const u64 shift = (module ? raw(binary.identity().start) : 0) - symbols.bias;
  for (u32 index = 0; symbols.table && index < symbols.table->size(); ++index) {
    text += formatted("{:016x} T {}{}{}\n", (*symbols.table)[SymbolIndex{index}].start + shift,
                      symbols.table->linkage_name(SymbolIndex{index}), module ? "\t" : "",
                      module ? binary.short_name() : "");
  }
}

void collect_elf_files(const FileFinder& finder, const BinaryIdentity& binary,
                       std::vector<Attachment>& files) {
  const auto file = finder.find_binary(binary).file;
  if (!file) return;
  files.push_back({attachment_name(binary), file->share()});
  auto debug = finder.find_debug(*file, binary, DebugNeed::dwarf);
  if (!debug) debug = finder.find_debug(*file, binary, DebugNeed::symbols);
  if (debug) files.push_back({debug_attachment_name(binary), debug->share()});
  collect_dwarf_files(finder, binary, debug ? *debug : *file, files);
}

/// What follows a record outside its own size goes to `payloads`.
void copy_records(Recording& recording, RecordingWriter& writer, RecordingWriter& payloads) {
  RecordSource& source = *recording.source;
  const ByteOrder order = recording.header.order;
  do {
    for (Bytes bytes = source.peek().bytes; first_record(bytes, order);
         bytes = source.peek().bytes) {
      size_t size = 0;
      u64 payload = 0;
      while (const auto record =
                 payload == 0 ? first_record(bytes.subspan(size), order) : std::nullopt) {
        size += record->size();
        payload = trailing_payload_size(*record);
      }
      writer.append(bytes.first(size));
      source.consume(size);
      for (std::string part;
           payload > 0 && !(part = take_bytes(source, std::min(payload, kMiB))).empty();
           payload -= part.size())
        payloads.append(part);
    }
  } while (source.next_part());
}

/// Passes records on without the command lines of processes.
class CommandLineBlanker final : public RecordingWriter {
 public:
  CommandLineBlanker(RecordingWriter& next, ByteOrder order) : next_(next), order_(order) {}

  void append(Bytes records) override {
    buffer_.assign(as_text(records));
    blank_command_lines(buffer_, order_);
    next_.append(buffer_);
  }
  void commit() override { next_.commit(); }
  void finish(const Features& features, std::span<const Attachment> attachments) override {
    next_.finish(features, attachments);
  }
  void salvage() noexcept override { next_.salvage(); }
  [[nodiscard]] u64 size() const override { return next_.size(); }

 private:
  RecordingWriter& next_;
  ByteOrder order_;
  std::string buffer_;
};

void keep_sections(const Recording& recording, Features& features) {
  features.verbatim = recording.raw_features.read_all();
  // These are written anew: ids may have been added, and later records may have renamed events.
  for (const Feature feature :
       {Feature::unfinished, Feature::build_id, Feature::event_description, Feature::attachments})
    features.verbatim.erase(feature);
  for (u32 bit = 0; bit < features.present.size(); ++bit) {
    const Feature feature{bit};
    features.present[bit] =
        features.verbatim.contains(feature) ||
        (features.present[bit] && (feature_has_decoder(feature) || feature_is_flag(feature)));
  }
  // A directory becomes one file.
  features.present.reset(raw(Feature::directory_format));
  features.add(Feature::event_description);
}

/// `start` is where the copy's records begin.
void move_aux_index(const Recording& recording, Features& features, FileOffset start) {
  const auto index = features.verbatim.find(Feature::auxtrace);
  if (index == features.verbatim.end()) return;
  try {
    index->second = move_auxtrace_index(index->second, recording.header.order,
                                        recording.header.data.offset, start);
  } catch (const Malformed&) {
    // With no entries, readers find the AUX data among the records.
    index->second.assign(sizeof(u64), '\0');
  }
}

}  // namespace

std::vector<Attachment> collect_symbol_files(const Session& session,
                                             const std::set<BinaryId>& binaries) {
  std::vector<Attachment> files = collect_jit_files(session);
  std::string kallsyms;
  const SymbolLoader& loader = session.binaries().loader();
  const ModuleFinder modules(loader.options(), loader.origin());
  for (const BinaryId id : binaries) {
    const Binary& binary = session.binaries()[id];
    const BinaryIdentity& identity = binary.identity();
    collect_elf_files(loader.files(), identity, files);
    if (identity.mode == CpuMode::kernel && identity.kind == BinaryKind::module)
      append_kallsyms(kallsyms, binary);
    modules.collect(identity, files);
  }
  const Binary& kernel = session.binaries().kernel();
  if (!kallsyms.empty() || binaries.contains(kernel.id())) append_kallsyms(kallsyms, kernel);
  if (!kallsyms.empty()) files.push_back({std::string(kKallsymsAttachment), memory_file(kallsyms)});
  return files;
}

std::vector<Attachment> collect_jit_files(const Session& session) {
  std::vector<Attachment> files;
  const BinaryCatalog& binaries = session.binaries();
  for (u32 id = 0; id < binaries.size(); ++id) {
    const Binary& binary = binaries[BinaryId{id}];
    const BinaryKind kind = binary.identity().kind;
    // Loading it notes what is wrong with it, for the session's warnings.
    if ((kind == BinaryKind::jit || kind == BinaryKind::jitdump) && binary.symbols().table)
      files.push_back(
          {binary.identity().path, binaries.loader().jits().find_file(binary.identity())});
  }
  return files;
}

void add_missing_build_ids(Features& features, const Session& session,
                           const std::set<BinaryId>& binaries) {
  for (const BinaryId id : binaries) {
    const BinaryIdentity& binary = session.binaries()[id].identity();
    if (binary.kind != BinaryKind::file || !binary.build_id.empty()) continue;
    if (const auto file = session.binaries().loader().files().find_binary(binary).file)
      features.add_build_id({CpuMode::user, Pid::none, file->build_id(), binary.path});
  }
}

std::vector<Feature> copy_recording(Recording& recording, Features features,
                                    std::vector<Attachment> further, const std::string& path,
                                    const CopyChanges& changes) {
  keep_sections(recording, features);
  if (changes.drops_arguments) {
    features.verbatim.erase(Feature::command_line);
    features.command_line.resize(std::min<size_t>(1, features.command_line.size()));
  }
  std::vector<Feature> dropped = changes.dropped_features;
  if (changes.events != nullptr) dropped.push_back(Feature::compressed);
  for (const Feature feature : dropped) {
    features.verbatim.erase(feature);
    features.present.reset(raw(feature));
  }
  const EventList& events = changes.events != nullptr ? *changes.events : recording.events;
  for (const std::string& name :
       recording.attachments ? recording.attachments->names() : std::vector<std::string>())
    further.push_back({name, recording.attachments->open(name)});
  std::set<std::string> names;
  std::erase_if(
      further, [&](const Attachment& file) { return !file.fd || !names.insert(file.name).second; });

  OutputFile output(path, Inherits::place_and_permissions);
  std::unique_ptr<RecordingWriter> writer;
  std::vector<Feature> left_out;
  if (output.is_stream()) {
    features.present[raw(Feature::attachments)] = !further.empty();
    auto stream =
        std::make_unique<StreamWriter>(output.fd(), path, events, features, recording.header.order);
    left_out = stream->left_out();
    // A recording from before there were notes on guests has their names only as a feature.
    ByteWriter notes(recording.header.order);
    for (const auto& [pid, name] : features.guest_names)
      encode_guest_notes(notes, {.vm = {pid, name}});
    stream->append(notes.bytes());
    std::erase(left_out, Feature::guest_names);
    writer = std::move(stream);
  } else {
    writer =
        std::make_unique<FileWriter>(output.fd(), path, events, Features(), recording.header.order);
    move_aux_index(recording, features, FileOffset{writer->size()});
  }
  CommandLineBlanker blanker(*writer, recording.header.order);
  RecordingWriter& records = changes.drops_arguments ? blanker : *writer;
  changes.write_records ? changes.write_records(records)
                        : copy_records(recording, records, *writer);
  writer->finish(features, further);
  output.publish();
  return left_out;
}

}  // namespace reperf
