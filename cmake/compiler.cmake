# Flags shared by every target.

# Line tables and frame pointers let Backtrail profile itself.
add_compile_options(-g1 -fno-omit-frame-pointer -Wall -Wextra -Wshadow
                    -Wno-missing-field-initializers)
add_link_options(-Wl,--as-needed)

if(BACKTRAIL_SANITIZE)
  add_compile_options(-O1 -fsanitize=${BACKTRAIL_SANITIZE} -fno-sanitize-recover=all
                      -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${BACKTRAIL_SANITIZE})
else()
  add_compile_options(-O2)
endif()

# Debian builds Abseil without assertions, and its headers must agree with that.
add_compile_definitions(NDEBUG)

# GCC 12 reports overlapping and huge copies inside std::string that cannot happen (GCC bug 105329).
# It also takes a source file that a unity build includes for a header.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-restrict -Wno-stringop-overflow -Wno-subobject-linkage)
else()
  add_compile_options(-Wno-deprecated-declarations)  # Clang 19 finds one in libstdc++'s stable_sort
endif()

if(BACKTRAIL_WERROR)
  add_compile_options(-Werror)
endif()
