"""A folder of copies, for a program that lists it while it runs."""

def _folder(ctx):
    folder = ctx.actions.declare_directory(ctx.attr.path)
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [folder],
        arguments = [ctx.actions.args().add(folder.path).add_all(ctx.files.srcs)],
        command = 'cp -t "$@"',
    )
    return DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))

folder = rule(
    implementation = _folder,
    attrs = {"path": attr.string(mandatory = True), "srcs": attr.label_list(allow_files = True)},
)
