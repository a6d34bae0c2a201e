#include "format/file_header.h"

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

}  // namespace

std::optional<FileHeader> decode_file_header(Bytes bytes) {
  if (bytes.size() < FileHeader::kPipeSize) return std::nullopt;
  FileHeader header;
  const std::string_view magic = as_text(bytes.first(sizeof kMagic));
  if (magic == "PERFFILE") {
    header.old_magic = true;
    const bool plausible = load<u64>(&bytes[8], ByteOrder::native) <= FileHeader::kSize;
    header.order = plausible ? ByteOrder::native : kForeignOrder;
  } else if (load<u64>(bytes.data(), kForeignOrder) == kMagic) {
    header.order = kForeignOrder;
  } else if (load<u64>(bytes.data(), ByteOrder::native) != kMagic) {
    return std::nullopt;
  }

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
