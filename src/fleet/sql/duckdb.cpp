#include "fleet/sql/duckdb.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_replace.h>

#include <vector>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/blocked_signals.h"
#include "fleet/sql/duckdb_library.h"
#include "fleet/sql/page_checksums.h"
#include "fleet/sql/scratch_folder.h"

namespace reperf {
namespace {

/// Values of duckdb_type.
constexpr int kDuckDbBigint = 5;
constexpr int kDuckDbVarchar = 17;

/// A cell of a VARCHAR vector (duckdb_string_t). A short text takes the place of all but `length`.
struct DuckDbString {
  u32 length;
  std::array<char, 4> start;
  const char* pointer;

  [[nodiscard]] std::string_view view() const {
    constexpr u32 kLongestInline = 12;
    return {
        length <= kLongestInline ? reinterpret_cast<const char*>(this) + sizeof length : pointer,
        length};
  }
};

struct DuckDbVector {
  bool is_text = false;
  const void* data = nullptr;
  /// A bit for each row that is not NULL; null if none is.
  const u64* validity = nullptr;

  [[nodiscard]] SqlValue at(u64 row) const {
    if (validity != nullptr && (validity[row / 64] >> row % 64 & 1) == 0) return {.is_null = true};
    if (is_text) return {.text = static_cast<const DuckDbString*>(data)[row].view()};
    return {.number = static_cast<const i64*>(data)[row]};
  }
};

void pass_on_rows(const DuckDbLibrary& library, DuckDbResult& result, const SqlRows& rows) {
  std::vector<DuckDbVector> vectors(library.column_count(&result));
  for (u64 column = 0; column < vectors.size(); ++column) {
    const int type = library.column_type(&result, column);
    if (type != kDuckDbBigint && type != kDuckDbVarchar)
      throw Error(formatted("column {} of a result is neither BIGINT nor VARCHAR", column + 1));
    vectors[column].is_text = type == kDuckDbVarchar;
  }
  std::vector<SqlValue> cells(vectors.size());
  while (void* chunk = library.fetch_chunk(result)) {
    const absl::Cleanup release = [&] { library.destroy_data_chunk(&chunk); };
    for (u64 column = 0; column < vectors.size(); ++column) {
      void* vector = library.data_chunk_get_vector(chunk, column);
      vectors[column].data = library.vector_get_data(vector);
      vectors[column].validity = library.vector_get_validity(vector);
    }
    for (u64 row = 0, size = library.data_chunk_get_size(chunk); row < size; ++row) {
      for (u64 column = 0; column < vectors.size(); ++column)
        cells[column] = vectors[column].at(row);
      rows(cells);
    }
  }
}

std::string s3_secret_statement(const S3Settings& settings) {
  const std::string endpoint =
      settings.endpoint.empty() ? "https://" + settings.amazon_host() : settings.endpoint;
  // With every setting given, httpfs looks for none by itself.
  return formatted(
      "CREATE OR REPLACE TEMPORARY SECRET store (TYPE s3, PROVIDER config, KEY_ID {}, SECRET {}, "
      "SESSION_TOKEN {}, REGION {}, ENDPOINT {}, USE_SSL {}, URL_STYLE 'path')",
      sql_text(settings.key_id), sql_text(settings.secret), sql_text(settings.session_token),
      sql_text(settings.region), sql_text(endpoint.substr(endpoint.find("://") + 3)),
      !lower_case(endpoint).starts_with("http://"));
}

}  // namespace

struct DuckDb::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    library.disconnect(&connection);
    library.close(&database);
  }

  void open(const DuckDbLimits& limits);
  void load_httpfs(DuckDb& owner);
  [[noreturn]] void fail(const char* message) const;

  const DuckDbLibrary& library = DuckDbLibrary::get();
  ScratchFolder scratch;
  void* database = nullptr;
  void* connection = nullptr;
  bool has_httpfs = false;
  /// No message may show these.
  std::vector<std::string> secrets;
};

void DuckDb::State::open(const DuckDbLimits& limits) {
  void* config = nullptr;
  library.create_config(&config);
  const absl::Cleanup release = [&] { library.destroy_config(&config); };
  const auto set = [&](const char* name, const std::string& value) {
    if (library.set_config(config, name, value.c_str()) != 0)
      throw Error(formatted("DuckDB {} refuses the setting {}", library.version, name));
  };
  for (const char* name : {"autoinstall_known_extensions", "autoload_known_extensions",
                           "allow_community_extensions", "allow_persistent_secrets"})
    set(name, "false");
  // This can only be taken back later, not granted.
  if (!library.own_httpfs.empty()) set("allow_unsigned_extensions", "true");
  set("temp_directory", scratch.path());
  set("pin_threads", "off");
  if (limits.threads > 0) set("threads", std::to_string(limits.threads));
  if (limits.memory_bytes > 0) set("memory_limit", formatted("{}B", limits.memory_bytes));

  char* message = nullptr;
  const absl::Cleanup release_message = [&] { library.free(message); };
  if (library.open_ext(nullptr, &database, config, &message) != 0) fail(message);
  if (library.connect(database, &connection) != 0) fail(nullptr);
}

void DuckDb::State::load_httpfs(DuckDb& owner) {
  // A process has one libcurl.so.4. This makes it the system's, whoever needs it first.
  const SharedLibrary curl("libcurl.so.4");
  try {
    owner.run("LOAD " + (library.own_httpfs.empty() ? "httpfs" : sql_text(library.own_httpfs)));
  } catch (const Error& error) {
    throw Error(formatted("reading S3 needs DuckDB's extension httpfs: {}", error.what()),
                formatted("Run '{}' and set REPERF_DUCKDB=/opt/duckdb, or run 'INSTALL httpfs' in "
                          "the shell of DuckDB {}.",
                          kDuckDbInstallation, library.version));
  }
  owner.run("SET allow_unsigned_extensions = false");
  has_httpfs = true;
}

void DuckDb::State::fail(const char* message) const {
  std::string text = message != nullptr ? message : "DuckDB failed";
  // What follows is an excerpt of the statement.
  text.resize(std::min(text.size(), text.find("\n\nLINE ")));
  for (const std::string& secret : secrets)
    if (!secret.empty()) absl::StrReplaceAll({{secret, "..."}}, &text);
  const bool lacks_room = text.find("No space left") != std::string::npos ||
                          text.find("max_temp_directory_size") != std::string::npos;
  throw Error(printable(join(split(text, "\n"), " ")),
              lacks_room ? "Set TMPDIR to a directory with room." : "");
}

DuckDb::DuckDb(DuckDbLimits limits) : state_(std::make_unique<State>()) {
  const BlockedSignals for_its_threads;
  state_->open(limits);
}

DuckDb::~DuckDb() = default;

void DuckDb::allow_s3(const S3Settings& settings) {
  if (!state_->has_httpfs) state_->load_httpfs(*this);
  state_->secrets = {settings.secret, settings.session_token};
  run(s3_secret_statement(settings));
  run("SET enable_server_cert_verification = true");
  if (!settings.ca_file.empty()) run("SET ca_cert_file = " + sql_text(settings.ca_file));
}

void DuckDb::run(const std::string& sql, const SqlRows& rows) {
  const DuckDbLibrary& library = state_->library;
  void* statement = nullptr;
  DuckDbResult result;
  const absl::Cleanup release = [&] {
    library.destroy_result(&result);
    library.destroy_prepare(&statement);
  };
  if (library.prepare(state_->connection, sql.c_str(), &statement) != 0)
    state_->fail(library.prepare_error(statement));
  const auto execute = rows ? library.execute_prepared_streaming : library.execute_prepared;
  if (execute(statement, &result) != 0) state_->fail(library.result_error(&result));
  if (rows) pass_on_rows(library, result, rows);
  // A stream that fails halfway just ends.
  if (const char* message = library.result_error(&result)) state_->fail(message);
}

UniqueFd DuckDb::write_parquet(UniqueFd draft, UniqueFd file, const std::string& query,
                               std::string_view options) {
  // Version 1 has only the encodings that every engine reads.
  run(
      formatted("COPY ({}) TO {} (FORMAT parquet, PARQUET_VERSION v1, COMPRESSION zstd, "
                "WRITE_BLOOM_FILTER false, USE_TMP_FILE false, {})",
                query, sql_text(descriptor_path(draft.get())), options));
  // A later DuckDB may write more than pages, and its file is valid without checksums too.
  return std::move(copy_with_page_checksums(draft, file) ? file : draft);
}

std::string DuckDb::parquet_bytes(const std::string& query) {
  // A group waits in memory, and its stacks may take a kilobyte each.
  const UniqueFd file = write_parquet(memory_file(), memory_file(), query,
                                      "COMPRESSION_LEVEL 3, ROW_GROUP_SIZE 8192");
  return read_whole(file.get());
}

UniqueFd DuckDb::parquet_file(const std::string& query, std::string_view options) {
  const ScratchFolder& scratch = state_->scratch;
  return write_parquet(scratch.unnamed_file(), scratch.unnamed_file(), query, options);
}

DuckDbAppender::DuckDbAppender(DuckDb& database, const std::string& table)
    : library_(database.state_->library) {
  if (library_.appender_create(database.state_->connection, nullptr, table.c_str(), &appender_) ==
      0)
    return;
  library_.appender_destroy(&appender_);
  throw Error("DuckDB cannot add rows to " + table);
}

DuckDbAppender::~DuckDbAppender() { library_.appender_destroy(&appender_); }

DuckDbAppender& DuckDbAppender::text(std::string_view value) {
  check(library_.append_varchar_length(appender_, value.empty() ? "" : value.data(), value.size()));
  return *this;
}

DuckDbAppender& DuckDbAppender::number(i64 value) {
  check(library_.append_int64(appender_, value));
  return *this;
}

void DuckDbAppender::end_row() { check(library_.appender_end_row(appender_)); }

void DuckDbAppender::finish() { check(library_.appender_close(appender_)); }

void DuckDbAppender::check(int status) const {
  if (status == 0) return;
  const char* message = library_.appender_error(appender_);
  throw Error("DuckDB cannot add a row: " + printable(message != nullptr ? message : ""));
}

std::string descriptor_path(int fd) { return formatted("/proc/self/fd/{}", fd); }

}  // namespace reperf
