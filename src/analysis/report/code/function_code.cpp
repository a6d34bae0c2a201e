#include "analysis/report/code/function_code.h"

#include "base/strings/formatted.h"
#include "symbols/code/kernel_code.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {
namespace {

bool is_user_code(const Binary& binary) {
  return binary.identity().mode == CpuMode::user || binary.identity().mode == CpuMode::guest_user;
}

/// A kernel's symbols are placed by address, in the image that they came from.
std::optional<FunctionCode> find_kernel_code(const Binary& binary, const Symbol& symbol,
                                             CodeSources sources) {
  std::optional<ElfFile> image = open_kernel_image(binary, sources == CodeSources::all);
  const auto offset = image ? image->offset_of(ElfAddress{symbol.start}) : std::nullopt;
  return image && offset
             ? std::optional(FunctionCode{std::move(*image), ElfAddress{symbol.start}, *offset})
             : std::nullopt;
}

std::optional<FunctionCode> find_module_code(const Binary& binary, const Symbol& symbol) {
  auto module = ModuleFinder(binary.loader().options(), binary.loader().origin())
                    .find(binary.identity(), ModuleNeed::code);
  const u64 place = symbol.start - binary.symbols().bias;
  const auto offset = module ? module->offset_of(place) : std::nullopt;
  if (!module || !offset) return std::nullopt;
  std::map<u64, std::string> references;
  for (auto& [at, name] : module->references()) {
    if (at - place < symbol.size) references.emplace(at - place, std::move(name));
  }
  return FunctionCode{std::move(*module).take_elf(), ElfAddress{symbol.start}, *offset,
                      std::move(references)};
}

}  // namespace

std::optional<FunctionCode> find_code(const Binary& binary, const Symbol& symbol,
                                      CodeSources sources) {
  if (!is_user_code(binary)) {
    auto code = find_kernel_code(binary, symbol, sources);
    return code ? std::move(code) : find_module_code(binary, symbol);
  }
  auto file = binary.loader().files().find_binary(binary.identity()).file;
  const auto address = file ? file->address_of(FileOffset{symbol.start}) : std::nullopt;
  if (!file || !address || !file->has_code()) return std::nullopt;
  return FunctionCode{std::move(*file), *address, FileOffset{symbol.start}};
}

FunctionCode find_code(const Profile& profile, const Place& function, CodeSources sources) {
  const auto unavailable = [&](std::string fix) {
    return Error(formatted("the code of {} is not available", profile.name_or_address(function)),
                 std::move(fix));
  };
  const CodeKind kind = profile.kind(function);
  if (!function.named() || function.is_synthetic() || kind == CodeKind::jit ||
      kind == CodeKind::inlined)
    throw unavailable("Only functions of binaries have it; for an inlined one, choose its caller.");
  const Binary& binary = *profile.binary(function);
  if (auto code = find_code(binary, profile.function(function).extent(), sources))
    return std::move(*code);
  if (is_user_code(binary)) throw unavailable("Put the recorded binary back, or under --symfs.");
  if (binary.identity().kind == BinaryKind::module)
    throw unavailable("Put the module's .ko file in /lib/modules, here or under --symfs.");
  throw unavailable(
      "Name the kernel's image with --vmlinux, or run as root where /proc/kcore exists.");
}

PlaceInFunction find_jump_target(const Binary& binary, const FunctionCode& code,
                                 ElfAddress target) {
  const SymbolTable* table = binary.symbols().table.get();
  const u64 place =
      is_user_code(binary) ? raw(code.file.offset_of(target).value_or(FileOffset{})) : raw(target);
  const SymbolIndex symbol = table != nullptr ? table->find(place) : SymbolIndex::none;
  if (symbol == SymbolIndex::none) return find_unnamed_function(binary, FileOffset{place});
  return {symbol, static_cast<u32>(place - (*table)[symbol].start)};
}

}  // namespace reperf
