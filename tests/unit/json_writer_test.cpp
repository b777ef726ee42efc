#include "base/json_writer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace bt {
namespace {

TEST(JsonWriter, PlacesCommasAndEndsEachDocumentWithALine) {
  TextBuffer out;
  JsonWriter json(out);
  json.begin_object().member("a", -1).member("b", true).member("c", std::optional<double>());
  json.key("d").array(std::vector{0.5, std::nan("")}).member("e", UINT64_MAX).end_object();
  json.begin_array().value("x").end_array();
  EXPECT_EQ(out.view(),
            "{\"a\":-1,\"b\":true,\"c\":null,\"d\":[0.5,null],\"e\":18446744073709551615}\n"
            "[\"x\"]\n");
}

TEST(JsonWriter, KeepsAnyBytesInsideTheString) {
  TextBuffer out;
  append_json_string("a\"\\\n\x7f é \xff", out);
  EXPECT_EQ(out.view(), R"("a\"\\\u000a\u007f é \\xff")");
}

}  // namespace
}  // namespace bt
