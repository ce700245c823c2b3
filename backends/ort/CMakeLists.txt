find_package(onnxruntime CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
# The package exports an include folder above the one that holds its headers.
find_path(ORT_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime
          REQUIRED)

add_executable(opdiff-ort runtime.cc worker_main.cc)
target_include_directories(opdiff-ort SYSTEM PRIVATE ${ORT_INCLUDE})
target_link_libraries(opdiff-ort PRIVATE opdiff_worker onnxruntime::onnxruntime re2::re2)
