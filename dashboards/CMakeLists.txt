find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
opdiff_library(opdiff_dashboard DEPS opdiff_service nlohmann_json::nlohmann_json ZLIB::ZLIB
               OpenSSL::SSL)
# Its time goes into the calls that it forwards, and cpp-httplib is slow to optimise.
target_compile_options(opdiff_dashboard PRIVATE -O0)
opdiff_python_test(${CMAKE_CURRENT_SOURCE_DIR}/dashboard_test.py)
opdiff_python_test(${CMAKE_CURRENT_SOURCE_DIR}/sign_in_test.py)
