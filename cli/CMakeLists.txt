find_package(CLI11 CONFIG REQUIRED)
opdiff_library(opdiff_cli SOURCES *.cc commands/*.cc output/*.cc
               DEPS opdiff_dashboard opdiff_worker)
file(GLOB flags CONFIGURE_DEPENDS flags/*.cc)
add_executable(opdiff opdiff_main.cc ${flags})
opdiff_embeds(flags/completion.cc)
target_compile_options(opdiff PRIVATE -O0)
target_link_libraries(opdiff PRIVATE opdiff_cli opdiff_highway CLI11::CLI11)
add_dependencies(opdiff opdiff-fuzz opdiff-oracle opdiff-ort)

add_executable(opdiff-oracle oracle/oracle_main.cc oracle/pipe.cc oracle/test_cases.cc)
target_compile_options(opdiff-oracle PRIVATE -O0)
target_link_libraries(opdiff-oracle PRIVATE opdiff_service opdiff_highway)

# The default corpus lies at ../share/opdiff/seeds from the programs.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/opdiff)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpus/seeds ${PROJECT_BINARY_DIR}/share/opdiff/seeds SYMBOLIC)
