#include "support/property.h"

#include <gtest/gtest-spi.h>
#include <rapidcheck.h>

namespace reperf {

std::string Choices::text(size_t longest) {
  std::string result(below(longest + 1), ' ');
  u64 letters = any();
  for (char& letter : result) letter = static_cast<char>('a' + (letters = letters * 31 + 7) % 26);
  return result;
}

void check_property(const std::function<void(Choices&)>& trial) {
  constexpr double kLengthScale = 6;
  const auto words =
      rc::gen::scale(kLengthScale, rc::gen::container<std::vector<u64>>(rc::gen::resize(
                                       rc::kNominalSize, rc::gen::arbitrary<u64>())));
  const auto result = rc::detail::checkTestable([&] {
    Choices choices(*words);
    testing::TestPartResultArray failures;
    {
      const testing::ScopedFakeTestPartResultReporter collector(&failures);
      trial(choices);
    }
    if (failures.size() > 0) RC_FAIL(failures.GetTestPartResult(0).message());
  });
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  ADD_FAILURE() << message.str();
}

}  // namespace reperf
