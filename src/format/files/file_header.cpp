#include "format/files/file_header.h"

namespace reperf {
namespace {

/// "PERFILE2" when written in little-endian order.
constexpr u64 kMagic = 0x32454c4946524550;
constexpr size_t kSizeWithoutFeatures = 72;
constexpr size_t kFeatureBytes = 32;

template <class Word>
FeatureSet decode_feature_words(Bytes bytes, ByteOrder order) {
  FeatureSet features;
  ByteCursor in(bytes, order);
  for (size_t shift = 0; in.remaining() > 0; shift += 8 * sizeof(Word)) {
    features |= FeatureSet(in.read<Word>()) << shift;
  }
  return features;
}

/// The bits are an array of the writer's `long`. Its width matters only in big-endian files, and
/// shows in where the few features that every writer sets have landed.
FeatureSet decode_feature_bits(Bytes bytes, ByteOrder order) {
  const FeatureSet wide = decode_feature_words<u64>(bytes, order);
  const FeatureSet narrow = decode_feature_words<u32>(bytes, order);
  const auto low_bits = [](const FeatureSet& set) { return (set << (set.size() - 32)).count(); };
  return low_bits(narrow) > low_bits(wide) ? narrow : wide;
}

/// The byte order and the kind of magic.
std::optional<FileHeader> decode_magic(Bytes bytes) {
  if (bytes.size() < FileHeader::kPipeSize) return std::nullopt;
  for (const ByteOrder order : {ByteOrder::native, kForeignOrder}) {
    if (load<u64>(bytes.data(), order) == kMagic) return FileHeader{order};
    // The old magic reads the same either way, so the header's size has to tell.
    if (as_text(bytes).starts_with("PERFFILE") &&
        load<u64>(&bytes[sizeof kMagic], order) <= FileHeader::kSize)
      return FileHeader{order, true};
  }
  return std::nullopt;
}

}  // namespace

bool starts_file_format(Bytes bytes) {
  const auto header = decode_magic(bytes);
  return header && load<u64>(&bytes[sizeof kMagic], header->order) != FileHeader::kPipeSize;
}

std::optional<FileHeader> decode_file_header(Bytes bytes) {
  const auto recognised = decode_magic(bytes);
  if (!recognised) return std::nullopt;
  FileHeader header = *recognised;
  ByteCursor in(bytes.subspan(sizeof kMagic), header.order);
  const auto size = in.read<u64>();
  header.piped = size == FileHeader::kPipeSize;
  if (header.piped) return header;
  if (size < kSizeWithoutFeatures) throw Malformed("its header has an impossible size");
  if (bytes.size() < std::min<u64>(size, FileHeader::kSize))
    throw Malformed("it ends inside its header");
  header.attr_entry_size = in.read<u64>();
  header.attrs = Section::decode(in);
  header.data = Section::decode(in);
  in.skip(Section::kEncodedSize);
  if (size >= FileHeader::kSize)
    header.features = decode_feature_bits(in.take(kFeatureBytes), header.order);
  return header;
}

void encode_file_header(ByteWriter& out, const FileHeader& header) {
  out.write_all(kMagic, u64{header.piped ? FileHeader::kPipeSize : FileHeader::kSize});
  if (header.piped) return;
  out.write(header.attr_entry_size);
  header.attrs.encode(out);
  header.data.encode(out);
  Section{}.encode(out);
  for (size_t shift = 0; shift < header.features.size(); shift += 64) {
    out.write(u64{((header.features >> shift) & FeatureSet(~u64{0})).to_ullong()});
  }
}

}  // namespace reperf
