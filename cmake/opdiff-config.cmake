# find_package(opdiff) gives opdiff::kit, opdiff::checker, opdiff::kernels and opdiff::proto.

# They need the very libraries that they were built with. A conda package has them in its prefix.
# Any other installation names the environment that it came from.
get_filename_component(opdiff_built_in ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
include(${CMAKE_CURRENT_LIST_DIR}/opdiff-environment.cmake OPTIONAL)
set(opdiff_ENVIRONMENT ${opdiff_built_in} CACHE PATH "The environment that opdiff was built with")
if(NOT EXISTS ${opdiff_ENVIRONMENT}/include/hwy)
  set(opdiff_FOUND FALSE)
  set(opdiff_NOT_FOUND_MESSAGE
      "${opdiff_ENVIRONMENT} is gone; set opdiff_ENVIRONMENT to what opdiff's `./dev env` prints")
  return()
endif()

include(CMakeFindDependencyMacro)
list(PREPEND CMAKE_PREFIX_PATH ${opdiff_ENVIRONMENT})
foreach(opdiff_dependency Protobuf absl gRPC hwy ONNX)
  find_dependency(${opdiff_dependency} CONFIG)
endforeach()
list(POP_FRONT CMAKE_PREFIX_PATH)

include(${CMAKE_CURRENT_LIST_DIR}/opdiff-targets.cmake)
# The system's compiler may come with an older C++ library than those need.
set_property(TARGET opdiff::core opdiff::proto APPEND
             PROPERTY INTERFACE_LINK_LIBRARIES ${opdiff_ENVIRONMENT}/lib/libstdc++.so.6)
