# What `cmake --install` writes. The component `opdiff` is ours. The component `bundled` holds the
# environment's shared libraries, which the conda package depends on instead.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME opdiff)
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH environment)
cmake_path(GET environment PARENT_PATH environment)

set(programs opdiff opdiff-fuzz opdiff-fuzz-sanitized opdiff-oracle opdiff-ort opdiff-torch)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/opdiff;$ORIGIN/../lib"
                                             INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS ${programs} DESTINATION bin)
install(DIRECTORY corpus/seeds DESTINATION share/opdiff)
install(FILES dashboards/alerts.yml dashboards/grafana.json DESTINATION share/opdiff)
install(FILES cli/completion/opdiff.bash DESTINATION share/bash-completion/completions)
install(FILES cli/completion/opdiff.zsh DESTINATION share/zsh/site-functions RENAME _opdiff)
install(FILES cli/completion/opdiff.fish DESTINATION share/fish/vendor_completions.d)

# For find_package(opdiff), where opdiff_checker is opdiff::checker.
foreach(name backend_messages backends checker core highway highway_objects highway_targets kernels
             kit local_backends ops ops_objects proto serving wire)
  set_target_properties(opdiff_${name} PROPERTIES EXPORT_NAME ${name} EXCLUDE_FROM_ALL OFF)
  target_include_directories(opdiff_${name} INTERFACE $<INSTALL_INTERFACE:include/opdiff>)
  target_compile_features(opdiff_${name} INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
  target_compile_definitions(opdiff_${name} INTERFACE $<INSTALL_INTERFACE:NDEBUG>)
  install(TARGETS opdiff_${name} EXPORT opdiff ARCHIVE DESTINATION lib OBJECTS DESTINATION lib/opdiff)
endforeach()

# The headers that the docs name, and those that they include.
file(GLOB pending CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} kernels/*.h)
list(APPEND pending backends/kit.h checker/oracle.h ops/evaluate.h)
set(public_headers "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST public_headers OR NOT EXISTS ${PROJECT_SOURCE_DIR}/${header})
    continue()
  endif()
  list(APPEND public_headers ${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION include/opdiff/${folder})
  file(STRINGS ${header} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND pending ${includes})
endwhile()
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/opdiff DESTINATION include/opdiff
        FILES_MATCHING PATTERN *.h)
install(EXPORT opdiff NAMESPACE opdiff:: FILE opdiff-targets.cmake DESTINATION lib/cmake/opdiff)
install(FILES cmake/opdiff-config.cmake ${PROJECT_BINARY_DIR}/opdiff-config-version.cmake
        DESTINATION lib/cmake/opdiff)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(opdiff-config-version.cmake COMPATIBILITY AnyNewerVersion)

file(CONFIGURE OUTPUT opdiff-environment.cmake CONTENT "set(opdiff_built_in [[@environment@]])\n")
install(FILES ${PROJECT_BINARY_DIR}/opdiff-environment.cmake DESTINATION lib/cmake/opdiff
        COMPONENT bundled)

list(TRANSFORM programs REPLACE .+ "$<TARGET_FILE:\\0>")
install(CODE "set(environment [[${environment}]])\nset(programs [[${programs}]])" COMPONENT bundled)
install(SCRIPT cmake/bundle.cmake COMPONENT bundled)
