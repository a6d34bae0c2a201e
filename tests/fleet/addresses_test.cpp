#include <gtest/gtest.h>

#include "base/error.h"
#include "fleet/net/s3_settings.h"
#include "fleet/net/url.h"

namespace reperf {
namespace {

TEST(S3Settings, NamesABucketByHostOnlyWhereAmazonsCertificateCoversIt) {
  S3Settings settings;
  settings.region = "eu-west-1";
  EXPECT_EQ(settings.bucket_url("my-fleet"), "https://my-fleet.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(settings.bucket_url("my.fleet"), "https://s3.eu-west-1.amazonaws.com/my.fleet");
  settings.region = "cn-north-1";
  EXPECT_EQ(settings.bucket_url("fleet"), "https://fleet.s3.cn-north-1.amazonaws.com.cn");
  settings.endpoint = "http://store:8333";
  EXPECT_EQ(settings.bucket_url("fleet"), "http://store:8333/fleet");
}

TEST(Url, IsTidiedOrRefused) {
  EXPECT_EQ(checked_url(" HTTPS://[::1]:8/a//\r\n"), "https://[::1]:8/a");
  for (const char* url : {"", "http", "http://", "ftp://a", "http://a:b", "http://a:65536",
                          "http://a/b c", "http://a/\nb", "http://a/b#c", "http://a:b/c@d"})
    EXPECT_THROW(checked_url(url), Error) << url;
}

TEST(Url, IsOfLoopbackOnlyByItsWholeHost) {
  for (const char* url : {"http://localhost:1/a", "http://127.1.2.3", "http://[::1]:80"})
    EXPECT_TRUE(is_loopback_url(url)) << url;
  for (const char* url : {"http://127.0.0.1.example", "http://localhost.example",
                          "http://localhost:1@example", "http://example/127.0.0.1"})
    EXPECT_FALSE(is_loopback_url(url)) << url;
}

}  // namespace
}  // namespace reperf
