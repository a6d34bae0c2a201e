# Turns the web page's sources into output/page_sources.h, in the build tree.
set(page ${PROJECT_SOURCE_DIR}/src/output/page)
set(page_scripts common.js state.js keyboard.js table.js model.js frames.js flame.js
  time_scales.js timeline.js tracks.js threads.js listing.js functions.js profile.js comparison.js
  exit_charts.js exits.js trial.js main.js)
list(TRANSFORM page_scripts PREPEND ${page}/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${page}/page.html ${page}/page.css ${page_scripts})

file(READ ${page}/page.html page_html)
file(READ ${page}/page.css page_style)
set(page_script "\"use strict\";\n")
foreach(path ${page_scripts})
  file(READ ${path} part)
  string(APPEND page_script "${part}")
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/output/page_sources.h @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace reperf {
constexpr std::string_view kPageHtml = R"page(@page_html@)page";
constexpr std::string_view kPageStyle = R"page(@page_style@)page";
constexpr std::string_view kPageScript = R"page(@page_script@)page";
}
]])
