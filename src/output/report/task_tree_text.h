#pragma once

#include <string>
#include "analysis/report/threads/task_tree.h"
#include "base/strings/text_buffer.h"

namespace reperf {

struct TaskTreeStyle {
  /// Processes are shown by their command lines, and not by their names.
  bool command_lines = false;
  /// Only the rows.
  bool quiet = false;
};

/// perf's columns of `report --tasks`, with the times before the tree.
std::string task_tree_text(const TaskTree& tree, const TaskTreeStyle& style);
void write_task_tree_json(const Sink& sink, const TaskTree& tree, const TaskTreeStyle& style);

}  // namespace reperf
