"""Each way in which IR text can be malformed or ill-formed gets its own error, at its line."""

import re

import pytest
from harness import run_tilec

HEAD = """kernel k(%f: f32, %h: f16, %i: i32, %l: i64, %b: bool, %a: array<2, f32>,
         %z: array<0, f32>, %s: list<1, f32>) [{}] {{
  %t = broadcast %f : 4x8xf32
  %m = broadcast %b : 4x8xbool
"""
CUDA = "stage=Cuda, gpu=[]"
COMBINER = "{ (%p: f32, %q: f32) yield %p }"
SHARED = "%u = to_shared %t : shared<4x8xf32>\n"
SQUARE = "%c = broadcast %f : 8x8xf32\n"
PIPELINE = "%p = pipeline : pipeline<4x8xf32>\n"

SYNTAX = [
    ("%r = ad %f, %f : f32", "`ad` is not an operation; did you mean `add`?"),
    ("%r add %f, %f : f32", "expected `=`"),
    ("%r = add %f, %f", "expected `:`"),
    ("%r, %q = add %f, %f : f32", "expected `,`"),
    ("%r = add %f, %f : f32, f32", "expected the end of the line"),
    ("%r = add %f, : f32", "expected `%`"),
    ("%r = neg %f : f33", "`f33` is not a dtype"),
    ("%r = neg %f :", "expected a type"),
    ("%r = neg %f : 0x4xf32", "expected an integer from 1 to"),
    ("%r = broadcast %f : 4294967296x4294967296xf32", "expected an integer from 1 to 256"),
    ("%r = no_array : array<-1, f32>", "expected an integer from 0 to 64"),
    ("%r = constant [256] : u8", "expected an integer from 0 to 255"),
    ("%r = constant [1.5] : i32", "expected an integer"),
    ("%r = constant [one] : f32", "expected a number"),
    ("%r = constant [1] : bool", "`1` is not `true` or `false`"),
    ("%r = block_id [axsi=0] : i32", "there is no attribute `axsi`; did you mean `axis`?"),
    ("%r = block_id [axis=0, axis=1] : i32", "`axis` is given twice"),
    ("%r = block_id [axis=0 reverse] : i32", "expected `,` or `]`"),
    ("%r = neg %f [rounding=Sideways] : f32", "`Sideways` is not one of Nearest, Zero"),
    ("print [text=3]", "expected a string"),
    ('print [text="open]', "this string does not end on its line"),
    (r'print [text="\q"]', "a string's escapes are"),
    ("if %b { yield %f print } {}", "expected `}`"),
]
DOMINANCE = [
    ("%r = neg %unknown : f32", "this value is not defined here"),
    ("%r = neg %r : f32", "this value is not defined here"),
    ("%r = if %b : f32 { yield %r } { yield %f }", "this value is not defined here"),
    ("if %b { %r = neg %f : f32 } { print %r }", "this value is not defined here"),
    ("for %i, %i, %i { (%j: i32) }\nprint %j", "this value is not defined here"),
    ("%t = neg %f : f32", "a value of this name is already defined"),
]
TYPES = [
    ("%r = add %f : f32", "`add` needs 2 operands, not 1"),
    ("%r = exp %f, %f : f32", "1 operand, not 2"),
    ("%r = fma %f, %f : f32", "3 operands, not 2"),
    ("neg %f", "1 result, not 0"),
    ("%r = neg %f : f32 {}", "0 regions, not 1"),
    ("%r = neg %a : array<2, f32>", "tiles or scalars"),
    ("%r = extract : f32", "an operand"),
    ("%r = iota : 2x2xi32", "a result of rank 1"),
    ("%r = block_id : i64", "a result of type i32"),
    ("%r = block_id [axis=4] : i32", "an `axis` of the grid"),
    ("%r = launch_fact : i32", "a result of type bool"),
    ("%r = add %f, %i : f32", "operands of its result's type"),
    ("%r = add %b, %b : bool", "numbers"),
    ("%r = floor_div %f, %f : f32", "integers"),
    ("%r = sqrt %i : i32", "floats"),
    ("%r = bit_not %f : f32", "integers or bools"),
    ("%r = lt %f, %i : bool", "operands of one type"),
    ("%r = lt %t, %t : bool", "a result of bools in its operands' shape"),
    ("%r = select %b, %t, %t : 4x8xf32", "a condition of bools in its result's shape"),
    ("%r = select %b, %f, %i : f32", "two choices of its result's type"),
    ("%r = cast %t : i32", "a result of its operand's shape"),
    ("%r = bitcast %f : i64", "dtypes of one size"),
    ("%r = broadcast %f : 4xi32", "a result of its operand's dtype, in the same memory"),
    (
        "%r = broadcast %t : 8x8xf32",
        "a scalar, or a tile whose extents are 1 or those of its result",
    ),
    ("%r = reshape %t : 4xf32", "as many elements in its result as in its operand"),
    ("%r = permute %t [axes=(1, 1)] : 8x4xf32", "`axes` that name each axis once"),
    ("%r = permute %t [axes=(1, 0)] : 4x8xf32", "a result whose extents follow `axes`"),
    ("%r = extract %t, %i : f32", "3 operands, not 2"),
    ("%r = extract %t, %l, %l : f32", "offsets that are i32 scalars"),
    ("%r = extract %t, %i, %i : 8x1xf32", "a part that fits in the whole"),
    ("%r = insert %t, %f, %i, %i : 8x8xf32", "a result of type 4x8xf32"),
    ("%r = concat %t, %t [axis=2] : 8x8xf32", "an `axis` that its operand has"),
    ("%r = concat %t, %f : 5x8xf32", "operands that differ only along `axis`"),
    ("%r = concat %t, %t [axis=1] : 8x8xf32", "a result of type 4x16xf32"),
    (f"%r = reduce %t [axis=-1] : 4xf32 {COMBINER}", "an `axis` that its operand has"),
    (f"%r = reduce %t : 4xf32 {COMBINER}", "results like its operands, without `axis`"),
    (f"%r = scan %t : 8xf32 {COMBINER}", "results like its operands"),
    ("%r = reduce %t : 8xf32 {}", "a region that takes two scalars for each tile, and yields one"),
    (f"%r = reduce %m : 8xbool {COMBINER}", "a region of scalars of its operands' dtypes"),
    (
        "%r, %u = reduce %t, %f : 8xf32, f32 { (%c: f32, %d: f32, %e: f32, %g: f32) yield %c, %d }",
        "tiles of one shape",
    ),
    ("%r = cholesky %t : 4x8xf32", "a square matrix"),
    ("%r = cholesky %m : 4x8xbool", "matrices of f32 or f64"),
    (SQUARE + "%r = triangular_solve %c, %t : 4x8xf32", "of its triangle's rows and dtype"),
    (SQUARE + "%r, %q = fourier %t, %c : 4x8xf32, 4x8xf32", "parts of one type"),
    ("%r = sort_order %t : 4x8xi32", "a row of u32 or u64"),
    ('routine %a [text="cholesky"]', "buffers"),
    ("%r = matmul %f, %t, %t : 4x8xf32", "three matrices, or three batches of them"),
    ("%r = matmul %t, %t, %t : 4x8xf32", "extents (m, k), (k, n) and (m, n)"),
    ("%r = lanes_to_tile %t : 32xf32", "a scalar, to give a row"),
    ("%r = uniform %t : 4x8xf32", "a scalar"),
    (
        "%r = alloc [extents=(4)] : array<2, f32>",
        "an array as its result, and `extents` for each of its axes",
    ),
    ("%r = no_array : f32", "an array or a list as its result"),
    ("%r = extent %t : i64", "an array as its first operand"),
    ("%r = stride %a [axis=2] : i64", "an `axis` that its operand has"),
    ("%r = is_null %a : i32", "a result of type bool"),
    ("%r = slice %a, %i, %i : array<2, f32>", "indices that are i64 scalars"),
    ("%r = sub_array %a, %l : array<2, f32>", "a result of type array<1, f32>"),
    ("%r = sub_array %z, %l : array<0, f32>", "an array that has an axis"),
    ("%r = field %a [offset=-4] : array<1, i32>", "an `offset` that is not negative"),
    ("%r = raw_memory %a : array<1, u8>", "a result of type array<1, f32>"),
    ("%r = foresee %i, %l : i32", "two or more i32 scalars"),
    ("%r = overlaps %a, %f : bool", "arrays or lists"),
    ("%r = list_length %a : i32", "a list as its first operand"),
    ("%r = list_item %s, %f : array<1, f32>", "an index that is an integer scalar"),
    ("%r = load %a, %f, %l : 4x8xf32", "4 operands, not 3"),
    ("%r = load %a, %f, %l, %l : 4x8xi32", "values of its array's dtype"),
    ("%r = load %a, %f, %l, %l : 4xf32", "a tile of its array's rank, above 0"),
    ("%r = load %a, %t, %l, %l : 4x8xf32", "a scalar to pad with"),
    ("store %a, %t, %i, %i", "offsets that are i64 scalars"),
    ("%r = store %a, %t, %l, %l : f32", "0 results, not 1"),
    ("%r = gather %a, %f, %b, %i, %i : 4xf32", "values of its result's type"),
    ("scatter %a, %f, %m, %i, %i", "a mask of bools in its values' shape"),
    ("scatter %a, %f, %b, %i, %f", "integer indices in its values' shape"),
    ("%r = atomic %a, %f, %b, %i, %i [atomic=CompareExchange] : f32", "6 operands, not 5"),
    ("print %t", "scalars"),
    ("assert %f", "bools"),
    ("if %b {}", "2 regions, not 1"),
    ("if %m {} {}", "a condition that is a bool scalar"),
    ("if %b { (%p: f32) } {}", "arms without arguments"),
    ("%r = if %b : f32 { yield %f } {}", "arms that yield the types of its results"),
    (
        "for %i, %l, %i { (%j: i32) }",
        "a start, a stop and a step that are scalars of one integer dtype",
    ),
    ("%r = for %i, %i, %i, %i : f32 {}", "initial values of its results' types"),
    ("for %i, %i, %i {}", "a body that takes the index and the carried values"),
    ("for %i, %i, %i { (%j: i32) yield %j }", "a body that yields the carried values"),
    ("%r = while %f : f32 { yield %b } {}", "regions that take the carried values"),
    ("while { yield %i } {}", "a test that yields one bool"),
    ("custom %f {} {} {}", "a body, and any replay, from its operands' types to its results'"),
    (
        "custom {} { (%g: f32) } {}",
        "a gradient that takes its operands and its results' adjoints, and yields the operands'",
    ),
    ("custom %f [reverse] { (%p: f32) } {} {}", "a slope for each operand"),
]
CALLS = [
    ('call %t [text="f"]', "scalars and arrays"),
    ('call [text="f"]', "names no function that is defined before it"),
]
GPU_TYPES = [
    ("barrier %f", "0 operands, not 1"),
    ("pin_mma %a", "a tile"),
    ("if %b { producer {} } {}", "a place outside every branch and loop"),
    ("assume_apart %a, %t", "parameters"),
    ("%r = to_shared %t : 4x8xf32", "an operand and a result in the memories that its name says"),
    ("%r = convert_layout %t : 8x4xf32<0>", "a result of its operand's dtype and shape"),
    ("%r = neg %t : 4x8xf32<0, 1>", "operands of its result's type"),
    (SHARED + "%r = neg %u : shared<4x8xf32>", "tiles or scalars"),
    (
        "%c = broadcast %f : 8x8xf32\n%r = warp_mma %t, %c, %t : 4x8xf32",
        "`extents` along the rows and the columns",
    ),
    ("%r = pipeline : pipeline<4xf32>", "a pipeline of matrices"),
    ("wait_copies %t", "a pipeline"),
    (PIPELINE + "%r = take_stage %p : shared<8x8xf32>", "a shared tile as large as a stage"),
    (PIPELINE + "tma_load %p, %a, %i, %l, %l", "a pipeline, an array and a scalar to pad with"),
]
ATTRIBUTES = [
    ("%r = add %f, %f [axis=1] : f32", "`add` does not take the attribute `axis`"),
    ("%r = reshape %t [rounding=Up] : 32xf32", "does not take the attribute `rounding`"),
    ("store %a, %t, %l, %l [atomic=Max]", "does not take the attribute `atomic`"),
    ("%r = alloc [bytes=4] : array<0, f32>", "does not take the attribute `bytes`"),
]
STAGES = [
    ("stage=Inlined", "custom {} {} {}", "custom calls have been inlined"),
    ("stage=Settled", "%r = gradient_of %a : array<2, f32>", "custom calls have been inlined"),
    ("stage=Settled", "%r = neg %h : f16", "the arithmetic of narrow floats has been widened"),
    ("stage=Settled", "barrier", "only the CUDA passes make it"),
    ("stage=Cpu", "%r = iota : 4xi32<0, 1>", "only the CUDA passes choose layouts"),
    ("", "for %i, %i, %i [per_lane] { (%j: i32) }", "only the CPU passes make it"),
    ("", "%r = lane_id : i32", "the kernel has no lanes"),
    ("stage=Cpu", "%r = uniform %f : f32", "lanes have become loops"),
    ("stage=Settled", "%r = copy %t : 4x8xf32", "only the CPU passes make it"),
    ("stage=Settled", "%r = neg %t [fused] : 4x8xf32", "does not take the attribute `fused`"),
    ("stage=Cpu", "store %a, %t, %l, %l [fused]", "does not take the attribute `fused`"),
    ("stage=Cpu", "%r = neg %t [borrows] : 4x8xf32", "does not take the attribute `borrows`"),
    ("stage=Cpu", SQUARE + "%r = fused_mma %t, %c, %t, %c, %t : 4x8xf32", "pairs of factors"),
    ("stage=Cpu", SQUARE + "%r = fused_mma %t, %c, %t [axis=2] : 4x8xf32", "an `axis` of b's"),
]
FILES = [
    ("", "expected `kernel`, but the file ends"),
    ("import warp as wp", "expected `kernel`"),
    ("kernel k() {", "expected an operation or `}`, but the file ends"),
    ("kernel k(%x: f32, %x: f32) {}", "a value of this name is already defined"),
    ("kernel k(%x: f32 [element=@v]) {}", "this record is not defined here"),
    ("kernel k(%x: f32 [type=i32]) {}", "needs one argument for each parameter, of its type"),
    ("kernel k(%x: array<2, f32> [extents=(4)]) {}", "an extent and a stride for each axis of `x`"),
    ("kernel k(%x: f32 [marks=[gradient=1]]) {}", "has no parameter for `x` to mark"),
    ("kernel k(%x: shared<4xf32>) {}", "cannot be passed a shared<4xf32>"),
    ("kernel k() [launch=[grid=Threads]] {}", "has a launch form that no grid fits"),
    ("kernel k() [stage=Cuda] {}", "must have a `gpu` variant at the stage Cuda"),
    ("kernel k(%x: f32) requires { yield %x } {}", "yield something other than one bool"),
    ('function f { call [text="f"] }\nkernel k() {}', "names no function"),
    ('function f {}\nkernel k(%x: f32) { call %x [text="f"] }', "of its function's types"),
    ("function f { print }\nkernel k() {}", "cannot be in a function before a target's passes"),
    ("function f [vectors=(0)] {}\nkernel k() {}", "`vectors` that are no arguments of `f`"),
    ("function f {}\nfunction f {}\nkernel k() {}", "has two functions named `f`"),
    ("kernel k(%b: bool) {" + "if %b {" * 5000, "regions nest more than"),
]
BUFFER = "%u = buffer [buffers=(0)] : 4x8xf32\n"
PART = "{ (%n: i32) yield %f }"
CPU_LOOPS = [
    ("%u = buffer : 4x8xf32", "one of `buffers`"),
    ("for_elements [count=4] { (%n: f32) }", "a region that takes its indices"),
    ("for_elements [count=4] { (%n: i32) yield %n }", "0 yields, not 1"),
    ("for_elements { (%n: i32) }", "a `count`"),
    (BUFFER + "%r = element %u, %i : f32", "3 operands, not 2"),
    (BUFFER + "%r = element %u, %i, %i : f16", "a scalar of its dtype"),
    (BUFFER + "%r = element %u, %i, %i, %i [axis=2] : f32", "an `axis` that its operand has"),
    (BUFFER + "set_element %u, %f, %i, %f", "indices that are i32 or i64"),
    ("%r = first_of %l : i64", "an operand and a result of i32"),
    ("%r = ramp %i, %l : i32", "a scalar and an i32"),
    ("prefetch %z, %i", "an array with an axis, and an i32"),
    (f"%r = reduce_row [count=8] : f32 {PART}", "2 regions, not 1"),
    ("write_box %a, %l { (%u: 4x8xf32) }", "an i64 offset for each axis"),
    ("write_box %a, %l, %l { (%u: 8xf32) }", "a region that takes the box"),
    ("%r = of_nibble %i : f32 { (%n: i32) yield %n }", "a region from one to an f32"),
    (f"stream_factor %t {PART}", "a sum, factors"),
    ("stream_factor %t, %t { (%n: i32, %p: i64, %q: i32) yield %t }", "yields that are scalars"),
]
CASES = [
    *[("stage=Cpu", *case) for case in CPU_LOOPS],
    *[("", *case) for case in SYNTAX + DOMINANCE + TYPES + CALLS + ATTRIBUTES],
    *[(CUDA, *case) for case in GPU_TYPES],
    *STAGES,
]


def assert_refused(folder, text, line, message):
    (folder / "k.ir").write_text(text)
    done = run_tilec("k.ir", "--emit", "ir", cwd=folder)
    assert done.returncode == 1 and not done.stdout, done.stderr
    assert re.match(rf"k\.ir:{line}:\d+: error: .*{re.escape(message)}", done.stderr), done.stderr


@pytest.mark.parametrize(("header", "lines", "message"), CASES)
def test_operation(tmp_path, header, lines, message):
    text = HEAD.format(header) + lines
    assert_refused(tmp_path, text + "\n}\n", len(text.splitlines()), message)


@pytest.mark.parametrize(("text", "message"), FILES, ids=[message for _, message in FILES])
def test_file(tmp_path, text, message):
    assert_refused(tmp_path, text, r"\d", message)
