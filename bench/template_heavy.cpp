// The benchmark's workload is the compiler building this file. It is never run.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

template <int N>
struct Item {
  int key = N;
  std::string label;
  auto operator<=>(const Item&) const = default;
};

template <int N>
std::size_t exercise(const std::string& text) {
  std::vector<Item<N>> items(text.size(), Item<N>{N, text});
  std::stable_sort(items.begin(), items.end());
  const std::set<Item<N>> unique(items.begin(), items.end());
  std::map<std::string, std::deque<Item<N>>> by_label;
  std::unordered_map<int, std::shared_ptr<Item<N>>> by_key;
  for (const auto& item : unique) {
    by_label[item.label].push_front(item);
    by_key[item.key] = std::make_shared<Item<N>>(item);
  }
  const std::variant<int, std::string, Item<N>> choice = items.front();
  const std::function<std::size_t()> size = [&] {
    return std::visit([](const auto& value) { return sizeof(value); }, choice);
  };
  std::ostringstream out;
  out << by_label.size() << by_key.size() << size();
  return std::regex_replace(out.str(), std::regex(text), "x").size();
}

template <int... Ns>
std::size_t exercise_all(const std::string& text, std::integer_sequence<int, Ns...> /*numbers*/) {
  return (exercise<Ns>(text) + ...);
}

std::size_t run(const std::string& text) {
  return exercise_all(text, std::make_integer_sequence<int, 4>{});
}
