# Sources are globbed: a new file joins its folder's library, and a new *_test.cc its tests.

add_custom_target(opdiff_tests)
# Generated headers, which clang-tidy needs.
add_custom_target(opdiff_generated)

# The edge counters that libFuzzer reads.
set(OPDIFF_COVERAGE -fsanitize-coverage=inline-8bit-counters,pc-table)
set(OPDIFF_SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)

# Sets `out` to the files that match the patterns, less tests and programs.
function(opdiff_sources out)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "_(test|main)\\.cc$")
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# opdiff_library(NAME [SOURCES pattern…] [DEPS library…] [REGISTERS])
# REGISTERS links every object into its users, for files that only hold static registrations.
# The target that compiles them is then NAME_objects.
function(opdiff_library name)
  cmake_parse_arguments(arg "REGISTERS" "" "SOURCES;DEPS" ${ARGN})
  if(NOT arg_SOURCES)
    set(arg_SOURCES *.cc)
  endif()
  opdiff_sources(sources ${arg_SOURCES})
  if(arg_REGISTERS)
    add_library(${name}_objects OBJECT EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${name}_objects PUBLIC ${arg_DEPS})
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${name}_objects
                          $<TARGET_OBJECTS:$<TARGET_NAME:${name}_objects>>)
  else()
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${name} PUBLIC ${arg_DEPS})
  endif()
endfunction()

# Lets a source file #embed others by their path from the project's root. The directive is C23 and
# C++26; clang takes it in C++20 too.
function(opdiff_embeds source)
  set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS --embed-dir=${PROJECT_SOURCE_DIR}
                                                         -Wno-c23-extensions)
endfunction()

# Compiles a target with ASan, UBSan and coverage counters. Its precompiled header begins with
# cmake/prebuilt_abseil.h.
function(opdiff_sanitize name)
  target_compile_options(${name} PRIVATE -O1 -gline-tables-only ${OPDIFF_SANITIZERS}
                                         ${OPDIFF_COVERAGE})
  target_link_options(${name} PUBLIC ${OPDIFF_SANITIZERS})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# opdiff_test(NAME [SOURCES pattern…] [DEPS library…] [PROGRAMS target…])
# One GoogleTest program. PROGRAMS are built with it, and lie beside it in build/bin.
function(opdiff_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS;PROGRAMS" ${ARGN})
  if(NOT arg_SOURCES)
    set(arg_SOURCES *_test.cc)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_DEPS} GTest::gmock_main)
  add_dependencies(opdiff_tests ${name})
  if(arg_PROGRAMS)
    add_dependencies(${name} ${arg_PROGRAMS})
  endif()
  # Tests run in the project's root, where `corpus` and `../shared` are relative paths.
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# One pytest file, with the built programs on its PATH.
function(opdiff_python_test script)
  cmake_path(RELATIVE_PATH script BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  add_test(NAME ${name} COMMAND pytest -q ${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OPDIFF_SKIP_STATUS=77 SKIP_RETURN_CODE 77
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endfunction()
