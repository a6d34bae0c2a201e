#include "analysis/profile/profiler.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/views/diff_page.h"
#include "cli/commands/views/diff_request.h"
#include "cli/shared/export/exporting.h"
#include "output/compare/branch_diff_text.h"
#include "output/compare/count_diff_text.h"
#include "output/export/flame_svg.h"
#include "output/report/diff_json.h"

namespace reperf {
namespace {

/// One run of `diff`.
class DiffRun {
 public:
  DiffRun(InputOptions& input, DiffRequest request, const Arguments& paths,
          const OptionNames& typed)
      : input_(input),
        request_(std::move(request)),
        output_(request_.page.value_or(request_.picture.value_or("-"))),
        mode_(guard_output(output_, paths)) {
    for (const std::string& path : paths) {
      input.set_path(path);
      recordings_.push_back(input.open());
    }
    kind_ = request_.settle(input, paths, recordings_, typed);
  }

  int run() {
    switch (kind_) {
      case DiffKind::rows: print_rows(); break;
      case DiffKind::counts: print_counts(); break;
      case DiffKind::page:
      case DiffKind::picture: write_diff_picture(); break;
      case DiffKind::blocks: print_blocks(); break;
      case DiffKind::streams: print_streams(); break;
      case DiffKind::dump:
        for (Recording& recording : recordings_) note(input_.dump(std::move(recording)));
    }
    return status_;
  }

 private:
  void note(int status) { status_ = std::max(status_, status); }

  /// Calls `read` for each file in turn. It returns whether the file had anything to compare.
  void read_each(const std::function<bool(Session&, const SampleFilter&)>& read) {
    for (size_t file = 0; file < recordings_.size(); ++file) {
      const SampleFilter filter = request_.filter(input_, recordings_[file], file);
      const auto session =
          input_.start(std::move(recordings_[file]), kind_ != DiffKind::counts, false);
      const bool has_samples = read(*session, filter);
      frames_.push_back(frame_for(*session, request_.disclosure));
      if (!warnings_of(*session).empty())
        print_note(formatted("About '{}':", session->recording().name));
      note(input_.conclude(*session));
      if (!has_samples) throw no_samples_error(*session, filter, "compare");
    }
  }

  std::vector<Profile> read_profiles(ProfileOptions options) {
    std::vector<Profile> profiles;
    read_each([&](Session& session, const SampleFilter& filter) {
      options.filter = filter;
      return !profiles.emplace_back(build_profile(session, options)).stacks.empty();
    });
    return profiles;
  }

  [[nodiscard]] std::vector<ComparisonSet> compare(std::span<const Profile> profiles) const {
    auto sets = compare_with_baseline(profiles, style_.keys, request_.relative);
    for (size_t file = 1; file < profiles.size(); ++file) {
      const auto has_file = [&](const ComparisonSet& set) {
        return std::ranges::find(set, file, &Comparison::file) != set.end();
      };
      if (std::ranges::none_of(sets, has_file))
        throw Error(
            formatted("'{}' and '{}' have no event in common", style_.files[0], style_.files[file]),
            "'reperf evlist' shows each one's.");
    }
    return sets;
  }

  void print_rows() {
    std::vector<ComparisonSet> sets = compare(
        read_profiles({.keys = style_.keys, .by_address = false, .chains = input_.chains()}));
    for (ComparisonSet& set : sets) arrange_rows(set, style_);
    if (request_.json) return print(diff_json(sets, style_));
    for (const ComparisonSet& set : sets) print(diff_text(set, style_));
  }

  void write_diff_picture() {
    std::vector<Profile> profiles = read_profiles({.keys = style_.keys.with({&kCommKey}),
                                                   .by_address = false,
                                                   .call_chains = true,
                                                   .whole_chains = true,
                                                   .chains = input_.chains()});
    std::vector<Comparison> comparisons;
    for (ComparisonSet& set : compare(profiles)) comparisons.push_back(std::move(set[0]));
    if (kind_ == DiffKind::picture && comparisons.size() > 1)
      print_note(formatted("The picture holds one event, here '{}'; --html shows all.",
                           comparisons[0].event));
    write_export(output_, mode_, [&](const Sink& sink) {
      if (kind_ != DiffKind::picture)
        return write_diff_page(sink, frames_, std::move(profiles), comparisons, style_);
      const Profile both =
          overlay(std::move(profiles[0]), std::move(profiles[1]), comparisons[0], style_.keys);
      write_comparison_svg(sink, both, comparisons[0], {frames_[0].title, frames_[1].title});
    });
  }

  void print_counts() {
    const auto counted_file = std::ranges::find_if(recordings_, holds_counts);
    if (const auto sampled = std::ranges::find_if_not(recordings_, holds_counts);
        sampled != recordings_.end())
      throw Error(formatted("'{}' holds counts, and '{}' samples", printable(counted_file->name),
                            printable(sampled->name)),
                  "Make all with 'reperf stat record', or all with 'reperf record'.");
    std::vector<StatTable> totals;
    read_each([&](Session& session, const SampleFilter&) {
      std::optional<StatTable> total = total_counts(session);
      if (!total)
        throw session.corruption().value_or(
            Error(formatted("'{}' holds no counts", style_.files[totals.size()]),
                  "Its run did not end. Record it again."));
      totals.push_back(std::move(*total));
      return true;
    });
    std::vector<Table> tables;
    for (size_t file = 1; file < totals.size(); ++file)
      tables.push_back(count_diff_table(compare_counts(totals[0], totals[file]), style_));
    if (request_.json) return print(count_diff_json(tables, style_));
    for (size_t file = 1; file < totals.size(); ++file) {
      if (file > 1) print("\n");
      if (totals.size() > 2 && !style_.quiet)
        print(formatted("# {} against {}\n", style_.files[file], style_.files[0]));
      print(count_diff_text(tables[file - 1], style_));
    }
  }

  void require_branches() const {
    for (const Recording& recording : recordings_) {
      if (!has_branches_to_compare(recording))
        throw Error(formatted("'{}' has no branches", printable(recording.name)),
                    "Record with 'reperf record -b'.");
    }
  }

  void print_blocks() {
    require_branches();
    std::vector<TimedBlocks> blocks;
    read_each([&](Session& session, const SampleFilter& filter) {
      if (blocks.emplace_back(time_blocks(session, filter, input_.chains())).empty())
        throw Error(formatted("no block of '{}' has both a function and cycles",
                              style_.files[blocks.size() - 1]),
                    "Loosen any filters, and see with 'reperf report -b' that the branches have "
                    "names and cycles: not every processor times them.");
      return true;
    });
    print(block_diff_text(compare_blocks(blocks, style_.file), style_));
  }

  void print_streams() {
    require_branches();
    ProfileOptions options{.call_chains = true, .chains = input_.chains()};
    options.chains.branch_history = true;
    const std::vector<Profile> profiles = read_profiles(options);
    print(stream_diff_text(compare_streams(profiles[0], profiles[1])));
  }

  InputOptions& input_;
  DiffRequest request_;
  const DiffStyle& style_ = request_.style;
  std::string output_;
  mode_t mode_;
  std::vector<Recording> recordings_;
  DiffKind kind_;
  /// Of the files that have been read.
  std::vector<PageFrame> frames_;
  int status_ = 0;
};

int run_diff(const KvmContext& context, InputOptions& input, const DiffRequest& request,
             const Invocation& call) {
  Arguments paths = call.operands;
  if (paths.empty()) paths.push_back(context.input);
  if (paths.back().ends_with(".svg"))
    throw Error(formatted("'{}' stands among the recordings", printable(paths.back())),
                "To write a picture there, put --svg before it.");
  if (paths.size() == 1) paths.insert(paths.begin(), context.input + ".old");
  return DiffRun(input, request, paths, call.typed_options()).run();
}

}  // namespace

Command diff_command(const KvmContext& context) {
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<DiffRequest>();
  return {.usage = "[OPTIONS] [[OLD] NEW...]",
          .description =
              "Compares recordings with the first, by their functions' names (default: "
              "perf.data.old and\nperf.data). For files from 'stat record', it compares each "
              "event's count.",
          .options = request->options(*input),
          .operands = Operands::mixed,
          .run = [=](const Invocation& call) { return run_diff(context, *input, *request, call); }};
}

}  // namespace reperf
