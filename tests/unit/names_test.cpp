#include <gtest/gtest.h>

#include "binary/names/pattern.h"
#include "binary/names/spelling.h"

namespace bt::names {
namespace {

void expect_names(std::string_view name, std::initializer_list<const char*> found_by,
                  std::initializer_list<const char*> not_by) {
  for (const char* typed : found_by)
    EXPECT_TRUE(NamePattern(typed).matches({.name = name})) << typed;
  for (const char* typed : not_by)
    EXPECT_FALSE(NamePattern(typed).matches({.name = name})) << typed;
}

TEST(NamePattern, C) {
  expect_names("hypot@@GLIBC_2.35", {"hypot", "hypot@@GLIBC_2.35"}, {"35", "pot", "hypot@plt", ""});
  expect_names("parse.part.0", {"parse", "parse.part.0"}, {"0", "part", "parse.cold"});
  expect_names("puts@plt", {"puts@plt"}, {"puts", "plt"});
}

TEST(NamePattern, Cxx) {
  expect_names("void ns::Table<int>::put<long>(long) const",
               {"put", "Table::put", "Table<int>::put<long>", "put<long>(long)", "ns::Table::put"},
               {"Table", "const", "other::put", "put<long>(int)", "ut"});
  expect_names("ns::name[abi:cxx11](int)", {"name", "name(int)", "ns::name[abi:cxx11]"}, {"cxx11"});
  expect_names("Row::operator[](int)", {"operator[]", "Row::operator[](int)"}, {"operator()"});
  expect_names("Row::operator()(int)", {"operator()", "operator ()", "operator () (int)"}, {"Row"});
  expect_names("Row::~Row()", {"~Row", "Row::~Row"}, {"Row"});
  expect_names("f(void (*)(int))", {"f", "f(void (*)(int))"}, {"int"});
  expect_names("_ZN2ns1fEi", {"f", "ns::f(int)", "_ZN2ns1fEi"}, {"_Z1fi"});
}

TEST(NamePattern, Rust) {
  expect_names("<shop::Basket>::total", {"total", "Basket::total", "shop::Basket::total"},
               {"Basket"});
  expect_names("<shop::List<u8> as core::ops::Drop>::drop", {"drop", "List::drop", "Drop::drop"},
               {"u8::drop"});
  expect_names("core::fmt::<impl core::fmt::Debug for u8>::fmt", {"u8::fmt", "Debug::fmt"},
               {"u16::fmt"});
  expect_names("shop::sum::<u64>", {"sum", "shop::sum", "sum::<u64>"}, {"u64", "sum::<u8>"});
}

TEST(NamePattern, Go) {
  expect_names("net/http.(*conn).serve",
               {"serve", "conn.serve", "(*conn).serve", "http.(*conn).serve", "http.conn.serve"},
               {"conn", "erve", "other.serve", "http."});
  expect_names("main.Map[go.shape.int]", {"Map", "main.Map"}, {"int", "shape"});
  expect_names("main.(*List[go.shape.int]).Push", {"Push", "List.Push", "(*List).Push"}, {"List"});
}

TEST(NamePattern, Places) {
  const Function function{.name = "work", .path = "/src/a/util.c", .line = 7, .mark = 2};
  for (const char* typed : {"work@util.c", "work@a/util.c", "work (a/util.c)", "work (util.c:7#2)"})
    EXPECT_TRUE(NamePattern(typed).matches(function)) << typed;
  for (const char* typed :
       {"work@til.c", "work (b/util.c)", "work (util.c:8)", "work (util.c:7#1)"})
    EXPECT_FALSE(NamePattern(typed).matches(function)) << typed;
}

TEST(ShortenedName, KeepsWhatTellsNamesakesApart) {
  EXPECT_EQ(shortened_name("work(std::vector<int, std::allocator<int> > const&) (a/util.cpp)"),
            "work(...) (a/util.cpp)");
}

}  // namespace
}  // namespace bt::names
