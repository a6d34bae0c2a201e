#include <algorithm>
#include <filesystem>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/probed_binary.h"

namespace reperf {
namespace {

std::vector<std::string> path_list(std::string_view text) {
  const auto parts = split(text, ":");
  return {parts.begin(), parts.end()};
}

std::vector<std::string> library_directories() {
  std::vector<std::string> directories = path_list(environment("LD_LIBRARY_PATH"));
  for (const std::string& name : list_directory("/etc/ld.so.conf.d")) {
    const std::string text = read_file("/etc/ld.so.conf.d/" + name).value_or("");
    for (const std::string_view line : split(text, "\n")) {
      if (line.starts_with('/')) directories.emplace_back(trim(line));
    }
  }
  directories.insert(directories.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return directories;
}

/// ELF's number for the file's processor; 0 for any other kind of file.
unsigned machine_of_file(const std::string& path) {
  const auto file = ElfFile::open(open_regular_file(path));
  return file ? file->header().e_machine : 0;
}

/// Empty if there is none. Directories of other architectures are on the list too.
std::string find_library(std::string_view name, const std::vector<std::string>& directories,
                         unsigned machine) {
  for (const std::string& directory : directories) {
    if (std::string path = formatted("{}/{}", directory, name); machine_of_file(path) == machine)
      return path;
    const std::string stem = formatted("{}{}{}", name.starts_with("lib") ? "" : "lib", name,
                                       name.find(".so") != std::string_view::npos ? "" : ".so");
    for (const std::string& entry : list_directory(directory)) {
      if (entry != stem && !entry.starts_with(stem + ".")) continue;
      if (std::string path = formatted("{}/{}", directory, entry); machine_of_file(path) == machine)
        return path;
    }
  }
  return {};
}

}  // namespace

const ProbedBinary& ProbedBinaries::open(const std::string& path) {
  // Links stay unresolved: /proc/PID/root leads into a container only as it is written.
  std::error_code ignored;
  const std::string absolute = std::filesystem::absolute(
      path.starts_with("./") && !path.starts_with(".//") ? path.substr(2) : path, ignored);
  return by_path_.try_emplace(absolute, absolute).first->second;
}

const ProbedBinary& ProbedBinaries::find(std::string_view name) {
  if (name.find('/') != std::string_view::npos || machine_of_file(std::string(name)) != 0)
    return open(std::string(name));
  for (const std::string& directory : path_list(environment("PATH"))) {
    if (const std::string path = formatted("{}/{}", directory, name); open_regular_file(path))
      return open(path);
  }
  const std::string library =
      find_library(name, library_directories(), machine_of_file("/proc/self/exe"));
  if (!library.empty()) return open(library);
  throw Error(formatted("there is no program or library called '{}'", printable(name)),
              "It is not here, on PATH or among the libraries. Write its path.");
}

std::vector<FunctionInBinary> ProbedBinaries::find_import(const ProbedBinary& importer,
                                                          std::string_view name) {
  std::vector<FunctionInBinary> found;
  const auto look_in = [&](const ProbedBinary& binary) {
    for (const FunctionSymbol& function : binary.functions()) {
      if (function.name == name) found.push_back({&binary, &function});
    }
    return !found.empty();
  };
  if (look_in(importer)) return found;

  constexpr std::string_view kOrigin = "$ORIGIN";
  std::vector<std::string> directories = path_list(join(importer.dynamic_strings(DT_RPATH), ":") +
                                                   ":" + environment("LD_LIBRARY_PATH") + ":" +
                                                   join(importer.dynamic_strings(DT_RUNPATH), ":"));
  for (std::string& directory : directories) {
    if (directory.starts_with(kOrigin))
      directory.replace(0, kOrigin.size(), importer.path().substr(0, importer.path().rfind('/')));
  }
  for (std::string& directory : library_directories()) directories.push_back(std::move(directory));
  for (const std::string& needed : importer.dynamic_strings(DT_NEEDED)) {
    for (const std::string& directory : directories) {
      const std::string path =
          needed.find('/') != std::string::npos ? needed : formatted("{}/{}", directory, needed);
      if (machine_of_file(path) != importer.machine()) continue;
      if (look_in(open(path))) return found;
      break;
    }
  }
  return found;
}

}  // namespace reperf
