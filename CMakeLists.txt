cmake_minimum_required(VERSION 3.20)

file(STRINGS include/nearmost.h version_line REGEX "define NMST_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(nearmost VERSION ${version} LANGUAGES C)

set(NEARMOST_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO, ON or OFF")
set(NEARMOST_OPENCL AUTO CACHE STRING "Build the OpenCL driver: AUTO, ON or OFF")
set(NEARMOST_CUDA_ARCHITECTURES "" CACHE STRING "Compute capabilities, such as 80;90. Empty means every family.")
option(NEARMOST_TESTS "Build the C tests and the example" OFF)
option(NEARMOST_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

# The contract forbids fused multiply-add and fast math, whatever flags the caller adds.
add_library(nearmost_settings INTERFACE)
target_compile_options(nearmost_settings INTERFACE
  -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${NEARMOST_WERROR}>:-Werror>)
target_compile_definitions(nearmost_settings INTERFACE _GNU_SOURCE)
target_include_directories(nearmost_settings INTERFACE include src)
target_link_libraries(nearmost_settings INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS src/base/*.c src/ops/*.c src/cpu/*.c src/gpu/*.c)
add_library(nearmost_core OBJECT ${sources} src/gpu/drivers/absent.c)
target_link_libraries(nearmost_core PUBLIC nearmost_settings)
set(objects $<TARGET_OBJECTS:nearmost_core>)

# src/cpu/isa.c checks for the same features at run time.
set(instruction_sets generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()
foreach(isa IN LISTS instruction_sets)
  add_library(nearmost_${isa} OBJECT src/cpu/kernels/table.c)
  target_link_libraries(nearmost_${isa} PRIVATE nearmost_settings)
  target_compile_definitions(nearmost_${isa} PRIVATE ISA=${isa})
  target_compile_options(nearmost_${isa} PRIVATE ${${isa}_flags})
  list(APPEND objects $<TARGET_OBJECTS:nearmost_${isa}>)
  add_library(nearmost_kmeans_${isa} OBJECT src/cpu/kernels/kmeans_table.c)
  target_link_libraries(nearmost_kmeans_${isa} PRIVATE nearmost_settings)
  target_compile_definitions(nearmost_kmeans_${isa} PRIVATE TABLE=cluster_kernels_${isa})
  target_compile_options(nearmost_kmeans_${isa} PRIVATE ${${isa}_flags})
  list(APPEND objects $<TARGET_OBJECTS:nearmost_kmeans_${isa}>)
  foreach(bits 32 64)
    add_library(nearmost_matrix_${isa}_${bits} OBJECT src/cpu/kernels/matrix_table.c)
    target_link_libraries(nearmost_matrix_${isa}_${bits} PRIVATE nearmost_settings)
    target_compile_definitions(nearmost_matrix_${isa}_${bits} PRIVATE REAL_BITS=${bits} TABLE=matrix_${isa}_${bits})
    target_compile_options(nearmost_matrix_${isa}_${bits} PRIVATE ${${isa}_flags})
    list(APPEND objects $<TARGET_OBJECTS:nearmost_matrix_${isa}_${bits}>)
  endforeach()
endforeach()

include(cmake/gpu.cmake)

add_library(nearmost SHARED ${objects})
target_link_libraries(nearmost PRIVATE nearmost_settings)
target_include_directories(nearmost PUBLIC include)
# The pool's threads outlive any dlclose.
target_link_options(nearmost PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)

if(SKBUILD)
  install(TARGETS nearmost LIBRARY DESTINATION nearmost)
else()
  set_target_properties(nearmost PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                        PUBLIC_HEADER include/nearmost.h)
  install(TARGETS nearmost)
endif()

if(NEARMOST_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
