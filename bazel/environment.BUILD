# The BUILD file of @opdiff_env. environment.bzl fills in the words in braces.
package(default_visibility = ["//visibility:public"])

exports_files([
    "grpc_cpp_plugin",
    "protoc",
])

cc_library(
    name = "prefix",
    includes = ["include"],
    linkopts = [
        "-L{prefix}/lib",
        "-Wl,-rpath,{prefix}/lib",
        "-Wl,--as-needed",
        "-lstdc++",
    ],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "abseil",
    hdrs = glob(["include/absl/**"]),
    # The prebuilt libraries are release builds, and their headers must agree with them.
    defines = ["NDEBUG"],
    linkopts = "{abseil}".split(" "),
    deps = [":prefix"],
)

cc_library(
    name = "protobuf",
    hdrs = glob([
        "include/google/protobuf/**",
        "include/utf8_*.h",
    ]),
    defines = ["PROTOBUF_USE_DLLS"],
    linkopts = [
        "-lprotobuf",
        "-lutf8_validity",
    ],
    deps = [":abseil"],
)

cc_library(
    name = "grpc",
    hdrs = glob([
        "include/grpc/**",
        "include/grpcpp/**",
    ]),
    linkopts = [
        "-lgrpc++_reflection",
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "onnx",
    hdrs = glob(["include/onnx/**"]),
    defines = [
        "ONNX_ML=1",
        "ONNX_NAMESPACE=onnx",
    ],
    linkopts = [
        "-lonnx",
        "-lonnx_proto",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "highway",
    hdrs = glob(["include/hwy/**"]),
    defines = [
        "HWY_SHARED_DEFINE",
        "TOOLCHAIN_MISS_ASM_HWCAP_H",
    ],
    linkopts = [
        "-lhwy",
    ],
    deps = [":prefix"],
)

# Only the headers: opdiff-ort loads the runtime.
cc_library(
    name = "onnxruntime",
    hdrs = glob(["include/onnxruntime/core/session/*"]),
    includes = ["include/onnxruntime/core/session"],
    linkopts = ["-ldl"],
    deps = [":prefix"],
)

[
    cc_library(
        name = name,
        hdrs = glob(["include/" + pattern for pattern in headers]),
        linkopts = ["-l" + library for library in libraries],
        deps = [":abseil"],
    )
    for name, headers, libraries in [
        (
            "cli11",
            ["CLI/**"],
            [],
        ),
        (
            "curl",
            ["curl/**"],
            ["curl"],
        ),
        (
            "flatbuffers",
            ["flatbuffers/**"],
            [":libflatbuffers.a"],
        ),
        (
            "gmock_main",
            [
                "gmock/**",
                "gtest/**",
            ],
            [
                "gmock_main",
                "gmock",
                "gtest",
            ],
        ),
        (
            "httplib",
            ["httplib.h"],
            [],
        ),
        (
            "json",
            ["nlohmann/**"],
            [],
        ),
        (
            "openssl",
            ["openssl/**"],
            [
                "ssl",
                "crypto",
            ],
        ),
        (
            "prometheus",
            ["prometheus/**"],
            ["prometheus-cpp-core"],
        ),
        (
            "re2",
            ["re2/**"],
            ["re2"],
        ),
        (
            "sqlite",
            ["sqlite3.h"],
            ["sqlite3"],
        ),
        (
            "zlib",
            [
                "zconf.h",
                "zlib.h",
            ],
            ["z"],
        ),
    ]
]
