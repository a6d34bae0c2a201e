#pragma once

#include <string>
#include <string_view>

namespace reperf {

/// Throws unless it is an http or https URL without a user, password or query, and then does not
/// repeat what may be a secret. Returns it without a final slash.
std::string checked_url(std::string_view text);

/// With %XX for all but letters, digits, "-._~" and the characters of `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = {});

/// The scheme, host and port of a URL.
std::string_view url_origin(std::string_view url);

bool is_loopback_url(std::string_view url);

}  // namespace reperf
