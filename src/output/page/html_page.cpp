#include "output/page/html_page.h"

#include "output/page_sources.h"

namespace reperf {

void write_page(const Sink& sink, const PageFrame& frame,
                const std::function<void(JsonWriter&)>& write_data) {
  TextBuffer out;
  std::string_view rest = kPageHtml;
  const auto copy_until = [&](std::string_view mark) {
    out.put(rest.substr(0, rest.find(mark)));
    rest.remove_prefix(rest.find(mark) + mark.size());
  };
  copy_until("/* STYLE */");
  out.put(kPageStyle);
  copy_until("\"DATA\"");
  JsonWriter json(out);
  json.object([&] {
    json.key("title").value(frame.title);
    for (const auto& list : {std::pair("facts", &frame.facts), {"warnings", &frame.warnings}}) {
      json.key(list.first).array([&] {
        for (const std::string& text : *list.second) json.value(text);
      });
    }
    write_data(json);
  });
  copy_until("/* SCRIPT */");
  out.put(kPageScript);
  out.put(rest);
  out.flush_to(sink);
}

}  // namespace reperf
