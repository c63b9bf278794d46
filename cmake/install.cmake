# Installs the C library. The CMake package and the pkg-config file find it relative to themselves, so it can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(FILES include/nearmost.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS nearmost nearmost_static EXPORT nearmost INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nearmost)
install(EXPORT nearmost NAMESPACE nearmost:: FILE nearmostConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(nearmostConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/nearmostConfigVersion.cmake DESTINATION ${package_folder})

# A distribution may give either folder as an absolute path, which APPEND then keeps.
if(IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
  set(prefix ${CMAKE_INSTALL_PREFIX})
else()
  file(RELATIVE_PATH up /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  string(REGEX REPLACE "/$" "" prefix "\${pcfiledir}/${up}")
endif()
cmake_path(APPEND libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
cmake_path(APPEND includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
file(CONFIGURE OUTPUT nearmost.pc CONTENT [[
prefix=@prefix@
libdir=@libdir@
includedir=@includedir@

Name: nearmost
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lnearmost
Libs.private: @private_libraries@
]] @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/nearmost.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
