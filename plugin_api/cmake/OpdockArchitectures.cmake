# Which GPUs a build has code for.

set(OPDOCK_CUDA_ARCHITECTURES auto CACHE STRING
  "auto: sm_80, sm_90 and this machine's GPUs. packaged: sm_75 to sm_120. Or a list, as for CUDA_ARCHITECTURES")

# Sets `result` to the compute capabilities of this machine's GPUs, such as 75;90.
function(_opdock_present_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE listing RESULT_VARIABLE status ERROR_QUIET TIMEOUT 30)
  set(capabilities "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${listing}")
    string(REPLACE "." "" capabilities "${capabilities}")
  endif()
  set(${result} "${capabilities}" PARENT_SCOPE)
endfunction()

# Machine code for each of `wanted`, and PTX for the last, which later GPUs compile when they load it.
function(_opdock_cover_gpus result wanted)
  set(oldest_supported 70)  # The SDK's lock for the status record needs threads that progress independently.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE listing)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(REMOVE_DUPLICATES wanted)
  list(SORT wanted COMPARE NATURAL)
  set(covered "")
  foreach(gpu IN LISTS wanted)
    if(gpu IN_LIST known AND gpu GREATER_EQUAL oldest_supported)
      list(APPEND covered ${gpu})
    elseif(covered)
      message(STATUS "opdock: this nvcc does not know sm_${gpu}, so such a GPU will compile the PTX")
    else()
      message(WARNING "opdock: sm_${gpu} is too old for this nvcc or for opdock, so this build cannot use such a GPU")
    endif()
  endforeach()
  list(JOIN covered "-real;" covered)
  set(${result} "${covered}" PARENT_SCOPE)
endfunction()

# Sets `result` to a value for CUDA_ARCHITECTURES.
function(_opdock_cuda_architectures result)
  get_property(chosen GLOBAL PROPERTY OPDOCK_CHOSEN_ARCHITECTURES)
  if(NOT OPDOCK_CUDA_ARCHITECTURES MATCHES "^(auto|packaged)$")
    set(chosen "${OPDOCK_CUDA_ARCHITECTURES}")
  elseif(NOT chosen)
    _opdock_present_gpus(wanted)
    list(APPEND wanted 80 90)
    if(OPDOCK_CUDA_ARCHITECTURES STREQUAL packaged)
      list(APPEND wanted 75 100 120)
    endif()
    _opdock_cover_gpus(chosen "${wanted}")
    message(STATUS "opdock: the CUDA architectures are ${chosen}")
    set_property(GLOBAL PROPERTY OPDOCK_CHOSEN_ARCHITECTURES "${chosen}")
  endif()
  set(${result} "${chosen}" PARENT_SCOPE)
endfunction()
