add_library(stand_in_nvml SHARED nvml.cpp)
target_include_directories(stand_in_nvml PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(stand_in_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins)
