file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} opdiff/v1/*.proto
     grpc/health/v1/*.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

foreach(proto ${protos})
  cmake_path(REMOVE_EXTENSION proto OUTPUT_VARIABLE stem)
  set(files ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h)
  set(plugin)
  file(STRINGS ${proto} services REGEX "^service ")
  if(services AND proto MATCHES "^opdiff/")
    list(APPEND files ${generated}/${stem}.grpc.pb.cc ${generated}/${stem}.grpc.pb.h)
    set(plugin --grpc_out=${generated}
               --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_custom_command(OUTPUT ${files} DEPENDS ${proto} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     COMMAND protobuf::protoc --cpp_out=${generated} ${plugin} ${proto})
  list(APPEND sources ${files})
endforeach()

add_custom_target(opdiff_proto_sources DEPENDS ${sources})
add_dependencies(opdiff_generated opdiff_proto_sources)

add_library(opdiff_proto STATIC EXCLUDE_FROM_ALL ${sources})
add_dependencies(opdiff_proto opdiff_proto_sources)
target_compile_options(opdiff_proto PRIVATE -w)
target_link_libraries(opdiff_proto PUBLIC protobuf::libprotobuf gRPC::grpc++)

opdiff_test(proto_test DEPS opdiff_proto)
