#include "fleet/net/s3_settings.h"

#include <unistd.h>

#include <map>

#include "base/error.h"
#include "base/files/file.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/url.h"

namespace reperf {
namespace {

/// A key that is indented below another is "OUTER.INNER".
using AwsSection = std::map<std::string, std::string>;

/// Quotes stay where no shell reads a setting, as in these files and in Docker's --env-file.
std::string aws_value(std::string_view text) {
  text = trim(text);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

std::string aws_variable(const char* name) { return aws_value(environment(name)); }

/// By the words between the brackets. It is empty if there is no such file.
std::map<std::string, AwsSection> read_aws_file(const char* variable, const char* usual_name) {
  std::string path = aws_variable(variable);
  const bool is_named = !path.empty();
  if (!is_named) path = formatted("~/.aws/{}", usual_name);
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME"));
  if (path == "/dev/null" || (::access(path.c_str(), R_OK) != 0 && (errno == ENOENT || !is_named)))
    return {};
  const std::string text = read_text_file(path, formatted("Name another file in {}.", variable));
  std::map<std::string, AwsSection> sections;
  std::string section;
  std::string outer;
  for (const std::string_view whole : split(text, "\r\n")) {
    std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      section = join(split(take_until(line, ']').substr(1), " \t\""), " ");
      sections[section];
      outer.clear();
      continue;
    }
    if (line.data() == whole.data()) outer.clear();
    const std::string key = lower_case(trim(take_until(line, '=')));
    const std::string value = aws_value(line.substr(0, std::min(line.find(" #"), line.find(" ;"))));
    if (!value.empty()) sections[section][outer + key] = value;
    if (value.empty() && outer.empty()) outer = key + ".";
  }
  return sections;
}

/// The chosen profile of both shared files, with its services.
AwsSection read_aws_profile() {
  std::string name = aws_variable("AWS_PROFILE");
  if (name.empty()) name = "default";
  auto credentials = read_aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  auto config = read_aws_file("AWS_CONFIG_FILE", "config");
  if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name)) {
    throw Error(formatted("AWS_PROFILE is '{}', but there is no such profile", printable(name)),
                "Add it to ~/.aws/credentials, or name its file in AWS_SHARED_CREDENTIALS_FILE.");
  }
  AwsSection profile = credentials[name];
  profile.merge(config["profile " + name]);
  if (name == "default") profile.merge(config[name]);
  profile.merge(config["services " + profile["services"]]);
  return profile;
}

void take_aws_credentials(S3Settings& settings, AwsSection& profile) {
  settings.key_id = aws_variable("AWS_ACCESS_KEY_ID");
  settings.secret = aws_variable("AWS_SECRET_ACCESS_KEY");
  settings.session_token = aws_variable("AWS_SESSION_TOKEN");
  if (settings.key_id.empty() && settings.secret.empty()) {
    for (const char* key : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
      if (!profile.contains(key)) continue;
      throw Error(formatted("the AWS profile gets its credentials by {}, as reperf cannot", key),
                  "Give it the keys that 'aws configure export-credentials' prints.");
    }
    settings.key_id = profile["aws_access_key_id"];
    settings.secret = profile["aws_secret_access_key"];
    settings.session_token = profile["aws_session_token"];
  }
  if (settings.key_id.empty() != settings.secret.empty()) {
    throw Error(settings.secret.empty() ? "there is an AWS access key's id, but not its secret"
                                        : "there is an AWS secret key, but not its id",
                "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or both in the profile.");
  }
  // They go into headers.
  if (const std::string sent = settings.key_id + settings.session_token; printable(sent) != sent)
    throw Error("the AWS key's id or session token has a control character", "Copy it again.");
}

}  // namespace

S3Settings S3Settings::current() {
  AwsSection profile = read_aws_profile();
  const auto first = [](std::initializer_list<std::string> values) {
    for (const std::string& value : values) {
      if (!value.empty()) return value;
    }
    return std::string();
  };
  S3Settings settings;
  take_aws_credentials(settings, profile);
  settings.ca_file = first({aws_variable("AWS_CA_BUNDLE"), profile["ca_bundle"]});
  settings.region = first({aws_variable("AWS_REGION"), aws_variable("AWS_DEFAULT_REGION"),
                           profile["region"], "us-east-1"});
  if (settings.region.size() > 64 || percent_encoded(settings.region) != settings.region) {
    throw Error(formatted("'{}' is not a region", printable(settings.region)),
                "Set AWS_REGION to a name such as eu-west-1.");
  }
  settings.endpoint = first({aws_variable("AWS_ENDPOINT_URL_S3"), aws_variable("AWS_ENDPOINT_URL"),
                             profile["s3.endpoint_url"], profile["endpoint_url"]});
  try {
    if (!settings.endpoint.empty()) settings.endpoint = checked_url(settings.endpoint);
  } catch (const Error& error) {
    throw Error(formatted("cannot use the S3 endpoint (AWS_ENDPOINT_URL): {}", error.what()),
                error.fix());
  }
  return settings;
}

std::string S3Settings::amazon_host() const {
  return formatted("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
}

std::string S3Settings::bucket_url(const std::string& bucket) const {
  const std::string name = percent_encoded(bucket);
  if (!endpoint.empty()) return formatted("{}/{}", endpoint, name);
  const std::string host = amazon_host();
  // Amazon's certificate does not cover a name with a dot, and old names may suit no host.
  const bool suits_host =
      name.find_first_of("._~%") == std::string::npos && lower_case(name) == name;
  return suits_host ? formatted("https://{}.{}", name, host)
                    : formatted("https://{}/{}", host, name);
}

}  // namespace reperf
