// Library templates, for thousands of instructions in deeply inlined functions.
#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

int main(int argc, char** argv) {
  std::vector<std::string> words(argv, argv + argc);
  std::stable_sort(words.begin(), words.end(),
                   [](const auto& a, const auto& b) { return a.size() < b.size(); });
  std::sort(words.begin(), words.end());
  std::map<std::string, std::deque<int>> places;
  std::unordered_map<std::string, int> counts;
  for (const std::string& word : words) places[word].push_front(++counts[word + word]);
  return static_cast<int>(places.size());
}
