cmake_minimum_required(VERSION 3.22)
project(linear_chain_crf CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock REQUIRED)
  enable_testing()
endif()

opdock_add_plugin(linear_chain_crf
  SOURCES plugin.cpp schema.cpp loss_schema.cpp decoding_schema.cpp distribution_schema.cpp
  CPU_KERNELS cpu/posterior.cpp cpu/viterbi.cpp cpu/covariance.cpp cpu/sampling.cpp cpu/spans.cpp
  CUDA_KERNELS cuda/posterior.cu cuda/viterbi.cu cuda/distribution.cu)
set_target_properties(linear_chain_crf_schema PROPERTIES UNITY_BUILD ON)
if(PROJECT_IS_TOP_LEVEL OR OPDOCK_TESTS)
  find_package(rapidcheck REQUIRED)
  opdock_add_plugin_test(linear_chain_crf
    SOURCES tests/batches.cpp tests/inference_test.cpp tests/loss_test.cpp tests/properties_test.cpp
      tests/steep_scores_test.cpp tests/covariance_test.cpp tests/sampling_test.cpp tests/spans_test.cpp
    LIBRARIES rapidcheck)
  set_target_properties(linear_chain_crf_test_objects PROPERTIES UNITY_BUILD ON)
endif()
