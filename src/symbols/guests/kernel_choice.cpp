#include "symbols/guests/kernel_choice.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Fewer distinct addresses than this fit some slide of any kernel.
constexpr size_t kFewestToInferSlide = 8;

/// One of them may have been cut short, or padded.
bool are_different_builds(std::string_view first, std::string_view second) {
  return !first.starts_with(second) && !second.starts_with(first);
}

/// Symbols at a slide, or why they fit at none.
struct Placement {
  const GuestKernel* kernel = nullptr;
  Slide slide = Slide::none;
  KernelFit fit;
  std::string objection;

  [[nodiscard]] bool fits() const { return kernel != nullptr && objection.empty(); }
};

class KernelChooser {
 public:
  explicit KernelChooser(const GuestEvidence& evidence)
      : evidence_(evidence), vm_(describe_guest(evidence.vm)), word_(word_for_guest(evidence.vm)) {}

  KernelChoice choose(const GuestOffers& offers) && {
    const Placement list = choose_list(offers.lists);
    const Placement image = choose_image(offers.images, list);
    const Placement& chosen = image.fits() ? image : list;
    if (!chosen.fits()) {
      if (!offers.problem.empty()) objections_.push_back(offers.problem);
      explain_lack();
      return std::move(choice_);
    }
    choice_.kernel = chosen.kernel;
    choice_.slide = chosen.slide;
    choice_.list = list.kernel;
    const Placement& placed = list.fits() ? list : image;
    choice_.is_unproven = placed.kernel->is_for_any_vm && !is_confirmed_ &&
                          (placed.fit.judged == 0 || slides_for(*placed.kernel).size() > 1);
    for (const std::string& objection : objections_)
      warn(formatted("Kernel names of {} are from {}, since {}.", vm_, chosen.kernel->source,
                     objection));
    if (10 * placed.fit.elsewhere > placed.fit.in_functions) {
      warn(
          formatted("Kernel addresses of {} lie partly outside {}, and those have no names. If the "
                    "guest booted again while it was recorded, record each boot by itself.",
                    vm_, chosen.kernel->source));
    }
    return std::move(choice_);
  }

 private:
  void warn(std::string problem) { choice_.problems.push_back(std::move(problem)); }

  [[nodiscard]] std::vector<Slide> slides_for(const GuestKernel& kernel) const {
    return find_fitting_slides(kernel.symbols, evidence_.kernel_addresses);
  }

  [[nodiscard]] Placement place_at(const GuestKernel& kernel, Slide slide) const {
    Placement placed{&kernel, slide,
                     measure_fit(kernel.symbols, slide, evidence_.kernel_addresses)};
    if (placed.fit.holds()) return placed;
    placed.objection =
        placed.fit.in_functions == 0
            ? formatted("{} does not fit: it has none of the {} where the guest ran", kernel.source,
                        placed.fit.judged == 1 ? "places" : counted(placed.fit.judged, "place"))
            : formatted("{} does not fit: it has no function at {} of the {} where the guest ran",
                        kernel.source, placed.fit.strays, counted(placed.fit.judged, "place"));
    return placed;
  }

  /// Where the recording says that the kernel was, or else where the symbols do.
  [[nodiscard]] Placement place(const GuestKernel& kernel) const {
    const RecordedGuest& recorded = evidence_.recorded;
    const bool is_of_this_vm = recorded.pid != kDefaultGuest;
    if (!recorded.build_id.empty() && (is_of_this_vm || kernel.is_for_any_vm) &&
        are_different_builds(recorded.build_id.hex(), kernel.build_id)) {
      return {.objection = formatted("{} is of another kernel than the recorded {}", kernel.source,
                                     recorded.build_id.hex())};
    }
    const auto landmark = kernel.symbols.landmarks.find(recorded.landmark);
    if (recorded.landmark_address == Address{} || landmark == kernel.symbols.landmarks.end())
      return place_at(kernel, Slide::none);
    const Slide slide{recorded.landmark_address - landmark->second};
    if (is_of_this_vm) return place_at(kernel, slide);
    // The recorder's one list says nothing of a VM that has a file of its own.
    const Placement first = place_at(kernel, kernel.is_for_any_vm ? slide : Slide::none);
    return first.fits() ? first : place_at(kernel, kernel.is_for_any_vm ? Slide::none : slide);
  }

  /// The one that names most. If none fits, the objections are noted.
  Placement best_of(const std::vector<Placement>& placements) {
    Placement best;
    for (const Placement& placed : placements) {
      if (placed.fits() && (!best.fits() || placed.fit.in_functions > best.fit.in_functions))
        best = placed;
    }
    for (const Placement& placed : placements) {
      if (!best.fits()) objections_.push_back(placed.objection);
    }
    return best;
  }

  Placement choose_list(const std::vector<const GuestKernel*>& lists) {
    std::vector<Placement> placements;
    for (const GuestKernel& kept : evidence_.kept)
      placements.push_back(place_at(kept, Slide::none));
    Placement kept = best_of(placements);
    if (!kept.fits()) {
      placements.clear();
      for (const GuestKernel* list : lists) placements.push_back(place(*list));
      return best_of(placements);
    }
    // The guest's memory settles it. A list of the same boot adds the modules.
    is_confirmed_ = true;
    for (const GuestKernel* list : lists) {
      if (list->symbols.landmarks == kept.kernel->symbols.landmarks)
        return place_at(*list, Slide::none);
    }
    if (!lists.empty() && !lists.front()->is_for_any_vm)
      objections_.push_back(formatted("{} is of another boot", lists.front()->source));
    return kept;
  }

  Placement choose_image(const std::vector<const GuestKernel*>& images, const Placement& list) {
    std::vector<Placement> placements;
    placements.reserve(images.size());
    for (const GuestKernel* image : images)
      placements.push_back(list.fits() ? place_by_list(*image, list) : place_by_addresses(*image));
    Placement best = best_of(placements);
    if (!best.fits() || list.fits() || is_slide_recorded(best)) return best;
    const std::string fix = formatted("To be sure, add --guestkallsyms={}=FILE.", word_);
    if (best.slide != Slide::none) {
      warn(formatted(
          "Kernel names of {} are from {} slid by {:#x}, which alone fits the {} where "
          "the guest ran. {}",
          vm_, best.kernel->source, raw(best.slide), counted(best.fit.judged, "place"), fix));
    } else if (slides_for(*best.kernel).size() > 1) {
      warn(formatted("Kernel names of {} are right only if KASLR has not moved {}. {}", vm_,
                     best.kernel->source, fix));
    }
    return best;
  }

  [[nodiscard]] bool is_slide_recorded(const Placement& placed) const {
    const auto& landmarks = placed.kernel->symbols.landmarks;
    const auto landmark = landmarks.find(evidence_.recorded.landmark);
    return landmark != landmarks.end() &&
           landmark->second + raw(placed.slide) == evidence_.recorded.landmark_address;
  }

  static Placement place_by_list(const GuestKernel& image, const Placement& list) {
    const auto slide = find_slide_to_list(image.symbols, list.kernel->symbols);
    if (!slide || are_different_builds(image.build_id, list.kernel->build_id))
      return {.objection = formatted("{} is another build", image.source)};
    return {&image, Slide{raw(*slide) + raw(list.slide)}, list.fit};
  }

  [[nodiscard]] Placement place_by_addresses(const GuestKernel& image) const {
    Placement stated = place(image);
    if (stated.fits() || stated.kernel == nullptr) return stated;
    const std::vector<Slide> slides = slides_for(image);
    if (slides.empty()) return {.objection = formatted("{} fits at no slide", image.source)};
    Placement inferred = place_at(image, slides.front());
    if (slides.size() > 1 || inferred.fit.in_functions < kFewestToInferSlide) {
      inferred.objection = formatted(
          "KASLR has moved {}, and where to does not follow from the {} where the guest ran",
          image.source, counted(inferred.fit.judged, "place"));
    }
    return inferred;
  }

  void explain_lack() {
    if (objections_.empty()) return;
    warn(
        formatted("Kernel addresses of {} have no names, since {}. Each boot of each VM has its "
                  "kernel elsewhere: name this one's symbols with --guestkallsyms={}=FILE or "
                  "--guestram={}=FILE, or record with --read-guest-memory.",
                  vm_, join(objections_, ", and "), word_, word_));
  }

  const GuestEvidence& evidence_;
  std::string vm_;
  std::string word_;
  std::vector<std::string> objections_;
  bool is_confirmed_ = false;
  KernelChoice choice_;
};

}  // namespace

KernelChoice choose_kernel(const GuestEvidence& evidence, const GuestOffers& offers) {
  return KernelChooser(evidence).choose(offers);
}

std::string describe_guest(const VmIdentity& vm) {
  return vm.name.empty() ? formatted("VM {}", raw(vm.pid))
                         : formatted("VM {} ({})", raw(vm.pid), printable(vm.name));
}

std::string word_for_guest(const VmIdentity& vm) {
  const bool is_plain = !vm.name.empty() && std::ranges::all_of(vm.name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
  return is_plain ? vm.name : std::to_string(raw(vm.pid));
}

}  // namespace reperf
