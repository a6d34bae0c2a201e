#pragma once

#include "format/files/features/features.h"
#include "support/property.h"

namespace reperf {

EventAttr random_attr(Choices& choose);

/// A sample with every field that the attribute selects. Its arrays point into `storage`, and its
/// words are in `order`.
Sample random_sample(Choices& choose, const EventAttr& attr, ByteOrder order, std::string& storage);

Features random_features(Choices& choose);

}  // namespace reperf
