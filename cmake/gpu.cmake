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

find_program(NEARMOST_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
find_optional(NEARMOST_CUDA NEARMOST_NVCC nvcc)
set(have_cuda ${have})
if(have_cuda)
  file(REAL_PATH ${NEARMOST_NVCC} nvcc_path)
  get_filename_component(nvcc_folder ${nvcc_path} DIRECTORY)
  find_path(NEARMOST_CUDA_INCLUDE cuda.h HINTS ${nvcc_folder}/../include REQUIRED)
  set(architectures ${NEARMOST_CUDA_ARCHITECTURES})
  if(NOT architectures)
    # Code for the oldest member of a family runs on the whole family.
    execute_process(COMMAND ${NEARMOST_NVCC} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    foreach(architecture 60 70 75 80 90 100 120)
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture})
      endif()
    endforeach()
  endif()
  list(SORT architectures COMPARE NATURAL)
  list(GET architectures 0 lowest)
  # One PTX serves every family, and lets the driver compile for those to come.
  list(TRANSFORM architectures PREPEND sm_)
  list(JOIN architectures "," codes)
  set(nvcc_flags -fatbin -x cu -fmad=false -Xfatbin=-compress-all -arch=compute_${lowest}
                 -code=${codes},compute_${lowest} -Wno-deprecated-gpu-targets)
  if(NEARMOST_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
  endif()
  target_sources(nearmost_core PRIVATE src/gpu/drivers/cuda.c)
  target_include_directories(nearmost_core SYSTEM PRIVATE ${NEARMOST_CUDA_INCLUDE})
  target_compile_definitions(nearmost_core PRIVATE HAVE_CUDA=1 LOWEST_CAPABILITY=${lowest})
endif()

find_path(NEARMOST_OPENCL_INCLUDE CL/cl.h HINTS ${NEARMOST_CUDA_INCLUDE})
find_optional(NEARMOST_OPENCL NEARMOST_OPENCL_INCLUDE "the OpenCL headers")
if(have)
  target_sources(nearmost_core PRIVATE src/gpu/drivers/opencl.c src/gpu/drivers/disk_cache.c)
  target_include_directories(nearmost_core SYSTEM PRIVATE ${NEARMOST_OPENCL_INCLUDE})
  target_compile_definitions(nearmost_core PRIVATE HAVE_OPENCL=1)
endif()

set(generated ${PROJECT_BINARY_DIR}/programs)
file(MAKE_DIRECTORY ${generated})
file(GLOB kernel_headers CONFIGURE_DEPENDS src/gpu/kernels/*.h)
list(APPEND kernel_headers src/base/portable.h src/base/element.h src/base/reference.h src/base/curve.h
     src/base/sphere.h src/base/blend.h)

# add_program(name file [MACRO=value ...])
macro(add_program name file)
  set(source ${PROJECT_SOURCE_DIR}/src/gpu/kernels/${file})
  set(macros ${ARGN})
  list(JOIN macros "," joined_macros)
  list(TRANSFORM macros PREPEND -D)
  set(fatbin "")
  if(have_cuda)
    set(fatbin ${generated}/${name}.fatbin)
    add_custom_command(OUTPUT ${fatbin} DEPENDS ${source} ${kernel_headers} VERBATIM
      COMMAND ${NEARMOST_NVCC} ${nvcc_flags} ${macros} -I${PROJECT_SOURCE_DIR}/src -o ${fatbin} ${source})
  endif()
  add_custom_command(OUTPUT ${generated}/${name}.c DEPENDS ${source} ${kernel_headers} ${fatbin} cmake/embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DFILE=gpu/kernels/${file} -DROOT=${PROJECT_SOURCE_DIR}/src
            -DMACROS=${joined_macros} -DFATBIN=${fatbin} -DOUTPUT=${generated}/${name}.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(nearmost_core PRIVATE ${generated}/${name}.c)
  string(APPEND declarations "extern const unsigned char ${name}_source[], ${name}_image[];\n")
  string(APPEND entries "    {\"${name}\", (const char *)${name}_source, ${name}_image},\n")
endmacro()

add_program(arrays arrays.cl)
add_program(geo geo.cl)
add_program(sort sort.cl)
add_program(brute brute.cl)
set(narrow_macro WIDE=0)
set(wide_macro WIDE=1)
foreach(width narrow wide)
  add_program(order_${width} order.cl ${${width}_macro})
  add_program(tree_build_${width} tree_build.cl ${${width}_macro})
  foreach(quads 0 1 2 3)
    foreach(store single local global)
      string(TOUPPER STORE_${store} store_macro)
      add_program(tree_search_${width}_${quads}_${store} tree_search.cl
                  ${${width}_macro} QUADS=${quads} STORE=${store_macro})
    endforeach()
  endforeach()
endforeach()

file(CONFIGURE OUTPUT ${generated}/table.c CONTENT [[
#include "gpu/driver.h"
@declarations@
const gpu_program gpu_programs[] = {
@entries@};
const int gpu_program_count = sizeof gpu_programs / sizeof gpu_programs[0];
]] @ONLY)
target_sources(nearmost_core PRIVATE ${generated}/table.c)
