opdiff_library(opdiff_planted REGISTERS SOURCES planted/*.cc DEPS opdiff_highway)
add_executable(opdiff-planted EXCLUDE_FROM_ALL planted/planted_main.cc)
target_link_libraries(opdiff-planted PRIVATE opdiff_planted opdiff_backends opdiff_serving)
add_dependencies(opdiff_tests opdiff-planted)
opdiff_test(planted_test SOURCES planted/*_test.cc
            DEPS opdiff_planted opdiff_checker opdiff_ops_testing)

add_subdirectory(legal)

# These tests run the built programs as a user would.
file(GLOB scripts CONFIGURE_DEPENDS e2e/*_test.py)
foreach(script ${scripts})
  opdiff_python_test(${script})
endforeach()
