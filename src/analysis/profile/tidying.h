#pragma once

#include <span>

#include "analysis/profile/profile.h"

namespace reperf {

// Changes to how a profile numbers its parts. None changes a figure.

/// `ids` has the new id for each old one.
void renumber_labels(StackSet& stacks, std::span<const LabelSetId> ids);
void renumber_places(StackSet& stacks, std::span<const PlaceId> ids);

/// Sorts the label sets and merges equal ones.
void sort_labels(Profile& profile, unsigned jobs = 1);

/// The same for places. Afterwards, the order of their ids is the same in every run.
void sort_places(Profile& profile);

/// Drops the stacks and hits without samples, and then the places, label sets and binaries that
/// nothing refers to.
void drop_unused(Profile& profile);

}  // namespace reperf
