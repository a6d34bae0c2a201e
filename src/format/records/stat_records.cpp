#include "format/records/stat_records.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

enum class UpdateKind : u64 { unit, scale, name };
enum class CpuMapKind : u16 { list, mask, range };
enum class ConfigTag : u64 { aggregation, interval, scale, cache_level };

constexpr size_t kThreadNameSize = 16;
constexpr u16 kAnyCpu = 0xffff;

CpuList decode_cpu_mask(ByteCursor& in) {
  CpuList cpus;
  const auto words = in.read<u16>();
  const bool wide = in.read<u16>() == sizeof(u64);
  if (wide) in.skip(sizeof(u32));
  for (i32 first = 0, word = 0; word < words && first < kMaxCpus; ++word, first += wide ? 64 : 32) {
    for (u64 bits = wide ? in.read<u64>() : in.read<u32>(); bits != 0; bits &= bits - 1)
      cpus.push_back(Cpu{first + std::countr_zero(bits)});
  }
  return cpus;
}

}  // namespace

EventUpdate decode_event_update(const Record& record) {
  ByteCursor in = record.cursor();
  const auto kind = in.read<UpdateKind>();
  EventUpdate update{in.read<EventId>()};
  if (kind == UpdateKind::unit) update.unit = until_nul(in.take_rest());
  if (kind == UpdateKind::scale) update.scale = std::bit_cast<double>(in.read<u64>());
  if (kind == UpdateKind::name) update.name = until_nul(in.take_rest());
  return update;
}

std::vector<NamedThread> decode_thread_map(const Record& record) {
  ByteCursor in = record.cursor();
  std::vector<NamedThread> threads;
  for (auto count = in.read<u64>(); count > 0; --count) {
    threads.push_back(
        {Tid{static_cast<i32>(in.read<u64>())}, std::string(until_nul(in.take(kThreadNameSize)))});
  }
  return threads;
}

CpuList decode_cpu_map(const Record& record) {
  ByteCursor in = record.cursor();
  const auto kind = in.read<CpuMapKind>();
  if (kind == CpuMapKind::mask) return decode_cpu_mask(in);
  CpuList cpus;
  const auto add = [&](u16 number) { cpus.push_back(number == kAnyCpu ? Cpu::any : Cpu{number}); };
  if (kind == CpuMapKind::list) {
    for (auto count = in.read<u16>(); count > 0; --count) add(in.read<u16>());
  } else if (kind == CpuMapKind::range) {
    if (in.read<u8>() != 0) add(kAnyCpu);
    in.skip(1);
    for (u32 number = in.read<u16>(), last = in.read<u16>(); number <= last; ++number)
      add(static_cast<u16>(number));
  }
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

StatConfig decode_stat_config(const Record& record) {
  ByteCursor in = record.cursor();
  StatConfig config;
  for (auto count = in.read<u64>(); count > 0; --count) {
    const auto tag = in.read<ConfigTag>();
    const auto value = in.read<u64>();
    if (tag == ConfigTag::aggregation) config.aggregation = value;
    if (tag == ConfigTag::interval) config.interval_millis = value;
    if (tag == ConfigTag::scale) config.scale = value != 0;
    if (tag == ConfigTag::cache_level) config.cache_level = value;
  }
  return config;
}

StatRecord decode_stat(const Record& record) {
  ByteCursor in = record.cursor();
  StatRecord stat{
      .count = {.id = in.read<EventId>()}, .cpu = in.read<Cpu>(), .thread = in.read<u32>()};
  for (u64* field : {&stat.count.value, &stat.count.enabled, &stat.count.running})
    *field = in.read<u64>();
  return stat;
}

StatRound decode_stat_round(const Record& record) {
  ByteCursor in = record.cursor();
  return {in.read<u64>() != 0, in.read<u64>()};
}

void encode_event_update(ByteWriter& out, const EventUpdate& update) {
  encode_record(out, RecordType::event_update, 0, [&] {
    out.write_all(update.scale  ? UpdateKind::scale
                  : update.unit ? UpdateKind::unit
                                : UpdateKind::name,
                  update.id);
    update.scale ? out.write(std::bit_cast<u64>(*update.scale))
                 : out.write_padded(update.unit.value_or(update.name.value_or("")), 8);
  });
}

void encode_thread_map(ByteWriter& out, const std::vector<NamedThread>& threads) {
  constexpr size_t kMostThreads =
      (kMaxRecordSize - 2 * sizeof(u64)) / (sizeof(u64) + kThreadNameSize);
  if (threads.size() > kMostThreads) {
    throw Error(formatted("a file of counts has room for {} threads, and there are {}",
                          kMostThreads, threads.size()),
                "Count on CPUs with -a, or keep the text with -x and -o.");
  }
  encode_record(out, RecordType::thread_map, 0, [&] {
    out.write(u64{threads.size()});
    for (const NamedThread& thread : threads) {
      out.write(i64{raw(thread.tid)});
      out.write_padded(thread.name.substr(0, kThreadNameSize - 1), kThreadNameSize);
    }
  });
}

void encode_cpu_map(ByteWriter& out, const CpuList& cpus) {
  encode_record(out, RecordType::cpu_map, 0, [&] {
    out.write_all(CpuMapKind::list, static_cast<u16>(cpus.size()));
    for (const Cpu cpu : cpus) out.write(static_cast<u16>(raw(cpu)));
    const size_t size = (2 + cpus.size()) * sizeof(u16);
    out.pad(round_up(size, 8) - size);
  });
}

void encode_stat_config(ByteWriter& out, const StatConfig& config) {
  encode_record(out, RecordType::stat_config, 0, [&] {
    out.write_all(u64{config.cache_level ? 4U : 3U}, ConfigTag::aggregation, config.aggregation,
                  ConfigTag::interval, config.interval_millis, ConfigTag::scale,
                  static_cast<u64>(config.scale));
    if (config.cache_level) out.write_all(ConfigTag::cache_level, *config.cache_level);
  });
}

void encode_stat(ByteWriter& out, const StatRecord& stat) {
  encode_record(out, RecordType::stat, 0, [&] {
    out.write_all(stat.count.id, stat.cpu, stat.thread, stat.count.value, stat.count.enabled,
                  stat.count.running);
  });
}

void encode_stat_round(ByteWriter& out, const StatRound& round) {
  encode_record(out, RecordType::stat_round, 0,
                [&] { out.write_all(static_cast<u64>(round.final), round.elapsed_nanos); });
}

}  // namespace reperf
