#pragma once

#include <functional>
#include <memory>

#include "output/report/annotation_text.h"
#include "output/terminal/pane.h"

namespace reperf {

/// The browser's view of one function's instructions, and of those that the user goes on to.
///
/// What it cannot do, it throws as an Error for the footer, and stays as it was.
class CodeView {
 public:
  /// The samples that count.
  struct Samples {
    const Profile* profile = nullptr;
    EventSpan events;
    std::function<bool(LabelSetId)> accepts_labels;
  };

  /// It starts at the hottest instruction. Keys change the options' style, so they must outlive it.
  CodeView(Samples samples, const Place& function, AnnotationOptions& options);

  /// The profile is from the same session as before.
  void refresh(Samples samples);
  void press(int key);
  /// Goes to the next line that matches. An empty pattern stands for the last one.
  void search(std::string_view pattern, bool backwards);
  /// Returns to where the last jump or call was followed. False if none was.
  bool go_back();

  Pane& pane() { return pane_; }
  /// All lines if there are no more than so many, or else the hottest.
  [[nodiscard]] std::string plain_text(size_t most_lines) const;

 private:
  struct Position {
    Place function;
    std::shared_ptr<Annotation> code;
    size_t instruction = 0;
  };

  [[nodiscard]] Position start_of(const Place& function) const;
  [[nodiscard]] Position position() const;
  [[nodiscard]] Place callee_of(const AnnotatedInstruction& instruction) const;
  /// Indexes of the lines that have samples, hottest first.
  [[nodiscard]] std::vector<size_t> hot_lines() const;
  void show(Position wanted);
  void go_to_hot_line(int key);
  void follow();
  void find_next(bool backwards);

  Samples samples_;
  AnnotationOptions& options_;
  Place function_;
  std::shared_ptr<Annotation> code_;
  std::vector<AnnotationLine> lines_;
  std::vector<Position> trail_;
  std::string pattern_;
  bool searches_backwards_ = false;
  Pane pane_;
};

}  // namespace reperf
