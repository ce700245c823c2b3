# The component `wheel`: the programs and libraries that `./dev wheel` puts into the Python package.
# ONNX Runtime and PyTorch are not among them, since those are the user's own.
set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(wheel_programs opdiff opdiff-fuzz opdiff-fuzz-sanitized opdiff-oracle opdiff-ort
                   opdiff-python-torch)
set_target_properties(opdiff-python-torch PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/opdiff"
                                                     INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS ${wheel_programs} DESTINATION bin ${wheel})
install(DIRECTORY corpus/seeds DESTINATION share/opdiff ${wheel})
install(FILES dashboards/alerts.yml dashboards/grafana.json DESTINATION share/opdiff ${wheel})

list(TRANSFORM wheel_programs REPLACE .+ "$<TARGET_FILE:\\0>")
install(CODE "set(environment [[${environment}]])\nset(programs [[${wheel_programs}]])" ${wheel})
install(CODE [[
  set(prefix ${CMAKE_INSTALL_PREFIX})
  file(RENAME ${prefix}/bin/opdiff-python-torch ${prefix}/bin/opdiff-torch)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} DIRECTORIES ${environment}/lib
       RESOLVED_DEPENDENCIES_VAR needed)
  file(MAKE_DIRECTORY ${prefix}/lib/opdiff)
  # A wheel holds no links, so each library is stored under the name that it is loaded by.
  foreach(library ${needed})
    cmake_path(IS_PREFIX environment ${library} NORMALIZE ours)
    cmake_path(GET library FILENAME name)
    if(ours)
      file(COPY_FILE ${library} ${prefix}/lib/opdiff/${name})
    endif()
  endforeach()
]] ${wheel})
