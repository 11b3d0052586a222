culprit_library(common fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json Threads::Threads
                yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
