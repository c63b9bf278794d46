# The static library. Hidden visibility means nothing in an archive, so the objects are first linked into one, in which
# every name but the public ones becomes local. A program may then have a pool_run of its own.

# objcopy cannot localise the names in an object that awaits link-time optimisation.
target_compile_options(nearmost_settings INTERFACE -fno-lto)

set(merged ${PROJECT_BINARY_DIR}/nearmost$<CONFIG>.o)
if(CMAKE_C_COMPILER_TARGET)
  set(target_flag ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET})
endif()
# The linker of macOS makes hidden names local by itself.
if(NOT APPLE)
  set(localise COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=nmst_* ${merged})
endif()
separate_arguments(compiler_words NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
add_custom_command(OUTPUT ${merged} DEPENDS ${objects} ${object_libraries} COMMAND_EXPAND_LISTS VERBATIM
  COMMAND ${CMAKE_C_COMPILER} ${compiler_words} ${target_flag} -r -nostdlib -o ${merged} ${objects} ${localise})

add_library(nearmost_static STATIC ${merged})
add_library(nearmost::static ALIAS nearmost_static)
set_target_properties(nearmost_static PROPERTIES OUTPUT_NAME nearmost EXPORT_NAME static LINKER_LANGUAGE C)
target_include_directories(nearmost_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(nearmost_static INTERFACE ${system_libraries})
