# embed(TARGET NAMESPACE NAME FILE...) defines `const std::string_view NAME` as the text of the files.
# JavaScript modules become one script: their imports go, so list each after those that it uses.
function(embed target namespace name)
  set(text "")
  foreach(file ${ARGN})
    file(READ ${file} part)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    if(file MATCHES "\\.js$")
      string(REGEX REPLACE "\nimport [^;]*;" "" part "\n${part}")
      string(REPLACE "\nexport " "\n" part "${part}")
    endif()
    string(APPEND text "${part}")
  endforeach()
  set(source ${CMAKE_BINARY_DIR}/embedded/${name}.cpp)
  file(WRITE ${source}.new
       "#include <string_view>\nnamespace ${namespace} {\nusing namespace std::literals;\n"
       "extern const std::string_view ${name} = R\"embedded(${text})embedded\"sv;\n}\n")
  configure_file(${source}.new ${source} COPYONLY)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()
