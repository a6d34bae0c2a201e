#include "support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace reperf {

Scratch::Scratch() : root_(std::filesystem::temp_directory_path() / "reperf-test-XXXXXX") {
  if (::mkdtemp(root_.data()) == nullptr) throw system_error("cannot create " + root_, errno);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Scratch::path(std::string_view name) const {
  return std::filesystem::path(root_) / name;
}

std::string Scratch::write(std::string_view name, std::string_view contents) const {
  const std::filesystem::path file = path(name);
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what() + ("\n" + error.fix());
  }
  return {};
}

}  // namespace reperf
