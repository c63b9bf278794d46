# The tests link the library's objects, so that they can reach the allocator and the pool. device/located.c can then
# stand in for the CUDA driver.
add_library(nearmost_located OBJECT device/located.c)
target_link_libraries(nearmost_located PUBLIC nearmost_settings)
target_include_directories(nearmost_located PUBLIC .)

add_library(nearmost_testing STATIC ${objects} reference.c support.c)
set_source_files_properties(reference.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all;-Ualways_inline")
target_link_libraries(nearmost_testing PUBLIC nearmost_located)

# For device/located.py.
add_library(located MODULE ${objects})
target_link_libraries(located PRIVATE nearmost_located)
target_link_options(located PRIVATE -fno-fast-math)

# add_run(title name device [argument ...])
function(add_run title name device)
  add_test(NAME ${title} COMMAND test_${name} ${device} ${ARGN})
  # Otherwise PoCL compiles each kernel a second time, which takes longer than the tests.
  set_tests_properties(${title} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
  if(name STREQUAL "programs")
    set_tests_properties(${title} PROPERTIES FIXTURES_SETUP programs)
  elseif(device MATCHES "opencl|located")
    set_tests_properties(${title} PROPERTIES FIXTURES_REQUIRED programs)
  endif()
endfunction()

function(add_c_test folder name)
  add_executable(test_${name} ${folder}/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE nearmost_testing)
  foreach(device IN LISTS ARGN)
    add_run(${name}-${device} ${name} ${device})
  endforeach()
endfunction()

add_c_test(device programs)
foreach(part RANGE 3)
  add_run(programs-opencl-${part} programs opencl ${part} 4)
endforeach()
add_c_test(base arguments cpu)
add_c_test(base system cpu)
if(linux IN_LIST system_folders)
  add_c_test(base quotas cpu)
endif()
add_c_test(math elementary cpu)
add_c_test(base threads cpu opencl cuda)
target_link_libraries(test_threads PRIVATE pthread)
add_c_test(search search cpu opencl located cuda)
add_c_test(geo geo cpu opencl cuda)
add_c_test(matrix matrix cpu opencl located cuda)
add_c_test(kmeans kmeans cpu opencl located cuda)
add_c_test(farthest farthest cpu opencl located cuda)
add_c_test(pairs pairs cpu opencl located cuda)
add_c_test(base faults cpu opencl located cuda)
add_c_test(base endurance cpu cuda)
add_c_test(fuzz fuzz cpu cuda)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
target_sources(test_fuzz PRIVATE ${fuzz_sources})
# An OpenCL CPU device is slow, and so gets fewer cycles. The fuzzer's two runs on it draw different cases.
add_run(endurance-opencl endurance opencl 200)
add_run(fuzz-opencl fuzz opencl 500)
add_run(fuzz-located fuzz located 1000 1000)

# These jobs are too small to reach the CPU's filter unless it is forced.
foreach(name threads search faults)
  add_test(NAME ${name}-cpu-filter COMMAND test_${name} cpu)
  set_tests_properties(${name}-cpu-filter PROPERTIES ENVIRONMENT NEARMOST_FILTER=float32)
endforeach()

add_run(fuzz-cpu-scan fuzz cpu 3000 5000)
set_property(TEST fuzz-cpu-scan APPEND PROPERTY ENVIRONMENT NEARMOST_FILTER=scan)

add_executable(digest install/digest.c)
target_link_libraries(digest PRIVATE nearmost_testing)
add_test(NAME digest COMMAND digest)

add_executable(example_knn ${PROJECT_SOURCE_DIR}/examples/knn.c)
target_link_libraries(example_knn PRIVATE nearmost)
# Windows finds the library in the working folder.
add_test(NAME example COMMAND example_knn WORKING_DIRECTORY $<TARGET_FILE_DIR:nearmost>)
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION
                     "query 0: point 0 at 0\nquery 0: point 1 at 5\nquery 1: point 2 at 1\nquery 1: point 1 at 4.24")
