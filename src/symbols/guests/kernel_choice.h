#pragma once

#include "symbols/binary.h"
#include "symbols/guests/guest_locator.h"
#include "symbols/guests/kernel_fit.h"

namespace reperf {

/// What a recorder was told of a guest, or with kDefaultGuest of any.
struct RecordedGuest {
  Pid pid = kDefaultGuest;
  /// As in BinaryIdentity.
  std::string landmark;
  Address landmark_address{};
  BuildId build_id;
  std::map<Address, BinaryIdentity> modules;
};

/// All that a recording shows of one VM.
struct GuestEvidence {
  VmIdentity vm;
  const RecordedGuest& recorded;
  /// What was read from its memory while it was recorded.
  std::span<const GuestKernel> kept;
  /// Both are distinct and sorted.
  std::span<const Address> kernel_addresses;
  std::span<const Address> user_addresses;
};

struct KernelChoice {
  /// What names the kernel's addresses; null if nothing fits.
  const GuestKernel* kernel = nullptr;
  Slide slide = Slide::none;
  /// The list that fits, if any. Unlike an image, it may have modules.
  const GuestKernel* list = nullptr;
  /// It is for any VM, and the addresses would allow another slide too.
  bool is_unproven = false;
  /// Warnings that include their fixes.
  std::vector<std::string> problems;
};

/// Chooses the symbols that fit a guest's kernel, and says why the others do not.
KernelChoice choose_kernel(const GuestEvidence& evidence, const GuestOffers& offers);

/// "VM 165 (web)".
std::string describe_guest(const VmIdentity& vm);
/// The word that stands for it in VM=FILE. Safe to print.
std::string word_for_guest(const VmIdentity& vm);

}  // namespace reperf
