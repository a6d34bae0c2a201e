#pragma once

#include "cli/syntax/options.h"
#include "output/report/annotation_text.h"

namespace reperf {

/// How code is shown by `annotate`, and in the browser of `report` and `top`.
OptionTable annotation_options(AnnotationOptions& options);

}  // namespace reperf
