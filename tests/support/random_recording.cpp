#include "support/random_recording.h"

namespace reperf {
namespace {

template <class... T>
void randomise(Choices& choose, T&... fields) {
  ((fields = static_cast<T>(choose.any())), ...);
}

void fill_arrays(Choices& choose, const EventAttr& attr, ByteCursor words, Sample& sample) {
  if (attr.samples(PERF_SAMPLE_READ)) sample.counters = CounterValues(words, attr.read_format);
  if (attr.samples(PERF_SAMPLE_CALLCHAIN)) {
    sample.callchain = words.read_words(choose.below(5));
    if (choose.flip()) sample.deferral_cookie = choose.any();
  }
  if (attr.samples(PERF_SAMPLE_RAW)) sample.raw_data = words.take(4 + 8 * choose.below(3));
  if (attr.samples(PERF_SAMPLE_BRANCH_STACK)) {
    const u64 count = choose.below(4);
    sample.branches = words.read_words(count, kWordsPerBranch);
    if ((attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0)
      sample.branch_hw_index = choose.any();
    if ((attr.branch_sample_type & kBranchCounters) != 0)
      sample.branch_counters = words.read_words(count);
  }
  const auto registers = [&](u64 field, u64 mask) {
    return attr.samples(field) && choose.flip()
               ? Registers{2, mask, words.read_words(std::popcount(mask))}
               : Registers{};
  };
  sample.user_regs = registers(PERF_SAMPLE_REGS_USER, attr.sample_regs_user);
  sample.interrupt_regs = registers(PERF_SAMPLE_REGS_INTR, attr.sample_regs_intr);
  if (attr.samples(PERF_SAMPLE_STACK_USER)) sample.user_stack = words.take(8 * choose.below(4));
  sample.user_stack_used = sample.user_stack.size() / 2;
  if (attr.samples(PERF_SAMPLE_AUX)) sample.aux = words.take(8 * choose.below(3));
}

}  // namespace

EventAttr random_attr(Choices& choose) {
  EventAttr attr{.size = EventAttr::kKnownSize};
  randomise(choose, attr.sample_type, attr.flags, attr.read_format, attr.branch_sample_type,
            attr.type, attr.config, attr.period, attr.wakeup, attr.bp_type, attr.config1,
            attr.config2, attr.sample_regs_user, attr.sample_stack_user, attr.clockid,
            attr.sample_regs_intr, attr.aux_watermark, attr.sample_max_stack, attr.aux_sample_size,
            attr.aux_action, attr.sig_data, attr.config3, attr.config4);
  attr.flags &= ~(u64{3} << 15);
  attr.precise_ip = static_cast<u32>(choose.below(4));
  return attr;
}

Sample random_sample(Choices& choose, const EventAttr& attr, ByteOrder order,
                     std::string& storage) {
  Sample sample;
  const auto choose_if = [&](u64 field, auto&... members) {
    if (attr.samples(field)) randomise(choose, members...);
  };
  sample.mode = static_cast<CpuMode>(choose.below(6));
  sample.period = attr.period;
  choose_if(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID, sample.id);
  choose_if(PERF_SAMPLE_IP, sample.ip);
  choose_if(PERF_SAMPLE_TID, sample.pid, sample.tid);
  choose_if(PERF_SAMPLE_TIME, sample.time);
  choose_if(PERF_SAMPLE_ADDR, sample.addr);
  choose_if(PERF_SAMPLE_STREAM_ID, sample.stream_id);
  choose_if(PERF_SAMPLE_CPU, sample.cpu);
  choose_if(PERF_SAMPLE_PERIOD, sample.period);
  choose_if(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, sample.weight);
  choose_if(PERF_SAMPLE_DATA_SRC, sample.data_src);
  choose_if(PERF_SAMPLE_TRANSACTION, sample.transaction);
  choose_if(PERF_SAMPLE_PHYS_ADDR, sample.phys_addr);
  choose_if(PERF_SAMPLE_CGROUP, sample.cgroup);
  choose_if(PERF_SAMPLE_DATA_PAGE_SIZE, sample.data_page_size);
  choose_if(PERF_SAMPLE_CODE_PAGE_SIZE, sample.code_page_size);

  // The first word may serve as the number of a group's counters.
  ByteWriter words(order);
  words.write(choose.below(4));
  for (u64 word = choose.any(); words.size() < 2 * kKiB; word = word * 6364136223846793005 + 1)
    words.write(word);
  storage = words.bytes();
  fill_arrays(choose, attr, ByteCursor(storage, order), sample);
  return sample;
}

Features random_features(Choices& choose) {
  Features features;
  for (u32 bit = 1; bit <= raw(Feature::pmu_caps); ++bit) features.add(Feature{bit});
  for (std::string* text :
       {&features.tracing_data, &features.hostname, &features.os_release, &features.version,
        &features.arch, &features.cpu_description, &features.cpu_id}) {
    *text = choose.text(130);
  }
  randomise(choose, features.cpus_online, features.total_memory_kib, features.first_sample,
            features.last_sample, features.clock_resolution_nanos, features.directory_version,
            features.compression.level, features.compression.buffer_size,
            features.clock_reference.clock, features.clock_reference.wall_nanos,
            features.clock_reference.time);
  const auto small = [&] { return static_cast<i32>(choose.below(3)); };
  for (u64 count = 1 + choose.below(3); count > 0; --count) {
    features.build_ids.push_back(
        {CpuMode::user, Pid::none, BuildId("x" + choose.text(19)), choose.text(90)});
    features.command_line.push_back(choose.text(70));
    features.cpu_places.push_back({small(), small(), small(), small()});
    features.pmu_mappings.emplace_back(small(), choose.text(9));
    features.groups.push_back({choose.text(9), EventIndex{0}, 2});
    features.cpu_pmu_caps.emplace_back(choose.text(9), choose.text(9));
    features.hybrid_cpus.emplace_back(choose.text(9), choose.text(9));
    features.pmu_caps.emplace_back(features.cpu_pmu_caps, choose.text(9));
  }
  features.cpus_available = static_cast<u32>(features.cpu_places.size());
  return features;
}

}  // namespace reperf
