# Runs at installation. Copies what `programs` need from `environment`, so that they outlive it.
# Each of these libraries looks for the others in its own folder.

if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()

# These are loaded while a program runs: ONNX Runtime, and MKL's code for each kind of CPU.
file(GLOB loaded ${environment}/lib/libonnxruntime.so.*.*)
foreach(cpu def mc3 avx cmpt)
  file(GLOB parts ${environment}/lib/libmkl_${cpu}*.so.* ${environment}/lib/libmkl_vml_${cpu}*.so.*)
  list(APPEND loaded ${parts})
endforeach()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${loaded}
     DIRECTORIES ${environment}/lib RESOLVED_DEPENDENCIES_VAR needed)
foreach(library ${loaded} ${needed})
  cmake_path(IS_PREFIX environment ${library} NORMALIZE ours)
  if(ours)
    file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/opdiff FOLLOW_SYMLINK_CHAIN
         USE_SOURCE_PERMISSIONS)
  endif()
endforeach()
