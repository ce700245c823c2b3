"""C++ code for protos, from the environment's protoc, which matches its libprotobuf."""

def _cc_proto_sources_impl(ctx):
    outputs = []
    for proto in ctx.files.srcs:
        stem = proto.owner.name.removesuffix(".proto")
        for extension in [".pb.h", ".pb.cc", ".grpc.pb.h", ".grpc.pb.cc"]:
            outputs.append(ctx.actions.declare_file(stem + extension))
    package = [part for part in [ctx.label.workspace_root, ctx.label.package] if part]
    generated = "/".join([ctx.bin_dir.path] + package)
    ctx.actions.run(
        executable = ctx.file._protoc,
        arguments = [
            "--proto_path=" + "/".join(package),
            "--cpp_out=" + generated,
            "--grpc_out=" + generated,
            "--plugin=protoc-gen-grpc=" + ctx.file._plugin.path,
        ] + [proto.path for proto in ctx.files.srcs],
        inputs = ctx.files.srcs,
        tools = [ctx.file._plugin],
        outputs = outputs,
        mnemonic = "Protoc",
    )
    return [DefaultInfo(files = depset(outputs))]

cc_proto_sources = rule(
    doc = "Messages and gRPC stubs of protos whose imports are relative to the package.",
    implementation = _cc_proto_sources_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = [".proto"]),
        "_plugin": attr.label(default = "@opdiff_env//:grpc_cpp_plugin", allow_single_file = True),
        "_protoc": attr.label(default = "@opdiff_env//:protoc", allow_single_file = True),
    },
)
