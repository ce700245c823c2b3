file(GLOB_RECURSE scripts CONFIGURE_DEPENDS *_test.py)
foreach(script ${scripts})
  opdiff_python_test(${script})
endforeach()
