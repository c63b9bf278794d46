# What differs between operating systems: the folders of src/base/os/, the libraries that those need, and how the shared
# library exports the public names alone.

if(MSVC OR (WIN32 AND NOT MINGW))
  message(FATAL_ERROR "nearmost needs GCC or Clang, which on Windows means MinGW-w64: see docs/install.md")
elseif(WIN32)
  set(system_folders windows)
  set(system_libraries advapi32)
  # So that nothing needs a DLL of the compiler's.
  target_link_options(nearmost_settings INTERFACE -static)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # GCC spills AVX registers with aligned moves, to a stack that it has not aligned (its bug 54412).
    target_compile_options(nearmost_settings INTERFACE -Wa,-muse-unaligned-vector-move)
    # Without optimisation it would call MinGW's own square root, which rounds twice.
    target_compile_definitions(nearmost_settings INTERFACE sqrt=__builtin_sqrt)
  endif()
elseif(APPLE)
  set(system_folders posix macos)
  set(system_libraries "")
  set(CMAKE_SHARED_MODULE_CREATE_C_FLAGS -dynamiclib) # loads as a bundle does, and Zig's linker makes no bundles
else()
  find_package(Threads REQUIRED)
  set(system_folders posix linux)
  set(system_libraries pthread m ${CMAKE_DL_LIBS})
  target_link_libraries(nearmost_settings INTERFACE Threads::Threads)
endif()
target_link_libraries(nearmost_settings INTERFACE ${system_libraries})

list(TRANSFORM system_folders REPLACE ".+" "src/base/os/\\0/*.c" OUTPUT_VARIABLE patterns)
file(GLOB system_sources CONFIGURE_DEPENDS ${patterns})

# Also keeps the library loaded, since the pool's threads outlive any dlclose. macOS does both for a library with hidden
# names and thread-local data, and on Windows os_start_thread sees to the second.
function(export_public_names target)
  if(WIN32)
    # A list, since dllexport in the objects would make each program that holds the static library export them too.
    set(names "")
    foreach(header include/nearmost.h src/chunks/private.h)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
      file(STRINGS ${header} declarations REGEX "^NMST_API")
      string(REGEX MATCHALL "nmst_[a-z0-9_]+[(]" found "${declarations}")
      string(APPEND names "${found};")
    endforeach()
    string(REPLACE "(;" "\n" names "${names}")
    file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${names}")
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/exports.def)
  elseif(NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete
                        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  endif()
endfunction()
