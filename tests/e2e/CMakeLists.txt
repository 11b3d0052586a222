# Each script here is a test. One that starts a cluster measures time, so it runs alone.
file(GLOB scripts CONFIGURE_DEPENDS *.sh)
list(FILTER scripts EXCLUDE REGEX "lib\\.sh$")
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME e2e.${name} COMMAND bash ${script})
  set_tests_properties(e2e.${name} PROPERTIES
    LABELS e2e TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
  file(STRINGS ${script} starts_a_cluster REGEX "need_lab|in_lab|netlab|rdma-vm|mpirun")
  if(starts_a_cluster)
    set_tests_properties(e2e.${name} PROPERTIES RUN_SERIAL ON LABELS "e2e;cluster")
  endif()
endforeach()
