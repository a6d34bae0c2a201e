#include "kernel/machine/bpf_programs.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "base/bytes.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

long call_bpf(bpf_cmd command, bpf_attr& attr) {
  return ::syscall(SYS_bpf, command, &attr, sizeof attr);
}

/// The kernel refuses a request with any unused byte set, and `{}` clears only a union's first
/// member.
bpf_attr blank_bpf_attr() {
  bpf_attr attr;
  std::memset(&attr, 0, sizeof attr);
  return attr;
}

u64 as_bpf_pointer(const void* data) { return std::bit_cast<uintptr_t>(data); }

UniqueFd open_bpf_object(bpf_cmd command, u32 id) {
  bpf_attr attr = blank_bpf_attr();
  attr.start_id = id;
  return UniqueFd(static_cast<int>(call_bpf(command, attr)));
}

template <class Info>
bool read_bpf_info(const UniqueFd& object, Info& info) {
  bpf_attr attr = blank_bpf_attr();
  attr.info = {static_cast<u32>(object.get()), sizeof info, as_bpf_pointer(&info)};
  return object && call_bpf(BPF_OBJ_GET_INFO_BY_FD, attr) == 0;
}

/// The bytes that follow a BTF type's header; nothing for a kind that came after Linux 6.0.
std::optional<size_t> btf_type_data_size(u32 info) {
  struct Size {
    u8 fixed;
    u8 per_member;
  };
  // By BTF_KIND_*, from UNKN to ENUM64.
  constexpr auto kSizes = std::to_array<Size>(
      {{0, 0}, {4, 0}, {0, 0}, {12, 0}, {0, 12}, {0, 12}, {0, 8}, {0, 0}, {0, 0}, {0, 0},
       {0, 0}, {0, 0}, {0, 0}, {0, 8},  {4, 0},  {0, 12}, {0, 0}, {4, 0}, {0, 0}, {0, 12}});
  if (BTF_INFO_KIND(info) >= kSizes.size()) return std::nullopt;
  const Size size = kSizes[BTF_INFO_KIND(info)];
  return size.fixed + size_t{size.per_member} * BTF_INFO_VLEN(info);
}

/// The names of the functions in a program's type information, by type id. The kernel has checked
/// it.
std::map<u32, std::string> read_btf_function_names(u32 btf_id) {
  const UniqueFd object = open_bpf_object(BPF_BTF_GET_FD_BY_ID, btf_id);
  bpf_btf_info info{};
  if (!read_bpf_info(object, info)) return {};
  std::string bytes(info.btf_size, '\0');
  info = {.btf = as_bpf_pointer(bytes.data()), .btf_size = info.btf_size};
  btf_header header{};
  if (bytes.size() < sizeof header || !read_bpf_info(object, info)) return {};
  std::memcpy(&header, bytes.data(), sizeof header);

  const Bytes sections = Bytes(bytes).subspan(header.hdr_len);
  ByteCursor types(sections.subspan(header.type_off, header.type_len), ByteOrder::native);
  std::map<u32, std::string> names;
  for (u32 id = 1; types.remaining() > 0; ++id) {
    const auto name = types.read<u32>();
    const auto kind = types.read<u32>();
    const auto size = btf_type_data_size(kind);
    if (!size) break;
    types.skip(sizeof(u32) + *size);
    if (BTF_INFO_KIND(kind) == BTF_KIND_FUNC)
      names[id] = until_nul(sections.subspan(header.str_off + name));
  }
  return names;
}

/// The programs of one object file share their type information, so each is read once.
using BtfNames = std::map<u32, std::map<u32, std::string>>;

void add_bpf_functions(const UniqueFd& program, BtfNames& btf_names,
                       std::vector<BpfFunction>& functions) {
  bpf_prog_info sizes{};
  if (!read_bpf_info(program, sizes) || sizes.nr_jited_ksyms == 0) return;
  const u32 count = sizes.nr_jited_ksyms;
  std::vector<Address> starts(count);
  std::vector<u32> lengths(count);
  std::vector<std::array<u8, BPF_TAG_SIZE>> tags(count);
  std::vector<bpf_func_info> types(count);
  bpf_prog_info info{};
  info.nr_jited_ksyms = info.nr_jited_func_lens = info.nr_prog_tags = info.nr_func_info = count;
  info.func_info_rec_size = sizeof(bpf_func_info);
  info.jited_ksyms = as_bpf_pointer(starts.data());
  info.jited_func_lens = as_bpf_pointer(lengths.data());
  info.prog_tags = as_bpf_pointer(tags.data());
  info.func_info = as_bpf_pointer(types.data());
  if (!read_bpf_info(program, info)) return;
  if (info.btf_id != 0 && !btf_names.contains(info.btf_id))
    btf_names[info.btf_id] = read_btf_function_names(info.btf_id);

  for (u32 index = 0; index < count; ++index) {
    // The kernel hides addresses here whenever it hides them in /proc/kallsyms.
    if (starts[index] == Address{}) continue;
    std::string symbol = "bpf_prog_";
    // The main function is listed under the tag of the whole program.
    for (const u8 byte : index == 0 ? std::to_array(info.tag) : tags[index])
      symbol += formatted("{:02x}", byte);
    std::string name = btf_names[info.btf_id][types[index].type_id];
    if (name.empty()) name = count > 1 ? "F" : until_nul(info.name);
    functions.push_back(
        {starts[index], lengths[index], name.empty() ? symbol : formatted("{}_{}", symbol, name)});
  }
}

}  // namespace

std::vector<BpfFunction> loaded_bpf_functions() {
  std::vector<BpfFunction> functions;
  BtfNames btf_names;
  for (u32 id = 0;;) {
    bpf_attr attr = blank_bpf_attr();
    attr.start_id = id;
    if (call_bpf(BPF_PROG_GET_NEXT_ID, attr) != 0) return functions;
    id = attr.next_id;
    add_bpf_functions(open_bpf_object(BPF_PROG_GET_FD_BY_ID, id), btf_names, functions);
  }
}

}  // namespace reperf
