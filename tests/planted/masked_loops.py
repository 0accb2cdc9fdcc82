"""TTIR of a masked loop, and planted rewrites that version it on a guard."""

PREDICATES = ("slt", "sle", "sgt", "sge")
# The loop covers `n` in whole tiles, and does so without overflow.
WHOLE_TILES = """
    %rest = arith.remsi %n, %c32 : i32
    %whole = arith.cmpi eq, %rest, %c0 : i32
    %long = arith.cmpi sgt, %n, %c32 : i32
    %guard = arith.andi %whole, %long : i1"""


def tail_mask(size="n", width="c32"):
    return f"""
      %done = arith.muli %i, %{width} : i32
      %left = arith.subi %{size}, %done : i32
      %lefts = tt.splat %left : i32 -> tensor<32xi32>
      %mask = arith.cmpi slt, %lanes, %lefts : tensor<32xi32>"""


def boundary_mask(predicate):
    return f"""
      %ms = tt.splat %m : i32 -> tensor<32xi32>
      %shifted = arith.addi %ms, %lanes : tensor<32xi32>
      %ns = tt.splat %n : i32 -> tensor<32xi32>
      %mask = arith.cmpi {predicate}, %shifted, %ns : tensor<32xi32>"""


def endpoint_guard(predicate):
    """The mask's predicate on its last lane, or for a lower bound on its first."""
    return f"""
    %end = arith.addi %m, %{"c0" if predicate in ("sgt", "sge") else "c31"} : i32
    %guard = arith.cmpi {predicate}, %end, %n : i32"""


def kernel(mask, guard=None, trips="tiles"):
    """With a guard, a copy of the loop without the mask runs where it holds."""

    def loop(name, masked):
        return f"""
    %{name} = scf.for %i = %c0 to %{trips} step %c1 iter_args(%sum = %zeros, %at = %first) -> (tensor<32xf32>, tensor<32x!tt.ptr<f32>>) : i32 {{{mask}
      %tile = tt.load %at{", %mask, %zeros" * masked} : tensor<32x!tt.ptr<f32>>
      %more = arith.addf %sum, %tile : tensor<32xf32>
      %next = tt.addptr %at, %steps : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
      scf.yield %more, %next : tensor<32xf32>, tensor<32x!tt.ptr<f32>>
    }}""".replace(f"%{name} =", f"%{name}:2 =")

    versioned = f"""{guard}
    %total = scf.if %guard -> (tensor<32xf32>) {{{loop("fast", False)}
      scf.yield %fast#0 : tensor<32xf32>
    }} else {{{loop("slow", True)}
      scf.yield %slow#0 : tensor<32xf32>
    }}"""
    constants = "".join(f"\n    %c{n} = arith.constant {n} : i32" for n in (0, 1, 8, 31, 32, 64))
    return f"""module {{
  tt.func public @sum(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %n: i32, %m: i32) {{{constants}
    %zeros = arith.constant dense<0.000000e+00> : tensor<32xf32>
    %steps = arith.constant dense<32> : tensor<32xi32>
    %lanes = tt.make_range {{end = 32 : i32, start = 0 : i32}} : tensor<32xi32>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %first = tt.addptr %xs, %lanes : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %padded = arith.addi %n, %c31 : i32
    %tiles = arith.divsi %padded, %c32 : i32{versioned if guard else loop("total", True)}
    %outs = tt.splat %out : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %places = tt.addptr %outs, %lanes : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    tt.store %places, %total : tensor<32x!tt.ptr<f32>>
    tt.return
  }}
}}
"""


def pair(mask, guard, trips="tiles"):
    return kernel(mask, None, trips), kernel(mask, guard, trips)


SOUND = {"canonical": pair(tail_mask(), WHOLE_TILES)}
SOUND |= {each: pair(boundary_mask(each), endpoint_guard(each)) for each in PREDICATES}
UNSOUND = {
    "other N": pair(tail_mask(size="m"), WHOLE_TILES),
    "other END": pair(tail_mask(width="c64"), WHOLE_TILES),
    "constant bound": pair(tail_mask(), WHOLE_TILES, trips="c8"),
    "eq": pair(boundary_mask("eq"), endpoint_guard("eq")),
    "ne": pair(boundary_mask("ne"), endpoint_guard("ne")),
}
