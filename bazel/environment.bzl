"""@opdiff_env: the libraries and code generators of opdiff's conda environment."""

def _environment_impl(ctx):
    prefix = ctx.getenv("OPDIFF_ENV", "")
    if not prefix or not ctx.path(prefix + "/include/hwy").exists:
        fail("OPDIFF_ENV is '%s'; expected the folder that opdiff's `./dev env` prints" % prefix)
    ctx.symlink(prefix + "/include", "include")
    for program in ["protoc", "grpc_cpp_plugin"]:
        ctx.symlink("%s/bin/%s" % (prefix, program), program)
    abseil = [
        "-l" + library.basename.removeprefix("lib").removesuffix(".so")
        for library in ctx.path(prefix + "/lib").readdir()
        if library.basename.startswith("libabsl_") and library.basename.endswith(".so")
    ]
    ctx.template("BUILD.bazel", Label(":environment.BUILD"), executable = False, substitutions = {
        "{prefix}": prefix,
        "{abseil}": " ".join(sorted(abseil)),
    })

_environment = repository_rule(implementation = _environment_impl, local = True)

def opdiff_environment(name = "opdiff_env"):
    """Declares the repository from a WORKSPACE file."""
    _environment(name = name)

environment = module_extension(implementation = lambda _: opdiff_environment())
