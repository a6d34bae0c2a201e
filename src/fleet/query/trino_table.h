#pragma once

#include <memory>
#include <string_view>

#include "fleet/net/http_client.h"
#include "fleet/query/store_table.h"
#include "fleet/store/store_address.h"

namespace reperf {

/// `url` is what follows "trino+". Throws unless Trino has the table for this store.
std::unique_ptr<StoreTable> make_trino_table(const StoreAddress& address, std::string_view url,
                                             const HttpAccess& access);

}  // namespace reperf
