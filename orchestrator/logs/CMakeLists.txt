find_package(ZLIB REQUIRED)
culprit_library(logs culprit_common ZLIB::ZLIB)
