#include "analysis/packing.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

namespace reperf {
int run_archive(const Arguments& arguments) {
  Reading reading;
  std::optional<std::string> output;
  const Arguments rest = parse_options(
      {"archive", "[OPTIONS] [FILE]",
       "Packs a recording and its symbols into one file, which -i opens on any machine.",
       reading.input_options() +
           OptionTable{text_option("o,output", "FILE",
                                   "Where to write (default: the input's name and .archive)",
                                   output)} +
           reading.symbol_options()},
      arguments);
  if (rest.size() > (reading.names_input() ? 0 : 1))
    throw Error("an archive holds one recording", "Name only that one.");
  if (!rest.empty()) reading.set_path(rest[0]);
  reading.allow_rereading();
  const std::string path =
      output.value_or((reading.path() == "-" ? "perf.data" : reading.path()) + ".archive");
  if (path == "-") throw Error("an archive cannot go into a pipe", "Name a file with -o.");

  const auto session = reading.start(reading.open(), true, false);
  const std::set<BinaryId> used = find_used_binaries(*session, true);
  std::vector<Attachment> files = collect_symbol_files(*session, used);
  const size_t count = files.size();
  Recording recording = reading.open();
  copy_recording(recording, session->recording().features, std::move(files), path);
  reading.end_progress();
  print_status(
      formatted("Packed the recording and {} into {}.\n", counted(count, "file"), printable(path)));
  return reading.conclude(*session);
}

}  // namespace reperf
