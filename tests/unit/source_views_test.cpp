#include <gtest/gtest.h>

#include "analysis/annotate/listing.h"
#include "base/path.h"
#include "binary/names/pattern.h"
#include "binary/names/spelling.h"
#include "binary/source/definition.h"
#include "views/text/arrow_gutter.h"

namespace bt {
namespace {

std::optional<u32> closing(const char* text, u32 last_code_line) {
  return source::closing_line(source::Text(text), 1, last_code_line);
}

TEST(ClosingLine, IgnoresBracesThatAreNotCode) {
  EXPECT_EQ(closing("f() { // }\n g(\"\\\"}\", '}', '\\'', 1'000);\n /*\n}*/\n}\nh() {}", 2), 5);
  EXPECT_EQ(closing("f() {\n#define X \\\n }\n}\n", 1), 4);
}

TEST(ClosingLine, ReadsOneSideOfAConditional) {
  EXPECT_EQ(closing("f() {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n}\n}", 3), 8);
  EXPECT_EQ(closing("f() {\n#if 0\n {{\n#else\n {\n#endif\n }\n}\n}", 5), 8);
}

TEST(ClosingLine, PassesBracesInTheHead) {
  EXPECT_EQ(closing("A::A(B b = {})\n : x{1},\n y{2} {\n g();\n}\nh() {}", 4), 5);
  EXPECT_EQ(closing("f() try {\n g();\n} catch (...) {\n h();\n}\n", 4), 5);
}

TEST(ClosingLine, DoesNotRunIntoTheNextFunction) {
  EXPECT_EQ(closing("DEFINE_GETTER(x)\n\nint next() {\n}\n", 1), std::nullopt);
  EXPECT_EQ(closing("sort([] {\n},\n[] {\n});\n", 1), 2);
  EXPECT_EQ(closing("f() {\n g();\n}\nh() {\n k();\n}\n", 5), 3);
}

TEST(SourceText, ReadsUtf16) {
  const source::Text text(std::string("\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\0\xde", 12));
  ASSERT_EQ(text.line_count(), 2);
  EXPECT_EQ(text.line(1), "\u00e9");
  EXPECT_EQ(text.line(2), "\U0001f600");
}

TEST(NormalPath, FoldsDots) {
  EXPECT_EQ(normal_path("./math/../sysdeps//a.c"), "sysdeps/a.c");
  EXPECT_EQ(normal_path("../../a/./b/.."), "../../a");
  EXPECT_EQ(normal_path("/../a"), "/a");
  EXPECT_EQ(normal_path("//a/"), "/a");
  EXPECT_EQ(normal_path("./a/.."), "");
}

TEST(ShortenedName, FoldsLists) {
  using names::shortened_name;
  EXPECT_EQ(shortened_name("void std::sort<int*, std::less<int> >(int*, int*, std::less<int>)"),
            "std::sort<...>(...)");
  EXPECT_EQ(shortened_name("bool std::operator< <char, traits>(string const&, string const&)"),
            "std::operator< <...>(...)");
  EXPECT_EQ(shortened_name("(anonymous namespace)::run(long)::{lambda(int)#1}::operator()() const"),
            "run(...)::{lambda(int)#1}::operator()() const");
  EXPECT_EQ(
      shortened_name("void (anonymous namespace)::draw<std::vector<int> >(std::vector<int>&)"),
      "draw<...>(...)");
  EXPECT_EQ(shortened_name("<alloc::vec::Vec<alloc::string::String> as core::ops::Drop>::drop"),
            "<alloc::vec::Vec<...> as core::ops::Drop>::drop");
}

TEST(ShortenedName, LeavesOtherTextAlone) {
  for (const char* text :
       {"f(std::string const&)", "/a/very/long/path/with some/blanks/to/a/library.so (deleted)",
        "unbalanced<aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"})
    EXPECT_EQ(names::shortened_name(text), text);
}

TEST(ListingSpec, TellsTheSignsOfANameFromItsOwn) {
  const auto parts = [](const char* text) {
    const auto spec = analysis::ListingSpec::parse(text);
    return std::tuple(spec.name, names::NamePattern(spec.name).file(), spec.first);
  };
  using Parts = std::tuple<std::string, std::string, u32>;
  EXPECT_EQ(parts("a::b@x/y.cc:3-4"), Parts("a::b@x/y.cc", "x/y.cc", 3));
  EXPECT_EQ(parts("hypot@@GLIBC_2.35:41"), Parts("hypot@@GLIBC_2.35", "", 41));
  EXPECT_EQ(parts("f[abi:cxx11](int)"), Parts("f[abi:cxx11](int)", "", 0));
  EXPECT_EQ(parts("f(int) const a.cc:12 (inlined)"), Parts("a.cc", "", 12));
  EXPECT_EQ(parts("std::abs(double) complex:1353"), Parts("complex", "", 1353));
  EXPECT_EQ(parts("operator/(A, B) const:2"), Parts("operator/(A, B) const", "", 2));
  EXPECT_EQ(parts("operator new:2"), Parts("operator new", "", 2));
  EXPECT_EQ(parts("[k] schedule"), Parts("schedule", "", 0));
}

TEST(ArrowGutter, NestsArrowsAndMarksThoseWithoutALane) {
  const text::ArrowGutter gutter({{0, 5}, {4, 1}, {2, 3}}, 2, false);
  const auto rows = [&](std::optional<size_t> bright) {
    std::string text;
    for (size_t row = 0; row < 6; ++row) {
      text::StyledLine line;
      gutter.draw(row, bright, line);
      text += line.text() + '\n';
    }
    return text;
  };
  EXPECT_EQ(rows(std::nullopt), "   v \n ,-->\n |,--\n |`->\n `---\n    >\n");
  EXPECT_EQ(rows(0), ",----\n|,-->\n||,--\n||`->\n|`---\n`--->\n");
}

}  // namespace
}  // namespace bt
