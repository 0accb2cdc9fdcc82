# IREE 3.14.0: With Transpose + unpack, it refuses a valid input (does not compile)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import re
    from iree.compiler import api
    from iree.compiler import ir
    def with_old_spellings(text, context):
        """In older releases pack and unpack are in the tensor dialect, and sort works in its `outs`."""
        if not context.is_registered_operation('linalg.pack'):
            text = re.sub('linalg\\.(pack|unpack)\\b', 'tensor.\\1', text)
        if 'iree_linalg_ext.sort' in text:
            try:
                ir.Module.parse(text, context)
            except ir.MLIRError:
                return re.sub('(sort dimension\\(\\d+\\)) ins(\\(.*?\\)) outs\\(.*?\\)', '\\1 outs\\2', text)
        return text
    def new_session(flags):
        session = api.Session()
        session.context.enable_multithreading(False)
        session.set_flags(*flags)
        return session
    def compile_text(session, text, invocation=None):
        invocation = invocation or session.invocation()
        if not invocation.parse_source(api.Source.wrap_buffer(session, text.encode())):
            raise SyntaxError('the program does not parse')
        if not invocation.execute():
            raise ValueError('it does not compile')
        output = api.Output.open_membuffer()
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())
    text = """
    func.func @main(%in_v0: tensor<6x?xi16>) -> (tensor<?xi16>) {
      %0 = arith.constant 1 : index
      %1 = tensor.dim %in_v0, %0 : tensor<6x?xi16>
      %2 = tensor.empty(%1) : tensor<?x6xi16>
      %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
          ins(%in_v0 : tensor<6x?xi16>) outs(%2 : tensor<?x6xi16>) {
      ^bb0(%a0: i16, %o0: i16):
        linalg.yield %a0 : i16
      } -> (tensor<?x6xi16>)
      %4 = arith.constant 6 : index
      %5 = arith.muli %1, %4 : index
      %6 = tensor.empty(%5) : tensor<?xi16>
      %7 = linalg.unpack %3 inner_dims_pos = [0] inner_tiles = [6] into %6 : tensor<?x6xi16> -> tensor<?xi16>
      return %7 : tensor<?xi16>
    }
    """
    text = with_old_spellings(text, ir.Context())
    session = new_session(["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", "--iree-llvmcpu-debug-symbols=false", "--iree-input-type=none", "--iree-opt-data-tiling=false"])
    try:
        bytecode = compile_text(session, text)
    except ValueError:
        return "refused"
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
    sys.exit(1 if seen in ["refused"] else 0 if seen in ["right"] else 125)
