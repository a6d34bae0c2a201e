#include "cli/config/setting_table.h"

#include <array>

namespace reperf {
namespace {

constexpr std::string_view kReportCommands = "report,kvm report";
constexpr std::string_view kAllReportCommands = "report,kvm report,mem report";
constexpr std::string_view kTopCommands = "top,kvm top";
constexpr std::string_view kDiffCommands = "diff,kvm diff";
constexpr std::string_view kStatCommands = "stat,kvm stat";
constexpr std::string_view kRecordCommands = "*record";
constexpr std::string_view kSamplingCommands = "*record,top,kvm top";
constexpr std::string_view kShareCommands = "report,kvm report,top,kvm top,diff,kvm diff";
constexpr std::string_view kAnnotatingCommands = "annotate,report,top";
/// The options of `report` that show something other than its usual rows.
constexpr std::string_view kOtherRows =
    "tasks mmaps stats mem-mode branch-stack branch-history total-cycles";
constexpr std::string_view kAnnotationFigures = "show-nr-samples show-total-period percent-type";

constexpr auto kSettingRules = std::to_array<SettingRule>({
    {"stat.big-num", kStatCommands, "true", "big-num"},
    {"stat.big-num", kStatCommands, "false", "no-big-num"},
    {"stat.no-csv-summary", kStatCommands, "true", "no-csv-summary"},
    {"stat.no-csv-summary", kStatCommands, "false", ""},

    // These say how -g takes chains, and do not switch it on.
    {"call-graph.dump-size", kSamplingCommands, "*", "call-graph=auto,{}", "", "g call-graph"},
    {"call-graph.record-mode", kSamplingCommands, "*", "call-graph={}", "call-graph", "g"},
    {"record.call-graph", kRecordCommands, "*", "call-graph={}", "call-graph", "g"},
    {"top.call-graph", kTopCommands, "*", "call-graph={}", "call-graph", "g"},

    {"record.build-id", kRecordCommands, "cache", ""},
    {"record.build-id", kRecordCommands, "no-cache", "no-buildid-cache", "vmlinux debuginfod"},
    {"record.build-id", kRecordCommands, "skip", "no-buildid",
     "buildid-mmap buildid-all vmlinux debuginfod"},
    {"record.build-id", kRecordCommands, "mmap", "buildid-mmap", "no-buildid"},
    {"record.aio", kRecordCommands, "*", "aio={}"},
    {"buildid.dir", kRecordCommands, "/dev/null", "no-buildid-cache"},
    {"buildid.dir", kRecordCommands, "*", ""},

    {"call-graph.print-type", kReportCommands, "*", "call-graph={}", "branch-history"},
    {"call-graph.order", kReportCommands, "*", "call-graph={}"},
    {"call-graph.sort-key", kReportCommands, "branch", "call-graph=branch",
     "children tui mem-mode branch-stack total-cycles show-ref-call-graph"},
    {"call-graph.sort-key", kReportCommands, "*", "call-graph={}"},
    // In -g, a limit can only follow a threshold. This is the usual one, which later rules replace.
    {"call-graph.print-limit", kReportCommands, "*", "call-graph=0.5,{}"},
    {"report.percent-limit", kAllReportCommands, "*", "percent-limit={}"},
    {"call-graph.threshold", kReportCommands, "*", "call-graph={}"},
    {"report.sort_order", kReportCommands, "*", "sort={}", kOtherRows},
    {"report.children", kReportCommands, "true", ""},
    {"report.children", kReportCommands, "false", "no-children"},
    {"report.group", kAllReportCommands, "true", ""},
    {"report.group", kAllReportCommands, "false", "no-group"},
    {"report.skip-empty", kReportCommands, "true", ""},
    {"report.skip-empty", kReportCommands, "false", "no-skip-empty", "", "stats"},
    {"top.children", kTopCommands, "true", ""},
    {"top.children", kTopCommands, "false", "no-children"},
    {"hist.percentage", kShareCommands, "*", "percentage={}"},

    {"annotate.hide_src_code", "annotate", "true", "no-source"},
    {"annotate.hide_src_code", "annotate", "false", ""},
    {"annotate.show_nr_samples", "annotate", "true", "show-nr-samples", kAnnotationFigures},
    {"annotate.show_nr_samples", "annotate", "false", ""},
    {"annotate.show_total_period", "annotate", "true", "show-total-period", kAnnotationFigures},
    {"annotate.show_total_period", "annotate", "false", ""},
    {"annotate.disassembler_style", kAnnotatingCommands, "*", "disassembler-style={}"},
    {"annotate.demangle", kAnnotatingCommands, "true", ""},
    {"annotate.demangle", kAnnotatingCommands, "false", "no-demangle"},
    {"annotate.demangle_kernel", kAnnotatingCommands, "true", "demangle-kernel"},
    {"annotate.demangle_kernel", kAnnotatingCommands, "false", "no-demangle-kernel"},

    {"diff.compute", kDiffCommands, "*", "compute={}"},
    {"diff.order", kDiffCommands, "*", "order={}"},
    {"trace.no_inherit", "trace", "true", "no-inherit"},
    {"trace.no_inherit", "trace", "false", ""},

    {"tui.report", kAllReportCommands, "true", ""},
    {"tui.report", kAllReportCommands, "false", "stdio", "tui", "", true},
    {"tui.top", kTopCommands, "true", ""},
    {"tui.top", kTopCommands, "false", "stdio", "tui", "", true},
    {"tui.annotate", "annotate", "true", ""},
    {"tui.annotate", "annotate", "false", "stdio", "tui stdio2", "", true},
});

}  // namespace

std::span<const SettingRule> setting_rules() { return kSettingRules; }

}  // namespace reperf
