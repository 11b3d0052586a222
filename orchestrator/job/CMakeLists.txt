culprit_library(job culprit_agent culprit_cluster yaml-cpp::yaml-cpp)
culprit_embed(culprit_job ${PROJECT_SOURCE_DIR}/configs/nvlink.yaml kNvlinkYaml
              configs/nvlink_yaml.h)
