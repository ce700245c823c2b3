find_package(onnxruntime CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
# The package exports an include folder above the one that holds its headers.
find_path(ORT_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime
          REQUIRED)

add_executable(opdiff-ort allocator.cc library.cc rewrites.cc runtime.cc self_contained.cc
                          settings.cc worker_main.cc)
opdiff_embeds(runtime.cc)
target_include_directories(opdiff-ort SYSTEM PRIVATE ${ORT_INCLUDE})
# The runtime is loaded and not linked, so that another build can take its place.
target_compile_definitions(
  opdiff-ort PRIVATE ORT_API_MANUAL_INIT
  OPDIFF_ORT_LIBRARY="$<TARGET_FILE_NAME:onnxruntime::onnxruntime>")
target_link_libraries(opdiff-ort PRIVATE opdiff_serving re2::re2 ${CMAKE_DL_LIBS})
