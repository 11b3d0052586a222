# One program for the whole control plane, since each costs a link.
culprit_unit_tests(launch culprit_cli)
file(GLOB more CONFIGURE_DEPENDS ../cli/*.cpp ../job/*.cpp ../run/*.cpp)
target_sources(launch_tests PRIVATE ${more})
