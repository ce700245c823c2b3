opdiff_python_test(${CMAKE_CURRENT_SOURCE_DIR}/install_test.py)
opdiff_python_test(${CMAKE_CURRENT_SOURCE_DIR}/wheel_test.py)
