.rank = 60,
.own_format = Format::openvino_ir,
.is_last_resort = true,
.when_missing = "its backend was not built; set OpenVINO_DIR and build again",
.wheel_cure = "with inferry's wheel, run `pip install 'inferry[openvino]'`; otherwise name that library's "
              "folder in INFERRY_LIBRARY_PATH",
