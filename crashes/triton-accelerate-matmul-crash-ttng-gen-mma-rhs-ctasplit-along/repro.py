# Triton 3.9.0: accelerate_matmul crashes with descriptor + dot + minmax (crash ttng gen mma rhs ctasplit along)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TRITON_DEFAULT_FP_FUSION="1", TRITON_INTERPRET="0", TRITON_ALWAYS_COMPILE="1")


def attempt():
    global tl  # Triton looks a kernel's names up in its module.
    import numpy as np, triton.language as tl
    import inspect, triton
    from triton._C.libtriton import ir
    from triton.backends import compiler
    def call_with_accepted(function, **offered):
        return function(**{name: offered[name] for name in inspect.signature(function).parameters if name in offered})
    def ast_source(kernel, types, ones, aligned, near=()):
        hints = {(position,): [['tt.divisibility', 16]] for position in aligned}
        for position in near:
            hints.setdefault((position,), []).append(['tt.pointer_range', 32])
        if 'constants' in inspect.signature(triton.compiler.ASTSource).parameters:
            hints = compiler.AttrsDescriptor.from_dict({'arg_properties': {'tt.divisibility': aligned, 'tt.equal_to': []}, 'cls': 'AttrsDescriptor'})
            types = {name: type_ for name, type_ in types.items() if name not in ones}
        return triton.compiler.ASTSource(kernel, types, ones, hints)
    def pipeline(source, target, options):
        """The start of triton.compile, without its cache: the front end's TTIR, the stages that lower it, and metadata."""
        backend = triton.compiler.make_backend(target)
        options = backend.parse_options(dict(options))
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        stages = {}
        call_with_accepted(backend.add_stages, stages=stages, options=options, language=getattr(source, 'language', None))
        module = call_with_accepted(source.make_ir, target=target, options=options, codegen_fns=call_with_accepted(backend.get_codegen_implementation, options=options), module_map=backend.get_module_map(), context=context)
        return (module, stages, {'target': target, **options.__dict__})
    @triton.jit
    def kernel(y, o):
        tl.store(o + (tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]), tl.make_tensor_descriptor(y, [63, 128], [160, 1], [1, 64]).gather(tl.minimum(tl.arange(0, 64), 16), 0) + tl.dot(tl.full([64, 64], 0.0, tl.float32), tl.make_tensor_descriptor(y, [63, 128], [160, 1], [1, 64]).gather(tl.minimum(tl.arange(0, 64), 16), 0)))
    ones, options = {}, {'num_warps': 4, 'num_stages': 3, 'num_ctas': 2}
    code, stages, metadata = pipeline(ast_source(kernel, {'y': '*fp32', 'o': '*fp32'}, ones, [0, 1]), compiler.GPUTarget('cuda', 100, 32), options)
    try:
        for stage in list(stages.values())[:-1]:  # The last only assembles.
            code = stage(code, metadata)
    except Exception as error:
        print(error)
        return "crash"
    return "right"


if __name__ == "__main__":
    if "--child" in sys.argv:  # A crash or a hang is watched from the parent.
        signal.alarm(120)
        try:
            print("\n" + attempt(), flush=True)
        except Exception as error:
            print(repr(error), "\nunable", flush=True)
        os._exit(0)
    child = subprocess.run([sys.executable, __file__, "--child"], stdout=subprocess.PIPE)
    print(output := child.stdout.decode(errors="replace").strip() or f"ended with status {child.returncode}")
    seen = child.returncode or output.splitlines()[-1]
    sys.exit(1 if seen in ["crash"] else 0 if seen in ["right"] else 125)
