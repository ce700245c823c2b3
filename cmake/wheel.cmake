# The component `wheel`: the programs and data that `./dev wheel` puts into the Python package.
# ONNX Runtime and PyTorch are not among them, since those are the user's own.
set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(wheel_programs opdiff opdiff-fuzz opdiff-fuzz-sanitized opdiff-oracle opdiff-ort
                   opdiff-python-torch)
set_target_properties(opdiff-python-torch PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/opdiff"
                                                     INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS ${wheel_programs} DESTINATION bin ${wheel})
install(DIRECTORY corpus/seeds DESTINATION share/opdiff ${wheel})
install(FILES dashboards/alerts.yml dashboards/grafana.json DESTINATION share/opdiff ${wheel})
