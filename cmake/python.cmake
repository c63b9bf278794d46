# The package's compiled module. It uses Python's stable ABI, so the headers of any version from 3.10 serve them all.

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
# A Python without the GIL has no stable ABI.
if(NOT Python_FOUND OR NOT Python_SOABI MATCHES "^cpython-[0-9]+d?-")
  if(NEARMOST_PYTHON STREQUAL "ON")
    message(FATAL_ERROR "NEARMOST_PYTHON is ON, but the headers of CPython 3.10 or later were not found")
  endif()
  message(STATUS "nearmost: no headers of CPython, so small calls from Python will be slower")
  return()
endif()

add_library(nearmost_python MODULE python/compiled/bound.c python/compiled/module.c)
set_target_properties(nearmost_python PROPERTIES PREFIX "" OUTPUT_NAME _compiled SUFFIX .abi3.so)
target_link_libraries(nearmost_python PRIVATE nearmost_settings)
target_link_options(nearmost_python PRIVATE -fno-fast-math)
target_compile_definitions(nearmost_python PRIVATE Py_LIMITED_API=0x030A0000)
target_include_directories(nearmost_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
if(CMAKE_SYSROOT)
  # Debian keeps a part of pyconfig.h beside the folder of the rest.
  target_compile_options(nearmost_python PRIVATE -idirafter${Python_INCLUDE_DIRS}/..)
endif()
add_dependencies(nearmost nearmost_python)
if(SKBUILD)
  install(TARGETS nearmost_python LIBRARY DESTINATION nearmost)
endif()
