# Finds CUDA and OpenCL, and puts each GPU program in the library: as a fatbin, as OpenCL source, or both.

function(find_optional option variable what)
  if(${option} STREQUAL "AUTO" OR ${option})
    if(${variable})
      set(have TRUE PARENT_SCOPE)
      return()
    elseif(NOT ${option} STREQUAL "AUTO")
      message(FATAL_ERROR "${option} is ON, but ${what} was not found")
    endif()
  endif()
  message(STATUS "nearmost: building without ${what}")
  set(have FALSE PARENT_SCOPE)
endfunction()

# A driver's headers serve every system, but they may lie among those of the builder's own C library.
function(use_headers folder name)
  if(CMAKE_CROSSCOMPILING)
    file(COPY ${folder}/${name} DESTINATION ${PROJECT_BINARY_DIR}/headers)
    set(folder ${PROJECT_BINARY_DIR}/headers)
  endif()
  target_include_directories(nearmost_core SYSTEM PRIVATE ${folder})
endfunction()

# The compute capabilities to build for, in rising order.
function(choose_architectures result)
  execute_process(COMMAND ${NEARMOST_NVCC} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(FILTER known EXCLUDE REGEX "^[1-5].$")
  list(SORT known COMPARE NATURAL)
  string(REPLACE "," ";" chosen "${NEARMOST_CUDA_ARCHITECTURES}")
  foreach(architecture IN LISTS chosen)
    if(NOT architecture IN_LIST known)
      message(FATAL_ERROR "NEARMOST_CUDA_ARCHITECTURES holds '${architecture}', but with this nvcc it takes: ${known}")
    endif()
  endforeach()
  if(NOT chosen)
    # Code for the oldest member of a family runs on the whole family, except on Jetson boards, which are all Arm.
    set(jetsons "^(62|72|87|101|110)$")
    if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
      list(FILTER known EXCLUDE REGEX ${jetsons})
    endif()
    set(previous_family "")
    foreach(architecture IN LISTS known)
      math(EXPR family "${architecture} / 10")
      if(NOT family EQUAL previous_family OR architecture MATCHES ${jetsons})
        list(APPEND chosen ${architecture})
      endif()
      set(previous_family ${family})
    endforeach()
  endif()
  list(REMOVE_DUPLICATES chosen)
  list(SORT chosen COMPARE NATURAL)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

find_program(NEARMOST_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
# macOS has no CUDA, and the nvcc of Windows reads only Microsoft's C. Kernels for Windows are compiled on Linux.
if(APPLE OR CMAKE_HOST_WIN32)
  set(NEARMOST_NVCC "")
endif()
find_optional(NEARMOST_CUDA NEARMOST_NVCC nvcc)
set(have_cuda ${have})
if(have_cuda)
  file(REAL_PATH ${NEARMOST_NVCC} nvcc_path)
  get_filename_component(nvcc_folder ${nvcc_path} DIRECTORY)
  find_path(NEARMOST_CUDA_INCLUDE cuda.h HINTS ${nvcc_folder}/../include REQUIRED)
  execute_process(COMMAND ${NEARMOST_NVCC} --version OUTPUT_VARIABLE about COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "release ([0-9]+)" _ "${about}")
  set(nvcc_major ${CMAKE_MATCH_1})
  choose_architectures(architectures)
  list(JOIN architectures ", " listed)
  message(STATUS "nearmost: building CUDA ${nvcc_major} kernels for ${listed}")
  list(GET architectures 0 lowest)
  # One PTX serves every family, and lets the driver compile for those to come. Tensor cores need a few of their own.
  set(common_targets -gencode=arch=compute_${lowest},code=compute_${lowest})
  foreach(architecture IN LISTS architectures)
    list(APPEND common_targets -gencode=arch=compute_${lowest},code=sm_${architecture})
    if(architecture GREATER_EQUAL 80)
      list(APPEND ampere_targets -gencode=arch=compute_${architecture},code=sm_${architecture})
    elseif(architecture LESS_EQUAL 75)
      set(turing_targets -gencode=arch=compute_75,code=sm_75)
    endif()
  endforeach()
  list(APPEND ampere_targets -gencode=arch=compute_80,code=compute_80)
  set(mma_targets ${turing_targets} ${ampere_targets})
  if(nvcc_major GREATER_EQUAL 12)
    set(wgmma_targets -gencode=arch=compute_90a,code=sm_90a)
  endif()
  set(nvcc_flags -fatbin -x cu -fmad=false -Xfatbin=-compress-all -Wno-deprecated-gpu-targets)
  if(nvcc_major GREATER_EQUAL 13 AND NOT NEARMOST_CUDA_ARCHITECTURES)
    list(APPEND nvcc_flags --compress-mode=size) # which some drivers for CUDA 12 cannot read
  endif()
  if(NEARMOST_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
  endif()
  target_sources(nearmost_core PRIVATE src/gpu/drivers/cuda.c)
  use_headers(${NEARMOST_CUDA_INCLUDE} cuda.h)
  target_compile_definitions(nearmost_core PRIVATE HAVE_CUDA=1 LOWEST_CAPABILITY=${lowest})
endif()

if(CMAKE_CROSSCOMPILING)
  set(builder_headers /usr/include)
endif()
find_path(NEARMOST_OPENCL_INCLUDE CL/cl.h HINTS ${NEARMOST_CUDA_INCLUDE} PATHS ${builder_headers})
find_optional(NEARMOST_OPENCL NEARMOST_OPENCL_INCLUDE "the OpenCL headers")
set(have_opencl ${have})
if(have_opencl)
  target_sources(nearmost_core PRIVATE src/gpu/drivers/opencl.c src/gpu/drivers/disk_cache.c)
  use_headers(${NEARMOST_OPENCL_INCLUDE} CL)
  target_compile_definitions(nearmost_core PRIVATE HAVE_OPENCL=1)
endif()

set(generated ${PROJECT_BINARY_DIR}/programs)
file(MAKE_DIRECTORY ${generated})

# add_program_for(targets name file [MACRO=value ...]). Only the common targets come with OpenCL source.
macro(add_program_for targets name file)
  set(source ${PROJECT_SOURCE_DIR}/src/${file})
  set(macros ${ARGN})
  list(JOIN macros "," joined_macros)
  list(TRANSFORM macros PREPEND -D)
  set(fatbin "")
  if(have_cuda)
    set(fatbin ${generated}/${name}.fatbin)
    add_custom_command(OUTPUT ${fatbin} DEPENDS ${source} DEPFILE ${fatbin}.d VERBATIM
      COMMAND ${NEARMOST_NVCC} ${nvcc_flags} ${${targets}_targets} ${macros} -I${PROJECT_SOURCE_DIR}/src
              -MD -MF ${fatbin}.d -o ${fatbin} ${source})
  endif()
  add_custom_command(OUTPUT ${generated}/${name}.c DEPENDS ${source} ${fatbin} cmake/embed.cmake
    DEPFILE ${generated}/${name}.c.d VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DTARGETS=${targets} -DFILE=${file} -DROOT=${PROJECT_SOURCE_DIR}/src
            -DMACROS=${joined_macros} -DFATBIN=${fatbin} -DOUTPUT=${generated}/${name}.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(nearmost_core PRIVATE ${generated}/${name}.c)
  string(APPEND declarations "extern const char *const ${name}_source[];\nextern const unsigned char ${name}_image[];\n")
  string(APPEND entries "    {\"${name}\", ${name}_source, ${name}_image},\n")
endmacro()

macro(add_program name file)
  add_program_for(common ${name} ${file} ${ARGN})
endmacro()

# add_product(name file loop ...): one program for each main loop that can be built.
macro(add_product name file)
  foreach(loop ${ARGN})
    string(TOUPPER LOOP=LOOP_${loop} loop_macro)
    if(loop STREQUAL "plain")
      add_program(${name}_plain ${file} ${loop_macro})
    elseif(${loop}_targets)
      add_program_for(${loop} ${name}_${loop} ${file} ${loop_macro})
    endif()
  endforeach()
endmacro()

if(have_cuda OR have_opencl)
  include(${CMAKE_CURRENT_LIST_DIR}/programs.cmake)
endif()

file(CONFIGURE OUTPUT ${generated}/table.c CONTENT [[
#include "gpu/driver.h"
@declarations@
const gpu_program gpu_programs[] = {
@entries@    {0}, /* since C has no empty arrays */
};
const int gpu_program_count = sizeof gpu_programs / sizeof gpu_programs[0] - 1;
]] @ONLY)
target_sources(nearmost_core PRIVATE ${generated}/table.c)
