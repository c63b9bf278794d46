cmake_minimum_required(VERSION 3.20)

file(STRINGS include/nearmost.h version_line REGEX "define NMST_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(nearmost VERSION ${version} DESCRIPTION "Exact nearest neighbours, distance matrices, k-means and resampling"
        LANGUAGES C)
string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)

set(NEARMOST_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO, ON or OFF")
set(NEARMOST_OPENCL AUTO CACHE STRING "Build the OpenCL driver: AUTO, ON or OFF")
set(NEARMOST_PYTHON AUTO CACHE STRING "Build the Python package's compiled module: AUTO, ON or OFF")
set(NEARMOST_CUDA_ARCHITECTURES "" CACHE STRING "Compute capabilities, such as 80,90. Empty means every family.")
option(NEARMOST_INSTALL "Install the libraries, the header and the package files" ${top_level})
option(NEARMOST_TESTS "Build the C tests and the example" OFF)
option(NEARMOST_WERROR "Treat warnings as errors" OFF)

if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
elseif(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
  # The build type is the parent's to choose, but having none should not mean slow kernels.
  add_compile_options($<$<CONFIG:>:-O3>)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The contract forbids fused multiply-add and fast math, whatever flags the caller adds.
add_library(nearmost_settings INTERFACE)
target_compile_options(nearmost_settings INTERFACE
  -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${NEARMOST_WERROR}>:-Werror>)
target_compile_definitions(nearmost_settings INTERFACE _GNU_SOURCE)
target_include_directories(nearmost_settings INTERFACE include src)
include(cmake/system.cmake)

# The drivers depend on what is found, and the CPU's kernels are compiled once for each instruction set.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/drivers/[^/]*$|/base/os/[a-z]+/[^/]*$|kernels[.]c$")
add_library(nearmost_core OBJECT ${sources} ${system_sources} src/gpu/drivers/absent.c)
target_link_libraries(nearmost_core PUBLIC nearmost_settings)
set(object_libraries nearmost_core)

# src/cpu/isa.c checks for the same features at run time.
set(instruction_sets generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64|ARM64")
  list(APPEND instruction_sets neon dotprod)
  set(neon_flags -DUSES_NEON -DUSES_DOTPROD=0)
  # Apple's compilers assume the dot products already.
  set(dotprod_flags -DUSES_NEON -DUSES_DOTPROD=1 $<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+dotprod>)
endif()

# add_kernels(name folder [MACRO=value ...]): the folder's kernels.c, once for each instruction set.
macro(add_kernels name folder)
  foreach(isa IN LISTS instruction_sets)
    add_library(nearmost_${name}_${isa} OBJECT src/${folder}/kernels.c)
    target_link_libraries(nearmost_${name}_${isa} PRIVATE nearmost_settings)
    target_compile_definitions(nearmost_${name}_${isa} PRIVATE ISA=${isa} ${ARGN})
    target_compile_options(nearmost_${name}_${isa} PRIVATE ${${isa}_flags})
    list(APPEND object_libraries nearmost_${name}_${isa})
  endforeach()
endmacro()

foreach(walk singles lists periodic balls)
  add_kernels(${walk} search/cpu/tree WALK=walk_${walk})
endforeach()
# To a linter the four builds are the same code.
foreach(isa IN LISTS instruction_sets)
  set_target_properties(nearmost_lists_${isa} nearmost_periodic_${isa} nearmost_balls_${isa}
                        PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
add_kernels(brute search/cpu/brute)
add_kernels(scan search/cpu/scan)
add_kernels(product cpu/product)
add_kernels(kmeans kmeans/cpu)
add_kernels(farthest farthest/cpu)
add_kernels(cells cells/cpu)
foreach(bits 32 64)
  add_kernels(matrix_${bits} matrix/cpu REAL_BITS=${bits} TABLE=matrix_${bits})
endforeach()

include(cmake/gpu.cmake)

list(TRANSFORM object_libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(nearmost SHARED ${objects})
add_library(nearmost::nearmost ALIAS nearmost)
target_link_libraries(nearmost PRIVATE nearmost_settings)
target_include_directories(nearmost INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Linking with -ffast-math would make loading the library flush subnormals.
target_link_options(nearmost PRIVATE -fno-fast-math)
export_public_names(nearmost)

if(top_level AND NEARMOST_PYTHON AND (Python_INCLUDE_DIR OR NOT CMAKE_CROSSCOMPILING))
  include(cmake/python.cmake)
endif()

if(SKBUILD AND top_level)
  set(kind LIBRARY)
  if(WIN32)
    set(kind RUNTIME)
  endif()
  install(TARGETS nearmost ${kind} DESTINATION nearmost)
else()
  set_target_properties(nearmost PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  include(cmake/static.cmake)
  if(NEARMOST_INSTALL)
    include(cmake/install.cmake)
  endif()
endif()

if(NEARMOST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
